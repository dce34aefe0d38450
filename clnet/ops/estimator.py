"""Mutual information by adaptive partitioning. The three estimators are tables that the same code reads.

A side of a cell is a node of a binary heap: 1 is the whole range, and 2i and 2i + 1 are the halves of i.
"""

import math
from typing import TYPE_CHECKING, Any, Final, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from clnet.ops import numpy_mi
from clnet.ops.numpy_mi import MI_BITS, SUM_BITS, Tables, Words
from clnet.ops.planes import DevicePlanes

if TYPE_CHECKING:
    from clnet.engine.core import Engine
    from clnet.engine.memory import Buffer

_MIN_COUNT = {"aracne-ap": 3, "aracne3": 4, "gpu-aracne": 8}
_MAX_LEVELS = 20
_FEW_SAMPLES = 2600  # up to here the chi-square test fits 32 bits


class Estimator:
    """An estimator of MI for one number of samples. MI is a whole number of ``UNIT`` nats.

    It works on the planes that ``bit_planes`` or ``DevicePlanes`` make with its ``code_of_rank`` and
    ``levels``. ``widths`` holds how many samples each node of the partition has.

    A kernel of your own gets it by including ``mi.cl``. There ``ESTIMATOR``, among the kernel's parameters,
    takes what ``upload`` gives and brings ``levels``. ``THE_ESTIMATOR`` then makes the ``Estimator`` that
    ``pair_mi`` takes. ``GENE_START`` and ``ENTRY_STEP`` find a gene's planes, which are of the type ``word``
    and whose layout depends on the device. ``examples/clnet_examples/pairs.cl`` is such a kernel.

    Parameters
    ----------
    samples
        How many there are in the data, or in a resample of it. The most is ``MAX_SAMPLES``.
    name
        The program whose rules of partitioning to follow: "aracne-ap", "aracne3" or "gpu-aracne". ``Name`` is
        those as a ``Literal``.
    """

    Name: TypeAlias = Literal["aracne-ap", "aracne3", "gpu-aracne"]
    UNIT: Final = 2.0**-MI_BITS
    MAX_SAMPLES: Final = 2_000_000  # these need no more than _MAX_LEVELS halvings

    def __init__(self, samples: int, name: Name = "aracne-ap") -> None:
        if not 1 <= samples <= self.MAX_SAMPLES:
            raise ValueError(f"an estimator takes from 1 to {self.MAX_SAMPLES:,} samples, not {samples:,}")
        # A cell is cut only if one of its children holds three samples, so halving ends at sides of two.
        levels = 2
        while np.bincount(codes := _codes(name, samples, levels)).max() > 2:
            levels += 1
        counts = [np.bincount(codes >> (levels - d), minlength=1 << d) for d in range(levels + 1)]
        widths = np.concatenate([[0], *counts])
        ratios = np.ones(len(widths))  # of each node's parent's width to its own
        if name == "aracne3":
            ratios[2:] = 2
        else:
            np.divide(widths.repeat(2)[2 : len(widths)], widths[2:], out=ratios[2:], where=widths[2:] > 0)

        def logs(values: NDArray[Any]) -> NDArray[np.float64]:
            """Take logarithms by ``math``, since the last bits of NumPy's depend on the processor."""
            distinct, places = np.unique(values, return_inverse=True)
            return np.fromiter(map(math.log, distinct.tolist()), np.float64)[places]

        def fixed_point(values: NDArray[np.float64]) -> NDArray[np.int64]:
            return np.asarray(np.rint(values * 2.0**SUM_BITS / samples), np.int64)

        self.samples, self.levels = samples, levels
        self.code_of_rank = codes.astype(np.uint32)
        self.widths = widths.astype(np.uint32)
        sizes = np.arange(samples + 1)
        self._tables = Tables(
            entropy=fixed_point(sizes * logs(np.maximum(sizes, 1))),
            narrowing=fixed_point(logs(ratios)),
            margins=self.widths[4:8],
            min_count=_MIN_COUNT[name],
            cut_on_equal=name == "gpu-aracne",
            samples=samples,
        )

    def of_all(self, x: Words, y: Words, *, skip_diagonal: bool = False) -> NDArray[np.int32]:
        """Return the MI of each gene of one set with each of another, in NumPy.

        Parameters
        ----------
        x, y
            The two sets' ``bit_planes``.
        skip_diagonal
            Leave the diagonal's values meaningless. A gene with itself takes the longest of all pairs.
        """
        return numpy_mi.of_all(x, y, self._tables, skip_diagonal)

    def of_pairs(self, planes: Words, first: NDArray[np.intp], second: NDArray[np.intp]) -> NDArray[np.int32]:
        """Return the MI of listed pairs of genes, in NumPy.

        Parameters
        ----------
        planes, first, second
            The genes' ``bit_planes``, and the positions there of each pair's two genes.
        """
        return numpy_mi.of_pairs(planes, first, second, self._tables)

    def upload(self, engine: "Engine") -> "list[Buffer | int]":
        """Return the arguments that ``ESTIMATOR`` stands for, in a kernel that includes ``mi.cl``.

        Parameters
        ----------
        engine
            The device to copy the tables to.
        """
        tables = [engine.upload(each) if isinstance(each, np.ndarray) else int(each) for each in self._tables]
        return [*tables, self.levels]

    @staticmethod
    def macros(engine: "Engine", samples: int) -> dict[str, int]:
        """Return the macros that a kernel that includes ``mi.cl`` must be built with.

        Parameters
        ----------
        engine, samples
            Its device, and the most samples that it will be given.
        """
        own = {"FEW_SAMPLES": samples <= _FEW_SAMPLES, "MAX_LEVELS": _MAX_LEVELS}
        return {**DevicePlanes.macros(engine), **own, "SUM_SHIFT": SUM_BITS - MI_BITS}


def _codes(name: Estimator.Name, samples: int, levels: int) -> NDArray[np.int64]:
    """Return the path from the root to each rank, lowest rank first."""
    ranks = np.arange(1, samples + 1, dtype=np.int64)
    if name == "aracne3":  # halves the unit interval, where rank r lies at r / (n + 1)
        return (ranks << levels) // (samples + 1)
    from_top = samples + 1 - ranks  # the others halve (0, n], where the largest value lies at 1
    round_up = 1 if name == "gpu-aracne" else 0
    low, high, codes = np.zeros_like(ranks), np.full_like(ranks, samples), np.zeros_like(ranks)
    for _ in range(levels):
        middle = (low + high + round_up) // 2
        upper = from_top > middle
        low, high, codes = np.where(upper, middle, low), np.where(upper, high, middle), 2 * codes + upper
    return codes
