"""Fixtures for devices and reference data, and the guards of a run of all kernels on one driver."""

import gc
import os
import shutil
import sys
import sysconfig
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from clnet.cli import main
from clnet.engine.core import Engine
from clnet.engine.discovery import discover
from clnet.engine.sources import own_kernels
from clnet.util.cache import cache_folder
from support import SHAPES, missing, read_and_listen

pytest_plugins = ["shortcuts"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=HealthCheck,
)
settings.load_profile("seeded")

for variable in ("CLNET_DEVICE", "CLNET_DEVICE_MEMORY", "CLNET_WORK_GROUP_SIZE"):
    os.environ.pop(variable, None)
os.environ["CLNET_NO_REPORT"] = "1"  # a page takes longer than most tests, so those that want one ask

kernels_run = set()  # their names, with --driver
OPEN_MPI = {
    "HWLOC_COMPONENTS": "-opencl",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
}


@cache
def devices():
    return list(discover([]))


def pytest_addoption(parser):
    parser.addoption("--driver", help="fail unless the only device is this platform's, and every kernel runs")
    parser.addoption("--full", action="store_true", help="also run the long sweeps")


def pytest_configure(config):
    """Set what spares time in every test. Child processes inherit it through the environment."""
    # One cache of kernels, and one of matplotlib's fonts, even for a child that is given another home.
    os.environ["CLNET_CACHE"] = str(cache_folder())
    os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    # BLAS's idle threads spin, which costs each new process 0.3 s and takes a core from other tests.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    threadpool_limits(1)
    if not config.getoption("--full"):
        # PoCL then compiles a kernel once, and not again for each work-group size, at 0.3 s a time.
        os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
        # decoupler's functions run as plain Python, which on the tests' data is quicker than compiling them.
        os.environ.setdefault("NUMBA_DISABLE_JIT", "1")


def pytest_collection_modifyitems(config, items):
    # The longest tests go first, so that no process is left to run one alone at the end.
    items.sort(key=lambda item: item.path.name not in ("test_oclgrind.py", "test_intel.py"))
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


def pytest_collection_finish():
    """Spare the collector from walking, again and again, all that the test modules have imported."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_generate_tests(metafunc):
    """`engine` is each device in each shape; `backend_engine` adds None, for NumPy."""
    shapes = [(device, *shape) for device in devices() for shape in SHAPES]
    engines = [pytest.param(shape, id=f"{shape[0].index}-as-{shape[1]}-{shape[2]}") for shape in shapes]
    engines = engines or [pytest.param("absent")]
    if "engine" in metafunc.fixturenames:
        metafunc.parametrize("engine", engines, indirect=True)
    if "where" in metafunc.fixturenames:
        metafunc.parametrize(
            "where", ["numpy", *([device.index for device in devices()] or [0])], indirect=True
        )
    if "backend_engine" in metafunc.fixturenames:
        metafunc.parametrize("backend_engine", [pytest.param(None, id="numpy"), *engines], indirect=True)


@cache
def open_as(shape):
    if shape == "absent":
        missing("no OpenCL device works; see clnet list-devices")
    device, kind, work_group_size = shape
    return Engine(replace(device, kind=kind), work_group_size=work_group_size)


@pytest.fixture
def engine(request):
    return open_as(request.param)


@pytest.fixture
def backend_engine(request):
    return request.param and open_as(request.param)


@pytest.fixture
def every_device():
    return devices() or missing("no OpenCL device works; see clnet list-devices")


@pytest.fixture
def where(request):
    """Each value of --device."""
    if request.param != "numpy":
        request.getfixturevalue("every_device")
    return request.param


@pytest.fixture
def device(every_device):
    return every_device[0]


@pytest.fixture(scope="session")
def reference():
    """The folder of reference data, which is under other people's terms and so not in the project."""
    if not os.environ.get("CLNET_TEST_DATA"):
        pytest.skip("CLNET_TEST_DATA does not name the reference data")
    return Path(os.environ["CLNET_TEST_DATA"]).resolve(strict=True)


@pytest.fixture
def command(capfd, tmp_path, monkeypatch):
    """Runs the command line in an empty folder, and returns (exit status, output, messages)."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            main(list(map(str, arguments)))
        return ending.value.code, *capfd.readouterr()

    return run


@pytest.fixture
def ranks(monkeypatch):
    """The launcher's words for so many ranks."""
    launcher = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or shutil.which("mpiexec")
    if not launcher:
        missing("mpiexec is not installed")
    for name, value in OPEN_MPI.items():
        monkeypatch.setenv(name, value)
    return lambda count: [launcher, "-n", count]


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes as a file. The matrix's `said` holds the warnings."""

    def read(content, **options):
        (tmp_path / "m.txt").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_and_listen(tmp_path / "m.txt", **options)

    return read


@pytest.fixture
def small_nulls(monkeypatch):
    """Draw few values for the nulls of aracne and cmi, in a test that does not judge their p-values."""
    monkeypatch.setattr("clnet_aracne.significance.NULL_REGULATORS", 10)
    monkeypatch.setattr("clnet_cmi.nulls.LEAST_DRAWS", 200)


@pytest.fixture
def always_on_device(monkeypatch):
    """Prepare and sort even a small matrix on the device, as a large one would be."""
    monkeypatch.setattr("clnet.ops.device_ranks.LEAST_CELLS", 0)


@pytest.fixture
def no_probe(monkeypatch):
    """Spares a sound HDF5 file its half second in a child process."""

    def cannot_start(*arguments, **options):
        raise OSError

    monkeypatch.setattr("clnet.read.hdf5.probe.start_module", cannot_start)


@pytest.fixture(autouse=True)
def driver_guard(request, monkeypatch):
    """With --driver, note which kernels run. Fail on what Oclgrind prints, since it always exits with 0."""
    if not (driver := request.config.getoption("--driver")):
        yield
        return
    assert [device.platform for device in devices()] == [driver]
    capfd = request.getfixturevalue("capfd")
    # The engine logs its launches, as for tuning. Oclgrind's own --inst-counts crashes on NMF's kernels.
    launches = []
    build = Engine.build

    def build_and_log(engine, *files, **macros):
        engine.memory.launches = launches
        return build(engine, *files, **macros)

    monkeypatch.setattr(Engine, "build", build_and_log)
    yield
    kernels_run.update(kernel.name for kernel, _ in launches)
    if driver == "Oclgrind" and (report := capfd.readouterr().err.strip()):
        pytest.fail(f"Oclgrind reports:\n{report[:3000]}", pytrace=False)


def pytest_sessionfinish(session):
    driver = session.config.getoption("--driver")
    if driver and session.exitstatus == 0 and (unrun := own_kernels() - kernels_run):
        print(f"\nNever run on {driver}: {sorted(unrun)}", file=sys.stderr)
        session.exitstatus = 1


def pytest_make_parametrize_id(val, argname):
    """Packed bytes hold the time, and every test process must make the same ids."""
    return argname if isinstance(val, bytes) else None
