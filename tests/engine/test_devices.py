import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pyopencl as cl
import pytest

import clnet
from clnet.engine import discovery, drivers, icd
from clnet.engine.discovery import discover
from clnet.engine.selection import open_engines, parse_device
from support import missing, python

POCL = "Portable Computing Language"
GPU, CPU = cl.device_type.GPU, cl.device_type.CPU


def platform(name, *devices, driver="1.0"):
    made = SimpleNamespace(name=name, version=driver)
    limits = {"max_compute_units": 4, "max_mem_alloc_size": 1, "local_mem_size": 1, "max_work_group_size": 8}
    made.get_devices = lambda: [
        SimpleNamespace(
            **{"name": title, "type": kind, "platform": made, "driver_version": driver, **limits},
            **{
                "global_mem_size": memory,
                "host_unified_memory": title == "built-in",
                "max_work_item_sizes": [8],
            },
            extensions="cl_khr_fp64",
            available=True,
            compiler_available=True,
        )
        for title, kind, memory in devices
    ]
    return made


@pytest.fixture
def machine(monkeypatch):
    def install(*platforms, failing=(), advice=None):
        monkeypatch.setattr(drivers, "load_platforms", lambda: (list(platforms), []))
        monkeypatch.setattr(drivers, "passed_over", list)
        monkeypatch.setattr(
            drivers, "compile_failure", lambda number, _: "no ld" if number in failing else None
        )
        monkeypatch.setattr(discovery, "nvidia_advice", lambda: advice)
        problems = []
        return list(discover(problems)), problems

    return install


def test_gpus_come_first_and_each_device_once(machine):
    twins = platform("NVIDIA CUDA", ("card", GPU, 8), ("card", GPU, 8))
    old, new = (platform(POCL, (f"cpu {version}", CPU, 99), driver=version) for version in ("3.0", "5.0"))
    devices, problems = machine(
        old, platform("Intel", ("built-in", GPU, 32)), twins, twins, new, advice="unused"
    )
    assert [(d.index, d.name) for d in devices] == list(enumerate(["card", "card", "built-in", "cpu 5.0"]))
    assert problems == []


def test_a_platform_that_fails_hides_no_other(machine):
    broken = SimpleNamespace(get_devices=lambda: 1 / 0)
    good, bad = (platform(POCL, (f"cpu {version}", CPU, 1), driver=version) for version in ("3.0", "5.0"))
    devices, problems = machine(broken, platform("empty"), bad, good, failing=[2])
    assert [device.name for device in devices] == ["cpu 3.0"]
    assert "platform 0 cannot list" in problems[0]
    assert "PoCL 5.0 cannot run a kernel on cpu 5.0 (no ld)" in problems[1]


def test_only_auto_falls_back(machine):
    machine(advice="Register the driver.")
    warnings = []
    assert open_engines("auto", warnings.append) == [None]
    assert "uses NumPy" in warnings[0]
    with pytest.raises(clnet.DeviceError, match=r"Device 0 was asked for.*Register the driver"):
        open_engines((0,), warnings.append)
    machine(platform("AMD", ("card", GPU, 1)))
    with pytest.raises(clnet.InputError, match=r"no device 3. Choose 0 \(card\) or numpy"):
        open_engines((3,), warnings.append)


@pytest.mark.usefixtures("device")
def test_auto_passes_over_a_device_that_cannot_compile(monkeypatch):
    monkeypatch.setattr("clnet.engine.core.load_source", lambda *files: "not OpenCL")
    warnings = []
    assert open_engines("auto", warnings.append) == [None]
    assert "cannot compile probe.cl" in warnings[0]


@pytest.mark.parametrize("vendor", ["0x10de", "0x8086"])
def test_nvidia_hardware_gets_advice(tmp_path, vendor):
    slot = tmp_path / "sys/bus/pci/devices/0000:01:00.0"
    slot.mkdir(parents=True)
    (slot / "vendor").write_text(vendor + "\n")
    (slot / "class").write_text("0x030200\n")
    assert ("libnvidia-opencl.so.1" in (discovery.nvidia_advice(tmp_path) or "")) == (vendor == "0x10de")


def test_a_driver_that_open_mpi_has_hidden_gets_its_own_advice(tmp_path, monkeypatch):
    (tmp_path / "proc/driver/nvidia").mkdir(parents=True)
    monkeypatch.setenv("OCL_ICD_FILENAMES", "libpocl.so.2")
    assert "HWLOC_COMPONENTS" not in discovery.nvidia_advice(tmp_path)
    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "2")
    assert "HWLOC_COMPONENTS" in discovery.nvidia_advice(tmp_path)


def test_several_devices_can_be_named():
    assert [parse_device(name) for name in ("1, 0", [2, 3], "ALL")] == [(1, 0), (2, 3), "all"]
    for wrong in ("0,0", "0,numpy", "0,", [], "-1"):
        with pytest.raises(clnet.InputError, match="--device is"):
            parse_device(wrong)


def test_device_names(monkeypatch):
    assert [parse_device(name) for name in (None, "NumPy", "2", 0)] == ["auto", "numpy", (2,), (0,)]
    monkeypatch.setenv("CLNET_DEVICE", "gpu")
    assert parse_device("auto") == "auto"
    with pytest.raises(clnet.InputError, match="CLNET_DEVICE is 'gpu'"):
        parse_device(None)


def test_the_probe_sees_the_same_environment_as_the_run(monkeypatch, device):
    seen, start = {}, subprocess.Popen
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # hides every card, unlike an unset variable
    monkeypatch.setattr(
        subprocess, "Popen", lambda *given, **more: seen.update(more["env"]) or start(*given, **more)
    )
    assert drivers.compile_failure(99, replace(device, name="never checked")) == "list index out of range"
    assert seen["CUDA_VISIBLE_DEVICES"] == ""


def listing(**variables):
    run = python("-m", "clnet", "list-devices", "--json", **variables)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


@pytest.mark.parametrize(
    "named", ["{}/crash.so", *(pytest.param(each, marks=pytest.mark.full) for each in ("libnothing.so", ""))]
)
def test_real_drivers_that_crash_are_absent_or_come_twice(every_device, tmp_path, named):
    compiler = shutil.which("cc") or missing("no C compiler")
    source = "#include <stdlib.h>\n__attribute__((constructor)) void start(void) { abort(); }"
    subprocess.run(
        [compiler, "-shared", "-xc", "-", "-o", tmp_path / "crash.so"], input=source.encode(), check=True
    )
    (tmp_path / "crash.icd").write_text(str(tmp_path / "crash.so"))
    (tmp_path / "absent.icd").write_text("libnothing.so")
    for file in Path("/etc/OpenCL/vendors").glob("*.icd"):
        shutil.copy(file, tmp_path)
        shutil.copy(file, tmp_path / f"again-{file.name}")
    libraries = os.pathsep.join(filter(None, [os.environ.get("OCL_ICD_FILENAMES"), named.format(tmp_path)]))
    found = listing(OCL_ICD_VENDORS=tmp_path, **({"OCL_ICD_FILENAMES": libraries} if libraries else {}))
    assert [device["name"] for device in found["devices"]] == [device.name for device in every_device]
    said = "\n".join(found["problems"])
    assert "crash.icd fails to load (Aborted)" in said
    assert "absent.icd fails to load (libnothing.so: cannot open shared object file" in said
    assert len(found["problems"]) == (3 if named else 2)


def test_a_driver_that_the_loader_passes_over_is_named_with_the_reason(device, tmp_path, monkeypatch):
    compiler = shutil.which("cc") or missing("no C compiler")

    def library(name, source, *more):
        command = [compiler, "-shared", "-fPIC", "-o", tmp_path / f"lib{name}.so", "-xc", "-", *more]
        subprocess.run(command, input=source.encode(), check=True)
        (tmp_path / f"{name}.icd").write_text(f"{tmp_path}/lib{name}.so\n")

    entry = "void *clGetExtensionFunctionAddress(void) { return 0; }"
    library("idle", entry)  # sound, but with no device
    library("other", "int other;")
    library("needy", entry, f"-L{tmp_path}", "-Wl,--no-as-needed", "-lother")
    odd = {"ended": b"libnothing.so\0", "latin": b"\xff/x\n", "windows": b"libnothing.so\r\n"}
    for name, content in odd.items():
        (tmp_path / f"{name}.icd").write_bytes(content)
    (tmp_path / "zero.icd").symlink_to("nowhere")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    list(discover(problems := []))
    ended, latin, needy, other, windows, link = [each for each in problems if "fails to load" in each]
    assert "ended.icd fails to load (libnothing.so: cannot open" in ended
    assert "latin.icd" in latin
    assert "windows.icd fails to load (libnothing.so\\r: cannot open" in windows
    assert "zero.icd: cannot open" in link
    assert "needy.icd fails to load (libother.so: cannot open shared object file" in needy
    assert "other.icd fails to load" in other
    assert "undefined symbol: clGetExtensionFunctionAddress" in other


def test_without_opencl_the_demo_uses_numpy():
    assert listing(CLNET_NO_OPENCL=1)["devices"] == []
    run = python("-m", "clnet", "demo", "activity", CLNET_NO_OPENCL=1)
    assert run.returncode == 0
    assert "uses NumPy" in run.stderr
    assert "recovered" in run.stdout


def test_a_library_in_place_of_the_folder_and_the_cpu_extras_count_as_registered(tmp_path, monkeypatch):
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    monkeypatch.setenv("OCL_ICD_VENDORS", sys.executable + ".so.2")
    assert list(icd.registered().values()) == [sys.executable + ".so.2"]
    (tmp_path / ".libs").mkdir()
    (tmp_path / ".libs/pocl.icd").write_text("libgone.so")
    monkeypatch.setattr(icd, "find_spec", lambda name: SimpleNamespace(origin=tmp_path / "__init__.py"))
    assert f"pocl.icd fails to load ({tmp_path}/.libs/libgone.so: cannot open" in drivers.passed_over()[-1]
