"""What a back end does. Every answer is an exact integer, so all back ends give the same ones.

Ranks are doubled throughout, which makes the mean rank of a tie whole.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from clnet import Context
from clnet_connect.query import Query

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]

BINS, POWERS = 256, 4
SCALED_BITS = 40
HEAVIEST = 16  # the most that a gene weighs in a walk's terms, in means of its profile
LARGEST_TERM = 1 << 16
BLOCK_CELLS = 1 << 22
BATCH_CELLS, BATCH_SETS = 1 << 27, 1 << 12


class Walk(IntEnum):
    WEIGHTED_ES = 0
    PLAIN_ES = 1
    KS = 2
    XSUM = 3


class Moments(NamedTuple):
    """For each set its ``largest`` size, how many genes are ``at_top``, and ``sums`` by bin and power.

    The kernel ``size_moments`` describes the sums.
    """

    largest: Ints
    at_top: Ints
    sums: Ints


class Ranks(Protocol):
    """Signed ranks, or a walk's terms, with a row for each profile of a block."""

    def strengths(self, queries: Any) -> Ints:
        """The sum of weight times rank, by query and row. ``queries`` are from ``Backend.pack``."""

    def powers(self) -> Ints:
        """For each row a shift and the sums of four powers, as the kernel ``power_sums`` describes."""


class Walked(NamedTuple):
    """A block's ``pairs``, by list and profile: a numerator and a denominator, or for XSum a sum and its
    power of two.

    ``terms`` gives what the kernel ``walk_terms`` describes, none larger than its argument. They last until
    the next block is given.
    """

    pairs: Ints
    terms: Callable[[int], Ranks]


class Sums(Ranks, Protocol):
    """Signed ranks or terms, with a row of sums for each set of a batch."""

    def add(self, ranks: Any, set_of: NDArray[np.intp]) -> None: ...

    def read(self) -> NDArray[np.int32]: ...

    def moments(self) -> Moments: ...

    def hits(
        self, weights: Ints, limits: Ints, draws: int, key: int, advance: Callable[[float], None]
    ) -> Ints:
        """How many random queries with these weights reach each limit, by query and set.

        ``advance`` is told each share of the work as it is done.
        """


class Backend(Protocol):
    """``block`` is the most profiles that it takes at a time, and ``batch`` the most sets.

    A block is float32 or float64, with a row for each profile.
    """

    block: int
    batch: int

    def host_array(self, shape: tuple[int, int], dtype: type) -> NDArray[Any]: ...

    def pack(self, queries: Sequence[Query]) -> Any: ...

    def rank(self, block: NDArray[Any]) -> Ranks:
        """The ranks last until the next block is given."""

    def take_ranks(self, ranks: NDArray[np.int32]) -> Ranks: ...

    def new_sums(self, sets: int) -> Sums: ...

    def walker(
        self, lists: Sequence[NDArray[np.intp]], walk: Walk, extremes: int
    ) -> Callable[[NDArray[Any]], Walked]:
        """Return a function that walks down each profile of a block with each of these lists."""


def open_backend(context: Context, genes: int) -> Backend:
    if context.engine:
        from clnet_connect.opencl_backend import OpenCLBackend

        return OpenCLBackend(context.engine, genes)
    from clnet_connect.numpy_backend import NumpyBackend

    return NumpyBackend(genes)
