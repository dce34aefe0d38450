"""Vectors of whole numbers that have one length, so that their products are exact.

No partial sum of a product of two such vectors passes 2^24. So even float32 holds each exactly, and a matrix
product gives the same bits on a GPU and with any BLAS, on any number of threads and in blocks of any size.
"""

import numpy as np
from numpy.typing import NDArray

LENGTH = 3800
MAX_SIZE = 300_000  # rounding adds at most half the root of this to a length, which then stays below 2^12
ONE = LENGTH**2  # the product of a vector with itself


def whole_vectors(rows: NDArray[np.float64]) -> NDArray[np.int16]:
    """Scale each row to ``LENGTH``, and round it. A row of zeros stays so."""
    lengths = lengths_of(rows)
    return np.asarray(np.rint(rows * (LENGTH / np.where(lengths > 0, lengths, 1))[:, None]), np.int16)


def lengths_of(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each row's Euclidean length."""
    return np.asarray(np.sqrt(np.square(rows).sum(axis=1)))


def standardised(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return rows that are not constant with a mean of 0 and a length of 1."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    centred /= np.abs(centred).max(axis=1, keepdims=True)  # so that no square overflows or vanishes
    return np.asarray(centred / lengths_of(centred)[:, None])


def kurtosis_of(vectors: NDArray[np.int16]) -> NDArray[np.float64]:
    """Return each vector's kurtosis, which is 3 for normal values, and about n / k for k outliers among n."""
    return np.asarray(np.square(np.square(vectors, dtype=np.float64)).sum(axis=1) * vectors.shape[1] / ONE**2)


def codes_of(ranks: NDArray[np.int32]) -> NDArray[np.uint8]:
    """Return ``centred_ranks`` in 8 bits, which is how the trees see a regulator. Ties stay ties.

    A threshold at the highest code splits nothing. So a regulator with more ties there than at its lowest
    value is turned upside down.
    """
    samples = ranks.shape[1]
    ranks = ranks * np.where(ranks.max(axis=1) < -ranks.min(axis=1), -1, 1)[:, None]
    return np.asarray((ranks + samples - 1) * 128 // samples, np.uint8)
