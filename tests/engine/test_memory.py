import itertools
import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest

import clnet
from clnet.engine import quirks
from clnet.engine.core import Engine
from clnet.engine.memory import context_of, driver_errors
from clnet.engine.probe import open_tested
from support import dependent_matrix


@pytest.fixture
def small(device):
    return Engine(replace(device, memory=12_500, max_buffer=5000))


def test_buffers_beyond_the_budget_rest_on_the_host(small):
    arrays = [np.arange(1000, dtype=np.int32) + number for number in range(6)]
    buffers = [small.upload(array) for array in arrays]
    buffers[1].fill(-1)
    arrays[1][:] = -1
    for buffer, array in zip(buffers, arrays, strict=True):
        assert np.array_equal(buffer.read(), array)
        assert 0 < small.memory.used <= 10_000


def test_memory_returns_with_its_buffer(small):
    buffer = small.zeros((10, 10), np.int64)
    assert small.memory.used == 800
    del buffer
    assert small.memory.used == 0


def test_tiles_respect_both_limits(small):
    assert small.tile_length(100, 400) == 10
    assert Engine(replace(small.device, max_buffer=1200)).tile_length(100, 400) == 3
    with pytest.raises(clnet.DeviceError, match="choose a larger device"):
        small.zeros(5001, np.uint8)


def test_a_write_of_another_shape_is_refused(small):
    with pytest.raises(ValueError, match="does not fit"):
        small.empty(3, np.int32).write(np.zeros(4, np.int32))


@pytest.mark.parametrize("rows", [None, 0, 1, 99, 100, 101])
def test_the_first_rows_can_be_read_alone(small, rows):
    array = np.arange(1000, dtype=np.int32).reshape(100, 10)
    idle, *_, present = [small.upload(array) for _ in range(4)]
    for buffer in (present, idle):
        assert np.array_equal(buffer.read(rows), array[:rows])
        assert np.array_equal(buffer.read(), array)


def test_rows_are_not_counted_from_the_end(small):
    with pytest.raises(ValueError, match="cannot read -1 rows"):
        small.zeros(3, np.int32).read(-1)


def test_the_peak_is_of_what_was_on_the_device(small):
    buffers = [small.zeros(1000, np.int32) for _ in range(3)]
    buffers.clear()
    small.zeros(1, np.int32)
    assert small.memory.peak == 8000


CODES = ["MEM_OBJECT_ALLOCATION_FAILURE", "OUT_OF_RESOURCES", "OUT_OF_HOST_MEMORY"]


def refusal(code):
    return type("Refusal", (cl.MemoryError,), {"code": getattr(cl.status_code, code)})("a call failed")


@pytest.fixture
def card(monkeypatch):
    """Numbers the calls that may allocate, at once or lazily, and refuses those from `first` to `last`."""
    card, codes = SimpleNamespace(), itertools.cycle(CODES)

    def refuse(first=math.inf, last=math.inf):
        card.calls, card.first, card.last = 0, first, last

    def guarded(function):
        def call(*arguments, **options):
            card.calls += 1
            if card.first <= card.calls <= card.last:
                raise refusal(next(codes))
            return function(*arguments, **options)

        return call

    for name in ("enqueue_copy", "enqueue_fill_buffer", "enqueue_nd_range_kernel", "enqueue_map_buffer"):
        monkeypatch.setattr(cl, name, guarded(getattr(cl, name)))
    monkeypatch.setattr(cl, "Buffer", type("Buffer", (cl.Buffer,), {"__init__": guarded(cl.Buffer.__init__)}))
    card.refuse = refuse
    refuse()
    return card


@pytest.mark.parametrize("first", range(1, 10))
def test_no_contents_are_lost_when_the_device_refuses(small, card, first):
    arrays = [np.arange(1000, dtype=np.int32) + number for number in range(4)]
    buffers = [small.upload(array) for array in arrays]
    card.refuse(first)
    with pytest.raises(clnet.DeviceError, match="set --device-memory"):
        list(map(clnet.Buffer.read, buffers))
    card.refuse()
    assert small.memory.used <= small.budget
    assert np.array_equal([buffer.read() for buffer in buffers], arrays)


def test_a_refusal_makes_room(small, card):
    idle = small.upload(np.arange(9))
    card.refuse(2, 2)
    wanted = small.zeros(3, np.int32)
    assert small.memory.used == wanted.nbytes
    assert idle.read().tolist() == list(range(9))


def test_a_feed_outlasts_any_one_refusal_of_pinned_or_device_memory(device, card):
    parts = [[np.arange(5) + part, np.full(3, part)] for part in range(3)]

    def streamed():
        feed = Engine(replace(device, kind="gpu")).feed(parts)
        return [[buffer.read().tolist() for buffer in buffers] for buffers in feed]

    streamed()
    for call in range(1, card.calls + 1):
        card.refuse(call, call)
        assert streamed() == [[array.tolist() for array in part] for part in parts]


@pytest.mark.parametrize("step", ["pyopencl.Context", "pyopencl.CommandQueue", "pyopencl.Program.build"])
@pytest.mark.parametrize("code", CODES)
def test_a_device_too_full_to_start_on_says_so(device, monkeypatch, step, code):
    def refuse(*arguments, **options):
        raise refusal(code)

    context_of.cache_clear()
    monkeypatch.setattr(step, refuse)
    with pytest.raises(clnet.DeviceError, match="set --device-memory"):
        open_tested(device)


def test_engines_share_a_context_until_the_driver_fails(device):
    first, second = (Engine(device).memory.queue for _ in range(2))
    assert (first == second) == quirks.is_pocl(device.platform)  # on which two runs at once take turns
    assert first.context == second.context
    with pytest.raises(clnet.DeviceError), driver_errors("work"):
        raise refusal(CODES[0])
    assert Engine(device).memory.queue.context != first.context


MATRIX = dependent_matrix(12, 120)
EDGES = [("regulator", "target"), *(("g000", gene) for gene in MATRIX.genes[3:])]
OPTIONS = {
    "aracne": {"resampling": "none"},
    "forest": {"trees": 3},
    "nmf": {"iterations": 3, "clip_negative": True},
    "connect": {"signature": {"s": {"g001": 1, "g002": -1, "g005": 1}}},
    "cmi": {"regulators": ["g000"], "fdr": 1, "independence": 0},
    "activity": {"regulon": EDGES, "min_targets": 3},
}


@pytest.mark.filterwarnings("ignore::clnet.ClnetWarning")
@pytest.mark.parametrize(
    "algorithm",
    [
        "aracne",
        "nmf",
        *(pytest.param(name, marks=pytest.mark.full) for name in ("forest", "connect", "cmi", "activity")),
    ],
)
def test_one_refusal_changes_no_result_and_lasting_ones_are_explained(device, card, algorithm):
    def tables():
        result = clnet.run(algorithm, MATRIX, device=device.index, **OPTIONS[algorithm])
        return {name: table.to_csv() for name, table in result.tables.items()}

    expected = tables()
    for call in (1, 2, card.calls // 3, card.calls // 2):
        card.refuse(call, call)
        assert tables() == expected
        card.refuse(call)
        with pytest.raises(clnet.DeviceError, match="set --device-memory"):
            tables()


@pytest.mark.parametrize("kind", ["cpu", "gpu"])
def test_large_arrays_pass_through_pinned_memory_in_parts(device, monkeypatch, kind):
    monkeypatch.setattr("clnet.engine.memory.STAGED_BYTES", 1000)
    engine, values = Engine(replace(device, kind=kind)), np.arange(3003.0).reshape(7, 429)
    buffer = engine.empty((429, 7), np.int32)
    buffer.write(values.T)
    assert engine.memory.should_stage(values) == (kind == "gpu")
    assert not engine.memory.should_stage(engine.host_array((9, 500), np.int32)[1:])
    assert buffer.read().tolist() == values.T.tolist()
    assert buffer.read(100, out=np.empty((100, 7), np.int32)).tolist() == values.T[:100].tolist()
    wide = engine.empty(values.shape, np.float64)  # a row is larger than the pinned memory
    wide.write_rows(429, lambda rows, out: np.copyto(out, values[rows]))
    assert wide.read().tolist() == values.tolist()
