"""The kernels and their NumPy twin, against the textbook updates."""

import re
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.sparse import csc_array

import clnet
from clnet.engine.core import Engine
from clnet_nmf import numpy_backend
from clnet_nmf.backend import FLOOR, Model
from clnet_nmf.opencl_backend import OpenCLBackend
from nmf_checks import backend_for, check, problem
from support import sweep, with_last_choices

MODELS = KL, FROBENIUS, NSNMF = Model(), Model("frobenius"), Model("nsnmf", 0.3)
TALL, WIDE = (1500, 203), (203, 1500)
models = pytest.mark.parametrize("model", MODELS, ids=lambda model: model.method)
forms = pytest.mark.parametrize("form", [np.asarray, csc_array], ids=["dense", "sparse"])


@pytest.mark.kernel
@models
@forms
def test_an_iteration(threads, backend_engine, form, model):
    check(backend_engine, form, model, (9, 67) if model.theta else (67, 9), rank=3)


@models
@forms
@pytest.mark.parametrize(
    ("shape", "fixed_w"),
    sweep(
        product([(2301, 37), (35, 1100), (4, 4)], [False, True]),
        ((2301, 37), False),
        ((35, 1100), True),
        ((4, 4), False),
    ),
    ids=str,
)
def test_many_tasks_and_chunks(backend_engine, form, model, shape, fixed_w):
    rank = 4 if min(shape) > 4 else 3
    check(backend_engine, form, replace(model, fixed_w=fixed_w), shape, rank, runs=3, within=1e-4)


VARIANTS = [
    (np.asarray, KL, 2, np.float64),
    (np.asarray, NSNMF, 9, np.float32),
    (np.asarray, KL, 100, np.float32),
    (np.asarray, FROBENIUS, 37, np.float64),
    (csc_array, FROBENIUS, 10, np.float64),
    (csc_array, NSNMF, 130, np.float32),
    (csc_array, KL, 35, np.float32),
    (np.asarray, KL, 26, np.float32),
]


@pytest.mark.parametrize(
    ("kind", "variant"),
    sweep(
        product(["cpu", "gpu"], VARIANTS),
        *(("gpu", VARIANTS[number]) for number in (1, 4, 6, 7)),
        ("cpu", VARIANTS[5]),
    ),
)
def test_other_ranks_and_float64(every_device, kind, variant):
    form, model, rank, dtype = variant
    within = 1e-10 if dtype == np.float64 else 2e-5
    for engine in [None, *(Engine(replace(device, kind=kind)) for device in every_device)]:
        check(engine, form, model, (300, 141), rank, dtype=dtype, within=within)


@pytest.fixture
def one_pass(monkeypatch):
    """Takes that path wherever it is possible, and counts its launches."""
    launches, enqueue = [], clnet.Kernel.enqueue

    def counted(kernel, *arguments):
        if kernel.name == "nmf_one_pass":
            launches.append(kernel)
        return enqueue(kernel, *arguments)

    monkeypatch.setattr("clnet_nmf.opencl_layout.one_pass_pays", lambda *_: True)
    monkeypatch.setattr(clnet.Kernel, "enqueue", counted)
    return launches


def as_gpu(device, **options):
    return Engine(replace(device, kind="gpu"), **options)


@pytest.mark.kernel
@pytest.mark.parametrize("size", [3, 32])
def test_one_pass(device, one_pass, size):
    check(as_gpu(device, work_group_size=size), np.asarray, Model(), (77, 35), rank=3)
    assert one_pass


@pytest.mark.parametrize(
    ("shape", "rank"),
    sweep([((2301, 203), 3), ((2301, 333), 5), ((1030, 1100), 5)], ((2301, 203), 3)),
    ids=str,
)
def test_one_pass_gives_the_same_bytes_at_any_work_group_size(every_device, one_pass, shape, rank):
    _, w, h = problem(shape, rank, 2)
    for device in every_device:
        found = set()
        for size in (None, 50) if min(shape) < 1000 else (None,):
            batch = check(as_gpu(device, work_group_size=size), np.asarray, Model(), shape, rank).batch(w, h)
            batch.advance(3, floor=True)
            found.add(b"".join(factor.tobytes() for factor in batch.factors()))
        assert len(found) == 1
        assert one_pass


@pytest.mark.parametrize("in_one_pass", [pytest.param(False, marks=pytest.mark.full), True])
def test_the_choices_for_tuning_change_no_bit(device, in_one_pass, request):
    if in_one_pass:
        request.getfixturevalue("one_pass")
    v, w, h = problem((700, 141), 3, 2)
    found = set()
    for engine in (as_gpu(device), with_last_choices(as_gpu(device))):
        batch = OpenCLBackend(engine, v, Model(), [3], 2).batch(w, h)
        batch.advance(3, floor=True)
        found.add(b"".join(factor.tobytes() for factor in batch.factors()))
    assert len(found) == 1


def test_one_pass_over_blocks_of_which_the_last_is_short(device, one_pass):
    backend = check(as_gpu(device, megabytes=0.6), np.asarray, Model(), (1475, 203), 3, within=1e-4)
    assert backend.blocks.streamed > 0
    assert one_pass


@models
@forms
@pytest.mark.parametrize("shape", [(200, 30), (30, 200)], ids=str)
def test_numpy_in_many_slabs(threads, monkeypatch, form, model, shape):
    monkeypatch.setattr(numpy_backend, "SLAB_CELLS", 100)
    assert len(check(None, form, model, shape, rank=3).jobs) > 1


class Uncapped(Engine):
    """Tells the plugin its cap, but moves no buffer off the device, so bad planning shows in the peak."""

    budget = None

    def __init__(self, device, megabytes):
        super().__init__(device, megabytes)
        self.budget = self.memory.budget
        self.memory.budget = device.memory


@pytest.mark.kernel
@forms
def test_streaming_under_the_simulator(device, form):
    backend = check(Engine(replace(device, kind="cpu"), 0.011), form, Model(), (120, 12), rank=2, runs=1)
    assert backend.blocks.streamed > 0


@pytest.mark.parametrize(
    ("form", "model", "shape", "share", "kind"),
    sweep(
        product([np.asarray, csc_array], MODELS, [TALL, WIDE], [0.25, 0.9, 1.6], ["cpu", "gpu"]),
        (np.asarray, KL, TALL, 0.25, "gpu"),
        (np.asarray, FROBENIUS, WIDE, 0.9, "cpu"),
        (np.asarray, NSNMF, WIDE, 1.6, "gpu"),
        (csc_array, KL, WIDE, 0.9, "gpu"),
        (csc_array, FROBENIUS, TALL, 1.6, "gpu"),
        (csc_array, NSNMF, TALL, 0.25, "cpu"),
    ),
)
def test_a_capped_device_stays_within_its_cap(device, form, model, shape, share, kind):
    cap = int(share * 4 * 1500 * 203)
    engine = Uncapped(replace(device, kind=kind, compute_units=2 if kind == "cpu" else 132), cap / 1e6)
    blocks = check(engine, form, model, shape, rank=3, within=1e-4).blocks
    assert cap / 3 < engine.memory.peak <= cap
    assert share > 1 or blocks.streamed > 0


@forms
@pytest.mark.parametrize("kind", ["cpu", "gpu"])
def test_the_cap_that_a_refusal_names_is_enough(device, form, kind):
    device, shape = replace(device, kind=kind), (169, 219)
    with pytest.raises(clnet.DeviceError) as refusal:
        check(Engine(device, 0.001), form, Model(), shape, rank=3)
    megabytes = float(re.search(r"need ([\d.]+) MB", str(refusal.value))[1])
    engine = Uncapped(device, megabytes)
    assert check(engine, form, Model(), shape, rank=3).blocks.streamed
    assert engine.memory.peak <= 1e6 * megabytes


def test_what_has_room_is_not_streamed(device, monkeypatch):
    monkeypatch.setattr("clnet_nmf.opencl_blocks.STREAMED_BLOCK_BYTES", 60_000)
    streamed = [
        check(Engine(device, share * 1.218), np.asarray, Model(), (1500, 203), 3).blocks.streamed
        for share in (0.2, 0.8, 1.5)
    ]
    assert 1500 == streamed[0] > streamed[1] > streamed[2] == 0


@forms
def test_a_matrix_larger_than_one_buffer(device, form):
    blocks = check(Engine(replace(device, max_buffer=100_000)), form, Model(), (1500, 203), rank=3).blocks
    assert len(blocks.spans) > 10
    assert blocks.streamed == 0


@pytest.mark.kernel
def test_the_partition_ignores_the_labels_names(backend_engine):
    h = np.array([[[3, 1, 1], [1, 2, 2], [5, 0, 0]], [[1, 1, 1], [2, 0, 0], [4, 4, 0]]], np.float32)
    batch = backend_for(backend_engine, np.ones((4, 3), np.float32), Model(), 3, 2).batch(
        np.ones((2, 4, 3), np.float32), h
    )
    # Ties go to the first factor, so the second run has one cluster, as at the start.
    assert batch.partition_changed().tolist() == [True, False]

    def ask(new):
        batch.replace(short=new)
        return batch.partition_changed().tolist()

    assert ask(h[:, :, [2, 0, 1]]) == [False, True]
    h[0, 2] = 0, 0, 1
    assert ask(h) == [True, True]
    batch.activate(np.array([1]))
    assert ask(h) == [False]


@forms
def test_zeros_in_a_start_give_no_nan_and_meet_the_floor(backend_engine, form):
    v, w, h = problem((40, 12), 3, 1)
    w[0, :5], w[0, :, 1], h[0, 3] = 0, 0, 0
    batch = backend_for(backend_engine, form(v * 2**36), Model(), 3, 1).batch(w, h)
    assert np.isfinite(batch.errors()).all()
    batch.advance(1, floor=True)
    assert [factor.min() for factor in batch.factors()] == [FLOOR, FLOOR]
    assert all(np.isfinite(each).all() for each in (*batch.factors(), batch.errors()))


def test_what_a_device_cannot_do_is_refused(device):
    v = np.ones((500, 40))
    with pytest.raises(clnet.DeviceError, match=r"has no float64\. Use --precision float32"):
        OpenCLBackend(Engine(replace(device, float64=False)), v, Model(), [2], 1)
    with pytest.raises(
        clnet.DeviceError,
        match=r"At k = 30 the factors and the smallest blocks of the matrix need .* --device-memory",
    ):
        OpenCLBackend(Engine(device, 0.02), v.astype(np.float32), Model(), [30], 1)
