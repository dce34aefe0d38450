"""The GPUs that kernels are compiled for, their offline compilers, and the limits that a kernel must keep."""

import re
import shutil
import subprocess
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import NamedTuple

from clnet.engine.devices import Device

MOST_SPILLED = 128  # bytes of a work-item, which is a quarter of its registers on Intel's GPU


class Usage(NamedTuple):
    """What a kernel takes. Bytes are those of a work-item, except that local memory is a work-group's."""

    kernel: str
    width: int  # the work-items that run in step. Intel's compiler takes fewer to give each more registers.
    registers: int  # of 4 bytes. Intel's compiler tells only how many a work-item may have.
    spilled: int  # what found no register
    private: int  # that and the arrays that lie in memory
    local: int


class CompileError(Exception):
    pass


class Target(NamedTuple):
    """A GPU as its driver describes it, the program that compiles for it, and Debian's packages for that."""

    device: Device
    compiler: Callable[[str, Path, tuple[str, ...]], list[Usage]]
    is_installed: Callable[[], object]
    packages: str


@cache
def usages(chip, program):
    """Compile a program for one of the ``TARGETS``, and return what each of its kernels takes."""
    with TemporaryDirectory() as folder:
        (file := Path(folder, "program.cl")).write_text(program.source)
        return TARGETS[chip].compiler(chip, file, program.options)


def faults(chip, program, launched, may_spill=False):
    """Return what is wrong with a program on a target. Spills count only in ``launched`` kernels."""
    try:
        found = usages(chip, program)
    except CompileError as error:
        return [f"{program} does not compile for {chip}:\n{error}"]
    room = TARGETS[chip].device.local_memory
    said = [f"{name} is missing" for name in launched - {each.kernel for each in found}]
    for each in found:
        if each.local > room:
            said.append(f"{each.kernel} takes {each.local:,} bytes of local memory, of {room:,}")
        if each.spilled > MOST_SPILLED and each.kernel in launched and not may_spill:
            said.append(f"{each.kernel} spills {each.spilled:,} bytes, where {MOST_SPILLED} are allowed")
    return [f"{fault}, on {chip} in {program}" for fault in said]


def loose_calls(program):
    """Return the functions that a program calls whose accuracy OpenCL leaves open, or at 10 bits."""
    with TemporaryDirectory() as folder:
        Path(folder, "program.cl").write_text(program.source)
        code = _run("clang-15", "-E", "-P", "-cl-no-stdinc", *program.options, "program.cl", cwd=folder)
    return set(re.findall(r"\b((?:native|half|fast)_\w+|mad) *\(", code))


def _run(*command, cwd):
    run = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if run.returncode:
        raise CompileError(run.stdout)
    return run.stdout


def _number(key, text):
    return int(re.search(rf"{key}: +(\d+)", text)[1])


def _rocm_libraries():
    return next((file.parent for file in Path("/usr/lib").glob("*/amdgcn/bitcode/ocml.bc")), None)


def _for_amd(chip, file, options):
    """ROCm's driver also makes all functions but the kernels internal, which decides what is inlined."""
    target = "-target", "amdgcn-amd-amdhsa", f"-mcpu={chip}", f"--rocm-device-lib-path={_rocm_libraries()}"
    how = "-O3", "-mllvm", "-amdgpu-internalize-symbols", "-S"
    _run("clang-15", *target, *how, *options, file.name, cwd=file.parent)
    metadata = file.with_suffix(".s").read_text().partition("amdhsa.kernels:")[2]
    return [
        Usage(
            kernel=re.search(r"^    \.name: +(\w+)", text, re.MULTILINE)[1],
            width=_number("wavefront_size", text),
            registers=_number("vgpr_count", text),
            spilled=min(4 * _number("vgpr_spill_count", text), _number("private_segment_fixed_size", text)),
            private=_number("private_segment_fixed_size", text),
            local=_number("group_segment_fixed_size", text),
        )
        for text in re.split(r"\n  - (?=\.)", metadata)[1:]
    ]


def _for_intel(chip, file, options):
    """The binary holds a description in YAML. Spills are only in the log, in registers of 32 bytes."""
    how = "-device", chip, "--format", "zebin", "-options", " ".join(options)
    log = _run("ocloc", "compile", "-file", file.name, *how, cwd=file.parent)
    spills = dict(re.findall(r"kernel (\w+) +compiled SIMD\d+ .* spilled around (\d+)", log))
    (binary,) = file.parent.glob("*.bin")
    kernels = re.search(r"kernels:((\n .*)+)", binary.read_text("latin-1"))[1]
    found = []
    for text in kernels.split("\n  - name:")[1:]:
        name, width = text.split()[0], _number("simd_size", text)
        buffers = text.partition("per_thread_memory_buffers:")[2]
        private = sum(map(int, re.findall(r" size: +(\d+)", buffers)))
        of_thread = 8 * _number("grf_count", text), 32 * int(spills.get(name, 0)), private
        local = _number("slm_size", text) if "slm_size" in text else 0
        found.append(Usage(name, width, *(amount // width for amount in of_thread), local))
    return found


def _gpu(name, platform, compute_units, gigabytes, max_work_group, float64):
    return Device(
        index=0,
        name=name,
        kind="gpu",
        platform=platform,
        driver="offline",
        compute_units=compute_units,
        memory=gigabytes << 30,
        max_buffer=gigabytes << 28,
        local_memory=64 << 10,
        max_work_group=max_work_group,
        float64=float64,
        handle=SimpleNamespace(extensions=""),
    )


def _amd(name, compute_units, gigabytes):
    device = _gpu(name, "AMD Accelerated Parallel Processing", compute_units, gigabytes, 256, float64=True)
    packages = "clang-15 and rocm-device-libs"
    return Target(device, _for_amd, lambda: shutil.which("clang-15") and _rocm_libraries(), packages)


def _intel(name, compute_units, gigabytes):
    device = _gpu(name, "Intel(R) OpenCL Graphics", compute_units, gigabytes, 512, float64=False)
    return Target(device, _for_intel, lambda: shutil.which("ocloc"), "intel-opencl-icd")


TARGETS = {
    "gfx1030": _amd("AMD Radeon RX 6800", 30, 16),
    "gfx90a": _amd("AMD Instinct MI210", 104, 64),
    "tgllp": _intel("Intel Iris Xe", 96, 8),
}
