"""The most popcounts, multiply-adds and bytes read that a device manages in a second, from ceilings.cl.

Each is the best of several runs and of several vector widths, and every answer is checked against NumPy. A
popcount is of 32 bits, so one of 64 counts twice.
"""

from functools import partial
from time import perf_counter
from typing import NamedTuple

import numpy as np

from harness import waiter
from rows.figures import BYTES, FLOATS, INTEGERS, POPCOUNTS
from rows.row import Row

CHAINS, STREAMS = 12, 8
STEPS = 1 << 13  # a multiple of AT_A_TIME, and few enough for the floats to stay exact
CHUNK_BYTES, READ_BYTES = 1 << 18, 1 << 30
SECONDS, REPEATS = 0.02, 7
GPU_LANES = 256


class Job(NamedTuple):
    """The kernel ends with a buffer for the tasks' answers, which run through `expected` again and again."""

    kernel: object
    arguments: tuple
    expected: np.ndarray
    work: int  # of a task


class Ceilings(Row):
    STEPS = ()

    def prepare(self):
        self.figures["rates"] = measure(self.engine, self.args.scale)


def measure(engine, scale):
    """Each ceiling, in work a second."""
    on_cpu = engine.device.kind == "cpu"
    widths = (16, 8) if on_cpu else (1,)
    words = [(16, 32), (8, 64), (1, 64)] if on_cpu else [(1, 32)]
    size = min(int(READ_BYTES * scale), engine.max_buffer, engine.budget // 2)
    jobs = {
        POPCOUNTS: [partial(popcounts, width=width, bits=bits) for width, bits in words],
        FLOATS: [partial(float_multiply_adds, width=width) for width in widths],
        INTEGERS: [partial(integer_multiply_adds, width=width) for width in widths],
        BYTES: [partial(bytes_read, width=16 if on_cpu else 4, size=size)],
    }
    return {kind: max(rate(engine, make(engine)) for make in makers) for kind, makers in jobs.items()}


def rate(engine, job):
    tasks = engine.device.compute_units
    while min(run(engine, job, tasks, 3)) < SECONDS / 4:
        tasks *= 4
    return 4 * tasks * job.work / min(run(engine, job, 4 * tasks, REPEATS))


def run(engine, job, tasks, repeats):
    """The seconds of each run."""
    answers = engine.zeros((tasks, *job.expected.shape[1:]), job.expected.dtype)
    wait, seconds = waiter(engine), []
    for _ in range(repeats):
        start = perf_counter()
        job.kernel(tasks, *job.arguments, answers)
        wait()
        seconds.append(perf_counter() - start)
    if not np.array_equal(answers.read(), np.resize(job.expected, answers.shape)):
        raise ArithmeticError(f"The kernel {job.kernel.name} does not give NumPy's answer.")
    return seconds


def lanes_of(engine):
    return 1 if engine.device.kind == "cpu" else GPU_LANES


def build(engine, name, width, bits=32):
    lanes = lanes_of(engine)
    depth = CHUNK_BYTES // (STREAMS * lanes * width * 4)
    sizes = {
        "LANES": lanes,
        "WIDTH": width,
        "BITS": bits,
        "CHAINS": CHAINS,
        "STREAMS": STREAMS,
        "DEPTH": depth,
    }
    kernel = engine.build(__package__, "ceilings.cl", **sizes)[name]
    kernel.prefer(lanes)
    return kernel


def chained(engine, name, width, dtype, step, factor=0, addend=0):
    """`step` is the kernel's, on all chains in place."""
    bits, factor, addend = 8 * np.dtype(dtype).itemsize, dtype(factor), dtype(addend)
    shape, limit = (CHAINS, lanes_of(engine), width), 1 << (10 if dtype is np.float32 else bits)
    x = np.random.default_rng(0).integers(limit, size=shape, dtype=np.uint64).astype(dtype)
    arguments = engine.upload(x.copy()), STEPS, factor, addend
    for _ in range(STEPS):
        step(x, factor, addend)
    expected = x.sum(axis=0, keepdims=True, dtype=dtype)
    return Job(build(engine, name, width, bits), arguments, expected, STEPS * x.size * bits // 32)


def popcounts(engine, width, bits):
    def step(x, factor, addend):
        x += np.bitwise_count(x)

    return chained(engine, "popcounts", width, np.uint64 if bits == 64 else np.uint32, step)


def float_multiply_adds(engine, width):
    def step(x, factor, addend):
        x[:] = x * factor + addend

    return chained(engine, "float_multiply_adds", width, np.float32, step, 1, 3)


def integer_multiply_adds(engine, width):
    def step(x, factor, addend):
        x[::2] = x[::2] * factor + x[1::2]
        x[1::2] = x[1::2] * factor + x[::2]

    return chained(engine, "integer_multiply_adds", width, np.uint32, step, 0x9E3779B1)


def bytes_read(engine, width, size):
    chunks = max(1, size // CHUNK_BYTES)
    values = np.random.PCG64(0).random_raw((chunks, CHUNK_BYTES // 8)).view(np.uint32)
    arguments = engine.upload(values), chunks
    return Job(
        build(engine, "bytes_read", width), arguments, values.sum(axis=1, dtype=np.uint32), CHUNK_BYTES
    )
