"""What clnet knows of an OpenCL device."""

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

from clnet.engine import quirks

if TYPE_CHECKING:
    import pyopencl as cl


@dataclass(frozen=True)
class Device:
    """An OpenCL device and its limits.

    Attributes
    ----------
    index, name
        What ``clnet list-devices`` calls it.
    kind
        "gpu", "cpu" or "accelerator".
    platform, driver
        The driver's name and its version.
    memory, max_buffer, local_memory
        The bytes of all its memory, of its largest buffer, and of what a work-group can share. Plan buffers
        by ``Engine.budget`` instead.
    compute_units, max_work_group, float64
        Its cores, its largest work-group, and whether it has doubles.
    """

    index: int
    name: str
    kind: str
    platform: str
    driver: str
    compute_units: int
    memory: int
    max_buffer: int
    local_memory: int
    max_work_group: int
    float64: bool
    handle: "cl.Device" = field(repr=False, compare=False)

    @property
    def is_nvidia(self) -> bool:
        """Whether NVIDIA's driver runs it, so that its kernels may hold inline PTX."""
        return quirks.is_nvidia(self.platform)

    @property
    def has_matrix_units(self) -> bool:
        """Whether it is NVIDIA's, of compute capability 8.0 or more, with ``mma.sync`` and ``cp.async``."""
        tells = "cl_nv_device_attribute_query" in self.handle.extensions
        return tells and quirks.has_matrix_units(self.platform, self.handle.compute_capability_major_nv)

    def facts(self) -> dict[str, Any]:
        """Return what ``list-devices --json`` and ``run.json`` say of the device."""
        return {item.name: getattr(self, item.name) for item in fields(self) if item.name != "handle"}


def describe(handle: "cl.Device") -> Device:
    """Ask the driver about one of pyopencl's devices. Its ``index`` is 0 until all are put in order."""
    from clnet.engine.binding import cl

    kinds = {cl.device_type.CPU: "cpu", cl.device_type.GPU: "gpu"}
    return Device(
        index=0,
        name=handle.name.strip(),
        kind=next((kind for bit, kind in kinds.items() if handle.type & bit), "accelerator"),
        platform=handle.platform.name.strip(),
        driver=handle.driver_version.strip(),
        compute_units=handle.max_compute_units,
        memory=handle.global_mem_size,
        max_buffer=handle.max_mem_alloc_size,
        local_memory=handle.local_mem_size,
        max_work_group=min(handle.max_work_group_size, handle.max_work_item_sizes[0]),
        float64="cl_khr_fp64" in handle.extensions,
        handle=handle,
    )
