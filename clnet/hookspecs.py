"""What a plugin tells clnet. A plugin is a module named in the entry point group ``clnet``."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from clnet.matrix import Matrix
    from clnet.result import Result

hookspec = pluggy.HookspecMarker("clnet")
hookimpl = pluggy.HookimplMarker("clnet")


@dataclass(frozen=True, kw_only=True)
class Algorithm:
    """An algorithm's entry in the list. Its code is named as ``module:function`` and imported only to run.

    ``function`` is ``f(data: Matrix, context: Context, *, options...) -> Mapping[str, Table | Grid]``.
    ``demo`` takes a seed and returns a ``Demo``.
    """

    name: str
    summary: str
    function: str
    demo: str | None = None


@dataclass(frozen=True, kw_only=True)
class Demo:
    """A simulated job with a known answer.

    ``judge`` says in a sentence how much of the answer a result holds. ``files`` are texts by file name,
    which are saved beside the result and the matrix.
    """

    data: "Matrix"
    judge: "Callable[[Result], str]"
    options: Mapping[str, object] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)


@hookspec
def clnet_algorithms() -> Iterable[Algorithm]:  # type: ignore[empty-body]
    """The algorithms that this plugin provides. Import nothing heavy: every command calls this."""
