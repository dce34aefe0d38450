"""Ranking samples only against those of their own batch, and of like depth. The twin of ``strata.cl``.

A gene is moved only until two such genes correlate by about four standard errors, which is too little for an
edge.
"""

import math

import numpy as np
from numpy.typing import NDArray

Whole = NDArray[np.int64]

QUANTILE_BITS, FRACTION_BITS = 30, 24
WHOLE_SHARE = 1 << 16
_STEP_BITS, _GAP_BITS = 38, 20
_LEAST_IN_A_STRATUM = 8
# Two genes that follow depth as closely as is allowed correlate by this many standard errors. An MI
# threshold at p = 1e-5 asks for about twice that.
_ALLOWED_ERRORS = 4.0


class Strata:
    """Samples in ``batches``, each of which is cut by ``depths`` into strata of about sqrt(all samples).

    A gene whose quantiles in the batches follow depth is moved towards its quantiles in the strata, until
    what is left cannot make two genes look dependent. To move every gene all the way would also remove the
    biology that goes with depth, such as the type of a large cell. That is done if ``wholly``, as for values
    whose few highest all come from shallow cells. Without depths, a batch is one stratum.

    ``of_sample`` numbers each sample's stratum, and ``steps`` has 2^38 over the sizes of its batch and its
    stratum. ``is_partial`` says that a gene may be moved part of the way.
    """

    def __init__(
        self, batches: NDArray[np.intp], depths: NDArray[np.float64] | None, wholly: bool = False
    ) -> None:
        sizes = np.bincount(batches)
        self._batches = self.of_sample = batches
        if depths is not None:
            per_batch = np.maximum(sizes // max(math.isqrt(len(batches)), _LEAST_IN_A_STRATUM), 1)
            first = (np.cumsum(per_batch) - per_batch).repeat(sizes)
            in_batch = (_places(sizes) + 0.5) * (1 / sizes).repeat(sizes)
            within = (in_batch * per_batch.repeat(sizes)).astype(np.intp)
            self.of_sample = np.empty(len(batches), np.intp)
            self.of_sample[np.lexsort((depths, batches))] = first + within
        stratum_sizes = np.bincount(self.of_sample)
        self.steps = (1 << _STEP_BITS) // np.stack([sizes[batches], stratum_sizes[self.of_sample]], axis=1)
        self._cuts = len(stratum_sizes) - len(sizes)
        self.is_partial = self._cuts > 0 and not wholly

    def quantiles(self, order: NDArray[np.integer], fractions: Whole) -> NDArray[np.int32]:
        """Turn each gene's samples, listed from lowest to highest, into their quantiles, in units of 2^-30.

        ``fractions`` are random numbers of 24 bits, which spread the quantiles so that those of different
        batches hardly ever tie.
        """
        batch_steps, stratum_steps = self.steps.T.copy()
        in_stratum = _places_in(self.of_sample, order)
        quantiles = _quantiles(in_stratum, fractions, stratum_steps)
        if self.is_partial:
            in_batch, middle = _places_in(self._batches, order), 1 << FRACTION_BITS - 1
            gaps = _quantiles(in_stratum, middle, stratum_steps) - _quantiles(in_batch, middle, batch_steps)
            gaps >>= QUANTILE_BITS - _GAP_BITS
            shares = self.shares_to_move(np.einsum("ij,ij->i", gaps, gaps))[:, None]
            unmoved = _quantiles(in_batch, fractions, batch_steps)
            quantiles = unmoved + (quantiles - unmoved) * shares // WHOLE_SHARE
        return quantiles.astype(np.int32)

    def within_strata(
        self, order: NDArray[np.integer], fractions: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Return the samples' quantiles in their strata alone, from 0 to 1, as are the ``fractions``."""
        sizes = np.bincount(self.of_sample)[self.of_sample]
        return np.asarray((_places_in(self.of_sample, order) + fractions) / sizes)

    def shares_to_move(self, squared_gaps: Whole) -> NDArray[np.int32]:
        """Return how far to move each gene, out of ``WHOLE_SHARE``.

        The gaps between its quantiles in strata and in batches, whose squares are summed, are about as large
        as its correlation with depth, whatever shape that dependence has.
        """
        samples = len(self.of_sample)
        squared_distance = (12 * squared_gaps.astype(np.float64) / 4**_GAP_BITS - 2 * self._cuts) / samples
        allowed = _ALLOWED_ERRORS / math.sqrt(samples)
        shares = 1 - np.sqrt(allowed / np.maximum(squared_distance, allowed))
        return np.asarray(shares * WHOLE_SHARE, np.int32)


def _places_in(groups: NDArray[np.intp], order: NDArray[np.integer]) -> Whole:
    """Return each sample's place within its group, in each row's order."""
    sizes = np.bincount(groups)
    if len(sizes) > 1:
        narrow = groups.astype(np.min_scalar_type(len(sizes) - 1))  # which NumPy sorts in linear time
        order = np.take_along_axis(order, np.argsort(narrow[order], axis=1, kind="stable"), axis=1)
    places = np.empty(order.shape, np.int64)
    np.put_along_axis(places, order, _places(sizes), axis=1)
    return places


def _places(sizes: NDArray[np.intp]) -> Whole:
    """For groups of these sizes, end to end, give each member's place in its group."""
    return np.asarray(np.arange(sizes.sum()) - (np.cumsum(sizes) - sizes).repeat(sizes))


def _quantiles(places: Whole, fractions: Whole | int, steps: Whole) -> Whole:
    return np.asarray(
        (places << FRACTION_BITS | fractions) * steps >> FRACTION_BITS + _STEP_BITS - QUANTILE_BITS
    )
