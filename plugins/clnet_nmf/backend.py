"""What is fitted, and what a back end must offer to fit it. The ``*_backend`` modules implement this.

The matrix V, genes by samples, is fitted by WH. Inside the plugin H is held transposed, so that both factors
have a row for each *item* (gene or sample): W is genes by k, and H is samples by k. A *run* is one restart.
A *batch* is runs of one rank that advance together, and its factors have the runs on a first axis.

A back end cuts V along its longer axis. The *long* factor has that axis's items, and the *short* one the
other's. So a part of V holds all that is needed to update its own rows of the long factor (the *inner* half
of an iteration), while the short factor needs sums over all parts (the *outer* half).

An iteration updates H, and then W. ``kl`` raises their entries to at least FLOOR before each stop test.
``nsnmf`` fits W S H by the same divergence, where S = (1 - theta) I + theta / k, and then scales W's columns
to sum 1; it has no floor but the smallest normal number. The objective of a sparse V is a difference of large
sums, so float32 loses that of a nearly exact fit.
"""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from clnet_nmf.arrays import Array, Doubles, Indices, Mask, Values

Method = Literal["kl", "frobenius", "nsnmf"]
Precision = Literal["float32", "float64"]
FLOOR = 2.0**-52
DIGITS = {"float32": 9, "float64": 17}  # enough to read the same number back


@dataclass(frozen=True)
class Model:
    """What is fitted. ``theta`` is 0 unless the method is nsNMF. With ``fixed_w`` only H is updated."""

    method: Method = "kl"
    theta: float = 0.0
    fixed_w: bool = False

    @property
    def frobenius(self) -> bool:
        """Whether the objective is least squares, and not the Kullback-Leibler divergence."""
        return self.method == "frobenius"

    @property
    def degree(self) -> int:
        """The power of V's scale with which the objective grows."""
        return 2 if self.frobenius else 1

    def objective(self, divergence: Any, squares: Any) -> Any:
        """Return what is minimised, given the two rows of ``Batch.errors``."""
        return squares / 2 if self.frobenius else divergence

    def smoothed(self, factor: Array) -> Array:
        """Return the factor times nsNMF's smoothing matrix S."""
        if not self.theta:
            return factor
        return np.asarray((1 - self.theta) * factor + self.theta * factor.mean(axis=-1, keepdims=True))


class Sums(NamedTuple):
    """What the update of one factor needs of the other, which is smoothed first."""

    moments: Array  # its Gram matrix for least squares, or else its column sums
    products: Array  # items by k: with V for least squares, or else with V / WH


class Batch(Protocol):
    """Runs of one rank that advance together. An answer has an entry for each active run, in order."""

    def activate(self, runs: Indices) -> None:
        """From now on, work on these runs alone. At first all are active."""

    def hold_out(self, held: Mask) -> None:
        """From now on, fit each run by least squares as if V lacked the samples in its row of ``held``.

        Each update of H sets their rows to zero. ``errors`` and ``gradient`` still count them, and
        ``partition_changed`` must not be called.
        """

    def advance(self, iterations: int, floor: bool) -> None:
        """Update H and then W, so many times. With ``floor``, then raise their entries to at least FLOOR."""

    def partition_changed(self) -> Mask:
        """Tell whether H groups the samples otherwise than at the last call. They start as one group."""

    def gradient(self) -> Doubles:
        """Return the absolute projected gradient of least squares, summed over the last iteration."""

    def errors(self) -> Doubles:
        """Return two rows: the Kullback-Leibler divergence, and the sum of squared errors.

        For least squares the first may be anything. If a run's factors are not finite, nor is the second.
        """

    def factors(self) -> tuple[Array, Array]:
        """Return W and H of every run, active or not."""

    def w(self) -> Array:
        """Return W alone, which spares the copy of H."""


class PartBatch(Batch, Protocol):
    """A batch on one device's part of V, as ``split_backend`` drives it."""

    def replace(self, long: Array | None = None, short: Array | None = None) -> None:
        """Take new factors, for every run."""

    def sweep(self, inner: bool, outer: bool) -> Sums | None:
        """With ``inner``, update the long factor. With ``outer``, then return every run's outer sums."""


class Backend(Protocol):
    """V, held where the work is done."""

    def capacity(self, rank: int) -> int:
        """Return the most runs that one batch may have."""

    def batch(self, w: Array, h: Array) -> Batch:
        """Begin a batch from these starts."""


def axes_of(values: Values, along_genes: bool | None = None) -> tuple[bool, int, int]:
    """Return whether V is cut along its genes (by default, if there are more), that length, and the other."""
    genes, samples = values.shape
    if along_genes is None:
        along_genes = genes >= samples
    return (True, genes, samples) if along_genes else (False, samples, genes)


def errors_against_zeros(w: Array, h: Array, model: Model) -> Doubles:
    """Return one run's errors if V were all zero. A sparse V's stored entries only correct these."""
    w, h = w.astype(np.float64), model.smoothed(h.astype(np.float64))
    return np.array([w.sum(axis=0) @ h.sum(axis=0), np.vdot(w.T @ w, h.T @ h)])
