"""Running one of clnet's modules in a child process, where a library may crash without taking clnet along."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_errand = ContextVar[Callable[[], object] | None]("errand", default=None)


@contextmanager
def while_waiting(errand: Callable[[], object] | None) -> Iterator[None]:
    """Work for this thread to do while a child that is started in here runs."""
    earlier = _errand.set(errand)
    try:
        yield
    finally:
        _errand.reset(earlier)


def start_module(module: str, *arguments: str, environment: Mapping[str, str], **streams: Any) -> Any:
    """The child finds the packages that this process does."""
    search_path = os.pathsep.join(entry for entry in sys.path if entry)
    command = [sys.executable, "-P", "-m", module, *arguments]
    return subprocess.Popen(command, env={**environment, "PYTHONPATH": search_path}, **streams)


def run_module(
    module: str, *arguments: str, environment: Mapping[str, str] = os.environ, timeout: float | None = None
) -> "subprocess.CompletedProcess[str]":
    with start_module(
        module,
        *arguments,
        environment=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    ) as child:
        try:
            if errand := _errand.get():
                with while_waiting(None):
                    errand()
            output, messages = child.communicate(timeout=timeout)
        except BaseException:
            child.kill()
            raise
    return subprocess.CompletedProcess(child.args, child.returncode, output, messages)
