"""How OpenCL drivers differ. No other module looks at the name of a platform.

Each predicate takes such a name, as in ``Device.platform``.
"""

import os

from clnet.util.machine import cores

# Loading changes these: PoCL sets the first, and Khronos's loader cuts the second short as it reads it.
CHANGED_BY_LOADING = "HWLOC_PLUGINS_PATH", "OCL_ICD_FILENAMES"
_POCL_THREAD_SETTINGS = "POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"
_cpu_threads: int | None = None


def is_pocl(platform: str) -> bool:
    """Say whether this is PoCL, the CPU driver that clnet is tested on."""
    return platform == "Portable Computing Language"


def is_nvidia(platform: str) -> bool:
    """Say whether this is NVIDIA's driver."""
    return "NVIDIA" in platform


def has_matrix_units(platform: str, compute_capability: int) -> bool:
    """Say whether PTX's ``mma.sync`` takes half, bfloat16 and TF32 numbers, as it does from Ampere on."""
    return is_nvidia(platform) and compute_capability >= 8


def may_abort_when_compiling(platform: str) -> bool:
    """Say whether a build can end the process, as PoCL's does if it finds no linker."""
    return is_pocl(platform)


def compiles_at_launch(platform: str) -> bool:
    """Say whether machine code is made at a kernel's first launch, and kept in files, as PoCL does it."""
    return is_pocl(platform)


def caches_machine_code(platform: str) -> bool:
    """Say whether the driver has a sound cache of its own. NVIDIA's "binaries" still need compiling."""
    return is_nvidia(platform)


def needs_program_per_thread(platform: str) -> bool:
    """Say whether two queues that run one kernel at once can abort the process, as in PoCL 5."""
    return is_pocl(platform)


def mirrors_pinned_memory(platform: str) -> bool:
    """Say whether standard page-locked host memory takes as much device memory too, as on NVIDIA's."""
    return is_nvidia(platform)


def limit_cpu_threads(count: int) -> None:
    """Give the CPU's driver fewer threads than this process has cores. Call it before the drivers load."""
    global _cpu_threads
    _cpu_threads = max(1, count)


def cpu_threads() -> int:
    """Return how many threads the CPU's driver should have."""
    return _cpu_threads or cores()


def thread_variables() -> dict[str, str]:
    """Return the variables that limit PoCL, which starts a thread for each core of the machine.

    There are none if all cores may be used, or if the user has set one of them.
    """
    if cpu_threads() == os.cpu_count() or any(name in os.environ for name in _POCL_THREAD_SETTINGS):
        return {}
    return dict.fromkeys(_POCL_THREAD_SETTINGS, str(cpu_threads()))
