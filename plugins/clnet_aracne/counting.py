"""The two ways in which a device counts a pair's cells. They give the same integers.

Bit planes are faster for up to a few thousand samples. Beyond that their cost grows much faster than the
samples do, while that of counting sample by sample grows in step.
"""

from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_aracne.backend import Progress

if TYPE_CHECKING:
    from clnet import Buffer, Engine

MANY_SAMPLES = {"gpu": 3000, "cpu": 16_000}
_TILES: dict[str, dict[str, tuple[int, ...]]] = {
    "cpu": {
        "IN_BYTES": (1, 0),
        "ABREAST": (16, 8),
        "ROWS": (32, 16),
        "COLUMNS": (32, 64),
        "CARRY_SAVE": (0, 1),
    },
    "gpu": {"IN_BYTES": (0,), "ABREAST": (4, 2), "ROWS": (32, 16), "COLUMNS": (32, 64), "CARRY_SAVE": (0, 1)},
}
_PAIR_BYTES = 16  # of local memory, for a pair's sum and its share of the queue
_CACHED_REGULATORS = 128
_DEPTH, _DEEPER_FROM = 5, 1 << 15  # the table's levels, and the samples that are worth one more
_BATCH, _LOCAL_BYTES = 32, 16 << 10


class Counter(Protocol):
    """Holds blocks of genes, which are numbered as they are added, regulators first.

    ``gene_bytes`` are a block's buffers'.
    """

    gene_bytes: tuple[int, ...]

    def add(self, order: NDArray[np.uint32], of_regulators: bool) -> None: ...

    def rank(self, copies: NDArray[np.intp], estimator: ops.Estimator) -> None: ...

    def fill(self, rows: int, columns: int, mi: "Buffer", first_row: int, progress: Progress | None) -> None:
        """Write the MI of two blocks into the tile of the second."""


def kind_of(engine: "Engine") -> str:
    return "cpu" if engine.device.kind == "cpu" else "gpu"


def counter_for(engine: "Engine", samples: int) -> Counter:
    many = samples >= MANY_SAMPLES[kind_of(engine)]
    return (
        BySamples(engine, samples)
        if many and engine.device.local_memory >= _LOCAL_BYTES
        else ByPlanes(engine, samples)
    )


class ByPlanes:
    def __init__(self, engine: "Engine", samples: int) -> None:
        self.gene_bytes: tuple[int, ...] = 4 * samples, 4 * samples + 4
        self._engine = engine
        sizes = self._sizes = engine.choose("clnet_kernels", "apmi.cl", **_TILES[kind_of(engine)])
        while sizes["ROWS"] * sizes["COLUMNS"] * _PAIR_BYTES >= engine.device.local_memory:
            sizes["COLUMNS"] //= 2
        macros = ops.Estimator.macros(engine, samples) | sizes
        self._kernels = engine.build("clnet_kernels", "apmi.cl", **macros)
        self._blocks: list[tuple[ops.DevicePlanes, int]] = []
        self._regulators: list[int] = []
        self._estimator: ops.Estimator | None = None

    def add(self, order: NDArray[np.uint32], of_regulators: bool) -> None:
        self._blocks.append((ops.DevicePlanes(self._engine, order), len(order)))
        self._regulators += [len(order)] * of_regulators

    def rank(self, copies: NDArray[np.intp], estimator: ops.Estimator) -> None:
        if estimator is not self._estimator:
            self._estimator, self._tables = estimator, estimator.upload(self._engine)
            abreast, pieces = self._sizes["ABREAST"], 2 * -(-estimator.samples // 64)
            self._quarters = [
                self._engine.empty((-(-genes // abreast), pieces, 3, abreast), np.uint32)
                for genes in self._regulators
            ]
        self._planes = [
            (ranks.resample(copies, estimator.code_of_rank, estimator.levels), genes)
            for ranks, genes in self._blocks
        ]
        for planes, quarters in zip(self._planes, self._quarters, strict=False):
            arguments = *planes, estimator.samples, estimator.levels, quarters
            self._kernels["list_quarters"](quarters.shape[0], *arguments)

    def fill(self, rows: int, columns: int, mi: "Buffer", first_row: int, progress: Progress | None) -> None:
        x, y = self._planes[rows], self._planes[columns]
        tasks = -(-x[1] // self._sizes["ROWS"]) * -(-y[1] // self._sizes["COLUMNS"])
        arguments = *x, self._quarters[rows], *y, *self._tables, mi, first_row, rows == columns
        self._kernels["apmi"](tasks, *arguments, progress=progress)


class BySamples:
    def __init__(self, engine: "Engine", samples: int) -> None:
        self.gene_bytes: tuple[int, ...] = 4 * samples, 4 * samples, 4 * samples, samples + 8
        self._engine = engine
        self._kernels = engine.build(
            "clnet_kernels",
            "apmi_samples.cl",
            **ops.Estimator.macros(engine, samples),
            DEPTH=_DEPTH + (samples >= _DEEPER_FROM),
            BATCH=_BATCH,
        )
        self._draws = engine.empty((samples, 2), np.uint32)
        self._orders: list[tuple[Buffer, bool]] = []
        self._estimator: ops.Estimator | None = None

    def add(self, order: NDArray[np.uint32], of_regulators: bool) -> None:
        self._orders.append((self._engine.upload(order), of_regulators))

    def rank(self, copies: NDArray[np.intp], estimator: ops.Estimator) -> None:
        if estimator is not self._estimator:
            self._prepare_for(estimator)
        self._draws.write(np.stack([np.cumsum(copies) - copies, copies], axis=1))
        for (order, listed), ranked in zip(self._orders, self._ranked, strict=True):
            sizes = len(copies), estimator.samples
            self._kernels["rank_slots"](
                order.shape[0], order, self._draws, self._codes, *sizes, *ranked, listed
            )

    def _prepare_for(self, estimator: ops.Estimator) -> None:
        engine, drawn = self._engine, estimator.samples
        self._estimator, self._tables = estimator, estimator.upload(engine)
        self._codes = engine.upload(estimator.code_of_rank << np.uint32(32 - estimator.levels))
        self._strips = engine.upload(_strips(estimator))
        self._ranked = [
            (
                engine.empty((order.shape[0], drawn), np.uint32),
                engine.empty((order.shape[0], -(-drawn // 8) * 8), np.uint8),
                engine.empty((order.shape[0] * listed, drawn), np.uint32),
            )
            for order, listed in self._orders
        ]

    def fill(self, rows: int, columns: int, mi: "Buffer", first_row: int, progress: Progress | None) -> None:
        (_, x_tops, slot_at), (codes, y_tops, _) = self._ranked[rows], self._ranked[columns]
        regulators, targets = x_tops.shape[0], y_tops.shape[0]
        runs = -(-regulators // _CACHED_REGULATORS)
        run = -(-regulators // runs)
        self._kernels["apmi_samples"](
            runs * run * targets,
            *(x_tops, slot_at, regulators, y_tops, codes, targets, *self._tables, self._codes, self._strips),
            *(mi, first_row, rows == columns, run),
            progress=progress,
        )


def _strips(estimator: ops.Estimator) -> NDArray[Any]:
    """Each node's first rank and its width. Some estimators count ranks from the top."""
    widths = estimator.widths.astype(np.int64)
    ends = np.cumsum(widths) - estimator.samples * (np.frexp(np.arange(len(widths)))[1] - 1)
    rising = estimator.code_of_rank[0] < estimator.code_of_rank[-1]
    return np.stack([ends - widths if rising else estimator.samples - ends, widths], axis=1).astype(np.uint32)
