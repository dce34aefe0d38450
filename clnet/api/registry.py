"""Finding the installed plugins. Each loads under its own guard, so a broken one stops no other."""

import pkgutil
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from typing import Any

import pluggy

from clnet.api import hooks
from clnet.api.hooks import PLUGIN_API, Algorithm, Format
from clnet.util.errors import ClnetError, InputError
from clnet.util.locks import importing
from clnet.util.messages import plugin_output
from clnet.util.package import OWN_PACKAGE, VERSION

NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
NAME_RULE = "a letter and then letters, digits, - or _"
_API_LINE = re.compile(r"^CLNET_API\b[^=\n]*= *([1-9]\d*)\b", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Provided:
    """The package that an algorithm or a format comes from."""

    package: str
    version: str

    def load(self, reference: str) -> Callable[..., Any]:
        """Import a function of the package, which is named as ``module:function``."""
        try:
            with importing():
                function: Callable[..., Any] = pkgutil.resolve_name(reference)
        except (Exception, SystemExit) as error:
            raise ClnetError(
                f"clnet cannot load {reference} ({_reason(error)}). "
                f"Update or reinstall the package {self.package}."
            ) from error
        return function


@dataclass(frozen=True)
class Installed(Provided):
    """An algorithm, with its package."""

    algorithm: Algorithm


@dataclass(frozen=True)
class InstalledFormat(Provided):
    """An input format, with its package."""

    format: Format


@dataclass(frozen=True)
class Failure:
    """A plugin that is left out, or an algorithm that cannot have its name."""

    plugin: str
    package: str
    error: str
    remedy: str

    def __str__(self) -> str:
        return f"The plugin {self.plugin} of {self.package} has a problem ({self.error}). {self.remedy}"


class _TooNewError(Exception):
    """A plugin needs a later ``PLUGIN_API`` than this clnet has."""


@dataclass
class Registry:
    """All that the plugins provide. An algorithm whose name is contested is listed as ``package:name``."""

    algorithms: dict[str, Installed] = field(default_factory=dict)
    formats: list[InstalledFormat] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)

    def find(self, name: str) -> Installed:
        """Return the algorithm of this name, or raise an error that lists the choices."""
        if name in self.algorithms:
            return self.algorithms[name]
        for entry in self.algorithms.values():
            if name == _full_name(entry):
                return entry
        if rivals := [entry for entry in self.algorithms.values() if entry.algorithm.name == name]:
            raise InputError(
                f"The packages {' and '.join(entry.package for entry in rivals)} each have an algorithm "
                f"{name}. Run {' or '.join(map(_full_name, rivals))}, or uninstall all but one."
            )
        known = ", ".join(sorted(self.algorithms)) or "none; reinstall clnet"
        message = f"There is no algorithm {name!r}. Installed: {known}."
        raise InputError(" ".join([message, *map(str, self.failures)]))


@cache
def installed() -> Registry:
    """Load every installed plugin, once for the process."""
    registry = Registry()
    by_name: dict[str, list[tuple[str, Installed]]] = {}  # each algorithm with its plugin's name
    for entry in sorted(entry_points(group="clnet"), key=lambda each: (_package(each), each.name)):
        package = _package(entry)
        version = entry.dist.version if entry.dist else ""
        try:
            algorithms, formats = _call_hooks(entry)
        except (Exception, SystemExit) as error:
            reason, remedy = f"it failed to load: {_reason(error)}", f"Update or uninstall {package}."
            if isinstance(error, _TooNewError):
                reason, remedy = str(error), f"Upgrade clnet, or install an earlier {package}."
            registry.failures.append(Failure(entry.name, package, reason, remedy))
            continue
        registry.formats += [InstalledFormat(each, package=package, version=version) for each in formats]
        for algorithm in algorithms:
            rivals = by_name.setdefault(algorithm.name, [])
            if any(rival.package == package for _, rival in rivals):
                reason = f"that package has two algorithms {algorithm.name}"
                remedy = "Only the first can run. Report this to its authors."
                registry.failures.append(Failure(entry.name, package, reason, remedy))
            else:
                rivals.append((entry.name, Installed(algorithm, package=package, version=version)))
    for name, rivals in by_name.items():
        _list_under_name(name, rivals, registry)
    return registry


def _list_under_name(name: str, rivals: list[tuple[str, Installed]], registry: Registry) -> None:
    """Add the algorithms that have one name to the registry.

    clnet keeps its own names. Between strangers neither wins, since an install must not change a command.
    """
    for plugin, entry in rivals:
        if len(rivals) == 1 or entry.package == OWN_PACKAGE:
            registry.algorithms[name] = entry
            continue
        others = " and ".join(other.package for _, other in rivals if other is not entry)
        reason = f"the name {name} is taken by {others}"
        remedy = f"Run this one as {_full_name(entry)}, or uninstall one of the packages."
        registry.algorithms[_full_name(entry)] = entry
        registry.failures.append(Failure(plugin, entry.package, reason, remedy))


def _call_hooks(entry: EntryPoint) -> tuple[list[Algorithm], list[Format]]:
    manager = pluggy.PluginManager("clnet")
    manager.add_hookspecs(hooks)
    with importing(), plugin_output():
        try:
            plugin = entry.load()
        except Exception:
            _check_api(_api_in_source(entry))
            raise
        _check_api(getattr(plugin, "CLNET_API", 1))
        manager.register(plugin)
        manager.check_pending()
        algorithms = [algorithm for answer in manager.hook.clnet_algorithms() for algorithm in answer]
        formats = [each for answer in manager.hook.clnet_formats() for each in answer]
    if not algorithms and not formats:
        raise ValueError(
            "no function clnet_algorithms or clnet_formats, marked with clnet.hookimpl, returns anything"
        )
    for kind, offers in ((Algorithm, algorithms), (Format, formats)):
        for offer in offers:
            _check_offer(offer, kind)
    return algorithms, formats


def _api_in_source(entry: EntryPoint) -> int:
    """Read ``CLNET_API`` from a plugin's text. One for a later clnet may fail on a name that this lacks."""
    with suppress(Exception):
        spec: Any = find_spec(entry.module)
        if stated := _API_LINE.search(spec.loader.get_source(spec.name)):
            return int(stated[1])
    return 1


def _check_api(needed: Any) -> None:
    if type(needed) is not int or needed < 1:
        raise ValueError(f"CLNET_API is {needed!r}, and must be a whole number such as {PLUGIN_API}")
    if needed > PLUGIN_API:
        raise _TooNewError(f"it needs plugin API {needed}, and clnet {VERSION} has {PLUGIN_API}")


def _check_offer(offer: Any, kind: type[Algorithm | Format]) -> None:
    noun = kind.__name__
    if not isinstance(offer, kind):
        raise TypeError(f"clnet_{noun.lower()}s gave {offer!r}, which is not a clnet.{noun}")
    if not all(isinstance(text, str) for text in (offer.name, offer.summary, offer.function)):
        raise TypeError(f"the name, summary and function of a clnet.{noun} must be strings")
    for part in ("demo", "report", "tuning", "cases"):
        if not isinstance(getattr(offer, part, None), str | None):
            raise TypeError(f"the {part} of {offer.name} must be a string, as in 'module:function'")
    if not NAME.fullmatch(offer.name):
        raise ValueError(f"the name {offer.name!r} must be {NAME_RULE}")


def _full_name(entry: Installed) -> str:
    return f"{entry.package}:{entry.algorithm.name}"


def _package(entry: EntryPoint) -> str:
    return (entry.dist and entry.dist.name) or entry.value


def _reason(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
