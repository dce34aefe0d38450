"""What the solver asks of a back end. ``opencl_backend`` and ``numpy_backend`` implement it.

Inside the plugin H is held transposed, so that both factors have a row for each item and a column for each
factor: W is genes by k, and H is samples by k. A batch's factors have its runs on a first axis.
"""

import copy
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Method = Literal["kl", "frobenius", "nsnmf"]
Precision = Literal["float32", "float64"]
Array: TypeAlias = NDArray[np.floating[Any]]
Vector: TypeAlias = NDArray[np.float64]
Values: TypeAlias = Any
"""V, genes by samples, in the precision of the work: an array, or a compressed SciPy sparse array."""

FLOOR = 2.0**-52
DIGITS = {"float32": 9, "float64": 17}  # enough to read the same number back


@dataclass(frozen=True)
class Model:
    """What is fitted. ``theta`` is 0 unless the method is nsNMF. With ``fixed_w`` only H moves."""

    method: Method = "kl"
    theta: float = 0.0
    fixed_w: bool = False

    def objective(self, divergence: Any, squares: Any) -> Any:
        return squares / 2 if self.method == "frobenius" else divergence

    def smoothed(self, factor: Array) -> Array:
        """The factor times nsNMF's S."""
        if not self.theta:
            return factor
        mixed: Array = (1 - self.theta) * factor + self.theta * factor.mean(axis=-1, keepdims=True)
        return mixed


class Sums(NamedTuple):
    """What an update needs of the other factor, smoothed: its Gram matrix for least squares or else its
    column sums, and its products with V or with V / WH, as items by k.
    """

    moments: Array
    gains: Array


class Batch(Protocol):
    """Runs of one rank that advance together. Answers have an entry for each active run, in order."""

    def activate(self, runs: NDArray[np.intp]) -> None:
        """From now on, work on these runs alone. At first all are active."""

    def advance(self, iterations: int, floor: bool) -> None:
        """Update H and then W, so many times. With ``floor``, then raise what moves to at least FLOOR."""

    def partition_changed(self) -> NDArray[np.bool_]:
        """Whether H groups the samples otherwise than when last asked; before that they are one group."""

    def slope(self) -> NDArray[np.float64]:
        """For least squares, the absolute projected gradient, summed over the last iteration."""

    def errors(self) -> NDArray[np.float64]:
        """Two rows: the Kullback-Leibler divergence, and the sum of squared errors."""

    def factors(self) -> tuple[Array, Array]:
        """W and H, of every run."""


class PartBatch(Batch, Protocol):
    """A batch on one slab of a split V. The slab was cut from the axis of the *long* factor."""

    def replace(self, long: Array | None = None, short: Array | None = None) -> None:
        """Take new factors, for every run."""

    def sweep(self, moving: bool, summing: bool) -> Sums | None:
        """Update the long factor, and then find the sums for the short one, with a row for every run."""


class Backend(Protocol):
    """V, held where the work is done."""

    def capacity(self, rank: int) -> int:
        """The most runs that one batch may have."""

    def batch(self, w: Array, h: Array) -> Batch: ...


def axes_of(values: Values, along_genes: bool | None) -> tuple[bool, int, int]:
    """Whether V is cut along its genes (by default, if there are more), that length, and the other."""
    along_genes = values.shape[0] >= values.shape[1] if along_genes is None else along_genes
    return along_genes, values.shape[not along_genes], values.shape[along_genes]


def is_dense(values: Values) -> bool:
    return isinstance(values, np.ndarray)


def with_data(sparse: Values, data: Array) -> Values:
    """Other entries in the same places. The two arrays share their indices."""
    other = copy.copy(sparse)
    other.data = data
    return other


def errors_against_zeros(w: Array, h: Array, model: Model) -> NDArray[np.float64]:
    """One run's errors if V were all zero. Sparse V's stored entries only correct these."""
    w, h = w.astype(np.float64), model.smoothed(h.astype(np.float64))
    return np.array([w.sum(axis=0) @ h.sum(axis=0), np.vdot(w.T @ w, h.T @ h)])
