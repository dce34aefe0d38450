"""A loop that goes through a crew, and so gets several devices, MPI and ``--resume``."""

from functools import partial

import numpy as np

from clnet import Context, Matrix, Piece, ops


class Shuffler:
    def __init__(self, values, context: Context):  # context.engine is this worker's device
        self.values, self.seed = values, context.seed

    def count(self, piece: Piece):
        real = self.values @ self.values[0]
        beaten = np.zeros(len(real), np.int64)
        for number in range(piece.items.start, piece.items.stop):
            (keys,) = ops.random_keys(self.seed, [f"shuffle:{number}"], self.values.shape[1])
            beaten += self.values @ self.values[0, np.argsort(keys)] >= real
            piece.advance(1)
        return (beaten,)


def shuffles(data: Matrix, context: Context, *, count: int = 1000):
    """Test each gene for rising with the first."""
    crew = context.crew(partial(Shuffler, data.values))
    with context.track("Shuffling", count) as advance:
        beaten = sum(own for _, (own,) in crew.share("shuffles", Shuffler.count, count, advance))
    return {"tests": {"gene": np.array(data.genes), "pvalue": (beaten + 1) / (count + 1)}}
