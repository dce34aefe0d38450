"""The options that say how runs start: whether they go together, and the start that they make."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from clnet import Context, InputError, Matrix
from clnet_nmf import starts
from clnet_nmf.backend import Array, Model
from clnet_nmf.preparation import Prepared

Init = Literal["random", "nndsvd", "nndsvda"]
_FAR_ABOVE = 10


@dataclass(frozen=True)
class Opening:
    init: Init
    w0: Matrix | None
    h0: Matrix | None
    project: Matrix | None

    def check(self, survey: bool, runs: int) -> None:
        flags = ["--project"] if self.project else []
        if self.w0 or self.h0:
            flags.append("--w0" if self.w0 else "--h0")
        if self.init != "random":
            flags.append(f"--init {self.init}")
        half_random = (self.w0 is None) != (self.h0 is None)
        if len(flags) > 1:
            raise InputError(f"{' and '.join(flags)} each say how a run starts. Give one of them.")
        if flags and survey:
            raise InputError(f"A survey needs random starts. Leave out {flags[0]}, or give one rank with -k.")
        if flags and runs > 1 and not half_random:
            raise InputError(f"With {flags[0]} every run would be the same. Leave it out, or --runs.")
        if survey and runs < 2:
            raise InputError("A survey compares restarts, so --runs must be at least 2. 30 or more is usual.")

    def ranks(self, asked: list[int], w: Array | None, h: Array | None) -> list[int]:
        """Given factors have a rank of their own."""
        for matrix, factor in ((self.w0 or self.project, w), (self.h0, h)):
            if matrix and factor is not None:
                rank = factor.shape[1]
                if rank < 2 or asked not in ([], [rank]):
                    raise InputError(
                        f"{matrix.source}: the number of its factors is {rank}, and the rank is "
                        f"{asked[0] if asked else 'at least 2'}. Make the factors and -k agree."
                    )
                asked = [rank]
        return asked or [2]

    def start(self, v: Prepared, model: Model, w: Array | None, h: Array | None, seed: int) -> starts.Start:
        """``w`` and ``h`` are the given factors."""
        shape, frobenius = v.values.shape, model.method == "frobenius"
        if self.init != "random":  # a multiplicative update cannot leave zero
            filling = 0 if frobenius and self.init == "nndsvd" else v.mean
            return lambda rank, run: starts.nndsvd(v.values, rank, filling)
        if self.project and w is not None:  # the problem is convex, so an even start will do
            h = np.full((shape[1], w.shape[1]), v.mean / w.sum(axis=1).mean())
        drawn = (
            starts.half_normal_start(seed, shape, v.mean) if frobenius else starts.uniform_start(seed, shape)
        )

        def start(rank: int, run: int) -> tuple[Array, Array]:
            drawn_w, drawn_h = drawn(rank, run)
            return drawn_w if w is None else w, drawn_h if h is None else h

        return start


def for_tolerance(start: starts.Start, mean: float, model: Model, context: Context) -> starts.Start:
    """A tolerance is a share of the error at the start, so a start far above the data would end a run early.

    Multiplicative updates forget the scale of H at once, so there it is set to give WH the data's ``mean``.
    """

    def scaled(rank: int, run: int) -> tuple[Array, Array]:
        w, h = start(rank, run)
        ratio = float(
            w.mean(axis=0, dtype=np.float64) @ model.smoothed(h.mean(axis=0, dtype=np.float64)) / mean
        )
        if model.method != "frobenius":
            return w, h / (ratio or 1)
        if ratio > _FAR_ABOVE and run == 1:
            context.warn(
                f"The start's product is {ratio:.3g} times as large as the data, so the tolerance may end "
                "the run too early. Use --stop labels, or another start."
            )
        return w, h

    return scaled
