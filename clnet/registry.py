"""Finding the installed algorithms. Each plugin loads under its own guard, so a broken one stops no other."""

import pkgutil
import re
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import pluggy

from clnet import hookspecs
from clnet.errors import ClnetError, InputError
from clnet.hookspecs import Algorithm

OWN_PACKAGE = "clnet"
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")


@dataclass(frozen=True)
class Installed:
    """An algorithm and the package that provides it."""

    algorithm: Algorithm
    package: str
    version: str

    def load(self, reference: str) -> Callable[..., Any]:
        """Import one of the algorithm's functions."""
        try:
            function: Callable[..., Any] = pkgutil.resolve_name(reference)
        except (Exception, SystemExit) as error:
            raise ClnetError(
                f"The algorithm {self.algorithm.name} cannot load {reference} ({_reason(error)}). "
                f"Update or reinstall the package {self.package}."
            ) from error
        return function


@dataclass(frozen=True)
class Failure:
    """A plugin that is left out, in whole or in part."""

    plugin: str
    package: str
    error: str

    def __str__(self) -> str:
        return f"The plugin {self.plugin} failed to load ({self.error}). Update or uninstall {self.package}."


@dataclass
class Registry:
    algorithms: dict[str, Installed] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)

    def find(self, name: str) -> Installed:
        if name not in self.algorithms:
            known = ", ".join(sorted(self.algorithms)) or "none; reinstall clnet"
            message = f"There is no algorithm {name!r}. Installed: {known}."
            raise InputError(" ".join([message, *map(str, self.failures)]))
        return self.algorithms[name]

    def add(self, entry: EntryPoint) -> None:
        package = _package(entry)
        try:
            algorithms = _ask(entry)
        except (Exception, SystemExit) as error:
            self.failures.append(Failure(entry.name, package, _reason(error)))
            return
        for algorithm in algorithms:
            if holder := self.algorithms.get(algorithm.name):
                reason = f"the name {algorithm.name} is taken by {holder.package}"
                self.failures.append(Failure(entry.name, package, reason))
            else:
                version = entry.dist.version if entry.dist else ""
                self.algorithms[algorithm.name] = Installed(algorithm, package, version)


@cache
def installed() -> Registry:
    """Every plugin's algorithms. clnet's own come first, so that no other package can take their names."""
    registry = Registry()
    entries = entry_points(group="clnet")
    for entry in sorted(entries, key=lambda e: (_package(e) != OWN_PACKAGE, _package(e), e.name)):
        registry.add(entry)
    return registry


def _ask(entry: EntryPoint) -> list[Algorithm]:
    manager = pluggy.PluginManager("clnet")
    manager.add_hookspecs(hookspecs)
    with redirect_stdout(sys.stderr):  # a plugin that prints must not spoil --json
        manager.register(entry.load())
        manager.check_pending()
        algorithms = [algorithm for answer in manager.hook.clnet_algorithms() for algorithm in answer]
    if not algorithms:
        raise ValueError("no function clnet_algorithms, marked with clnet.hookimpl, returns an algorithm")
    for algorithm in algorithms:
        if not isinstance(algorithm, Algorithm):
            raise TypeError(f"clnet_algorithms gave {algorithm!r}, which is not a clnet.Algorithm")
        if not all(isinstance(text, str) for text in (algorithm.name, algorithm.summary, algorithm.function)):
            raise TypeError("an algorithm's name, summary and function must be strings")
        if not _NAME.fullmatch(algorithm.name):
            raise ValueError(f"the name {algorithm.name!r} must be a letter and then letters, digits, - or _")
    return algorithms


def _package(entry: EntryPoint) -> str:
    return (entry.dist and entry.dist.name) or entry.value


def _reason(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
