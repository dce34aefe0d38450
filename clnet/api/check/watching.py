"""An engine that tells what it compiles and launches, so that a crash can be placed and kernels counted."""

from collections.abc import Callable
from typing import Any

from clnet.engine.core import Engine
from clnet.engine.devices import Device
from clnet.engine.launcher import Kernel

Tell = Callable[[str, Any], None]


class LaunchLog(list[tuple[Kernel, Any]]):
    """Takes an engine's launches, and tells when the kernel changes. It keeps only the latest of those."""

    def __init__(self, tell: Tell) -> None:
        super().__init__()
        self._tell = tell

    def append(self, launch: tuple[Kernel, Any]) -> None:
        kernel, _ = launch
        if not self or self[0][0] is not kernel:
            self._tell("kernel", [kernel.size_setting.program.package, kernel.name])
            self[:] = [launch]


class WatchedEngine(Engine):
    """A device as a run opens it, tuning included. New buffers hold junk, so an unwritten cell shows."""

    def __init__(self, device: Device, megabytes: float | None, tell: Tell) -> None:
        super().__init__(device, megabytes)
        self._tell = tell
        self._seen: set[tuple[object, ...]] = set()
        self.memory.spoil = True
        self.memory.launches = LaunchLog(tell)

    @property
    def has_launched(self) -> bool:
        return bool(self.memory.launches)

    def build(self, package: str, /, *files: str, **macros: int) -> dict[str, Kernel]:
        if (program := (package, *files, *macros.items())) not in self._seen:
            self._seen.add(program)
            self._tell("step", f"compiling {', '.join(files)}")
        return super().build(package, *files, **macros)
