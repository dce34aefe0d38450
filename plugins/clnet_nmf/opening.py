"""The options that say how runs start: whether they go together, and the start that they make."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from clnet import InputError, Matrix
from clnet_nmf import starts
from clnet_nmf.backend import Array, Model
from clnet_nmf.preparation import Prepared

Init = Literal["random", "nndsvd", "nndsvda"]
_FAINT = 1e-12


@dataclass(frozen=True)
class Opening:
    init: Init
    w0: Matrix | None
    h0: Matrix | None
    project: Matrix | None

    @property
    def is_random(self) -> bool:
        """Whether another restart would begin elsewhere."""
        return self.init == "random" and not self.project and not (self.w0 and self.h0)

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
            means = w.mean(axis=0)  # each factor gets an equal share of V, whatever its scale in W
            h = np.tile(
                v.mean / len(means) / np.where(means > _FAINT * means.max(), means, means.max()),
                (shape[1], 1),
            )
        drawn = partial(starts.uniform_start, seed, shape)
        if frobenius:
            drawn = partial(starts.half_normal_start, seed, shape, v.mean)
        return partial(starts.partly_given, drawn, w, h)
