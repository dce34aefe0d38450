"""The two ways in which a device estimates MI, by counting the samples in cells. Both give the same integers.

Bit planes are faster for up to a few thousand samples. Beyond that their cost grows much faster than the
samples do, while that of counting sample by sample grows in step.

- On bit planes (apmi.cl), the cuts are the same for every pair. So a gene is one bit for each sample and
  depth, and a cell's counts are popcounts of ANDs. Nine counts settle the top two levels, for a vector of
  regulators at once, and a carry-save step halves their popcounts. Cells still open go on a queue in local
  memory, which the work-group shares.
- By samples (apmi_samples.cl), a work-group takes a pair, and one pass fills a table of 32 x 32 or 64 x 64
  counts in local memory. That pass waits on the banks of local memory. Counting 128 targets at once avoids
  that, but then waits as long on the cache.
"""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_aracne.backend import Progress

if TYPE_CHECKING:
    from clnet import Buffer, Engine

MANY_SAMPLES = {"gpu": 3000, "cpu": 16_000}  # from here on, sample by sample
# The choices that ``clnet tune`` tries for the macros of apmi.cl, the default first.
_CHOICES: dict[str, dict[str, tuple[int, ...]]] = {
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
# For apmi_samples.cl:
CACHED_REGULATORS = 128  # so many are paired with each target before the next ones are read
TABLE_DEPTH, DEEPER_FROM = 5, 1 << 15  # the table's levels, and the samples that are worth one more
BATCH, LOCAL_BYTES = 32, 16 << 10
LANES, _SHARE = 128, 9  # that rank a stretch of a gene's samples, and the samples of each


def kind_of(engine: "Engine") -> str:
    """Return "cpu", or "gpu" for any other device."""
    return "cpu" if engine.device.kind == "cpu" else "gpu"


def counter_for(engine: "Engine", samples: int) -> "ByPlanes | BySamples":
    """Return the faster counter for so many samples."""
    if samples >= MANY_SAMPLES[kind_of(engine)] and engine.device.local_memory >= LOCAL_BYTES:
        return BySamples(engine, samples)
    return ByPlanes(engine, samples)


class ByPlanes:
    """A counter that holds ranks as bit planes, and counts a cell's samples by popcount (apmi.cl).

    It estimates MI between blocks of genes, which are numbered as they are added, regulators first.
    """

    def __init__(self, engine: "Engine", samples: int) -> None:
        self.gene_bytes: tuple[int, ...] = 4 * samples, 4 * samples + 4  # for one gene, in each buffer
        self._engine = engine
        sizes = self._sizes = engine.choose("clnet_kernels", "apmi.cl", **_CHOICES[kind_of(engine)])
        while sizes["ROWS"] * sizes["COLUMNS"] * _PAIR_BYTES >= engine.device.local_memory:
            sizes["COLUMNS"] //= 2
        macros = ops.Estimator.macros(engine, samples) | sizes
        self._kernels = engine.build("clnet_kernels", "apmi.cl", **macros)
        self._blocks: list[ops.DevicePlanes] = []
        self._genes: list[int] = []  # in each block
        self._regulator_blocks = 0
        self._estimator: ops.Estimator | None = None

    def add(self, order: NDArray[np.uint32], of_regulators: bool) -> None:
        """Upload a block, as each gene's samples by rising value."""
        self._blocks.append(ops.DevicePlanes(self._engine, order))
        self._genes.append(len(order))
        if of_regulators:
            self._regulator_blocks += 1

    def rank(self, copies: NDArray[np.intp], estimator: ops.Estimator) -> None:
        """Rank every block within a resample that holds each sample this many times."""
        if estimator is not self._estimator:
            self._estimator, self._tables = estimator, estimator.upload(self._engine)
            abreast = self._sizes["ABREAST"]
            words = 2 * math.ceil(estimator.samples / 64)
            self._quarters = [
                self._engine.empty((math.ceil(genes / abreast), words, 3, abreast), np.uint32)
                for genes in self._genes[: self._regulator_blocks]
            ]
        self._planes = [
            each.resample(copies, estimator.code_of_rank, estimator.levels) for each in self._blocks
        ]
        for block, quarters in enumerate(self._quarters):
            arguments = self._planes[block], self._genes[block], estimator.samples, estimator.levels, quarters
            self._kernels["list_quarters"](quarters.shape[0], *arguments)

    def fill(self, rows: int, columns: int, mi: "Buffer", first_row: int, progress: Progress | None) -> None:
        """Write the MI of the blocks with these two numbers into ``mi``, from its ``first_row`` on."""
        regulators, targets = self._genes[rows], self._genes[columns]
        tasks = math.ceil(regulators / self._sizes["ROWS"]) * math.ceil(targets / self._sizes["COLUMNS"])
        of_regulators = self._planes[rows], regulators, self._quarters[rows]
        of_targets = self._planes[columns], targets
        mirror = rows == columns
        self._kernels["apmi"](
            tasks, *of_regulators, *of_targets, *self._tables, mi, first_row, mirror, progress=progress
        )


class _Ranked(NamedTuple):
    """A block of genes within a resample, whose drawn samples are its slots."""

    codes: "Buffer"  # of each slot's rank
    tops: "Buffer"  # the top bits of those
    slot_at: "Buffer"  # the slot at each rank; only regulators have it


class BySamples:
    """A counter that is used like ``ByPlanes``, but takes a pair's samples one by one (apmi_samples.cl)."""

    def __init__(self, engine: "Engine", samples: int) -> None:
        self.gene_bytes: tuple[int, ...] = 4 * samples, 4 * samples, 4 * samples, samples + 16
        self._engine = engine
        is_deeper = samples >= DEEPER_FROM and engine.device.local_memory >= 2 * LOCAL_BYTES
        depth = TABLE_DEPTH + 1 if is_deeper else TABLE_DEPTH
        macros = ops.Estimator.macros(engine, samples) | {"DEPTH": depth, "BATCH": BATCH}
        self._kernels = engine.build("clnet_kernels", "apmi_samples.cl", **macros, LANES=LANES, SHARE=_SHARE)
        self._stretches = math.ceil(samples / (LANES * _SHARE))
        self._draws = engine.empty((samples, 2), np.uint32)  # each sample's first slot, and its copies
        self._orders: list[tuple[Buffer, Buffer, bool]] = []  # each with the slots in its stretches
        self._estimator: ops.Estimator | None = None

    def add(self, order: NDArray[np.uint32], of_regulators: bool) -> None:
        slots = self._engine.empty((len(order), self._stretches), np.uint32)
        self._orders.append((self._engine.upload(order), slots, of_regulators))

    def rank(self, copies: NDArray[np.intp], estimator: ops.Estimator) -> None:
        if estimator is not self._estimator:
            self._prepare_for(estimator)
        self._draws.write(np.stack([np.cumsum(copies) - copies, copies], axis=1))
        for (order, slots, of_regulators), ranked in zip(self._orders, self._ranked, strict=True):
            stretches = slots.size, order, self._draws, len(copies), slots
            self._kernels["count_slots"].enqueue(*stretches)
            self._kernels["rank_slots"](*stretches, self._codes, estimator.samples, *ranked, of_regulators)

    def _prepare_for(self, estimator: ops.Estimator) -> None:
        engine, drawn = self._engine, estimator.samples
        self._estimator, self._tables = estimator, estimator.upload(engine)
        self._codes = engine.upload(estimator.code_of_rank << np.uint32(32 - estimator.levels))
        self._strips = engine.upload(_strips(estimator))
        self._ranked = [
            _Ranked(
                codes=engine.empty((order.shape[0], drawn), np.uint32),
                tops=engine.empty((order.shape[0], math.ceil(drawn / 16) * 16), np.uint8),
                slot_at=engine.empty((order.shape[0] if of_regulators else 0, drawn), np.uint32),
            )
            for order, _, of_regulators in self._orders
        ]

    def fill(self, rows: int, columns: int, mi: "Buffer", first_row: int, progress: Progress | None) -> None:
        x, y = self._ranked[rows], self._ranked[columns]
        regulators, targets = x.tops.shape[0], y.tops.shape[0]
        groups = math.ceil(regulators / CACHED_REGULATORS)
        group_size = math.ceil(regulators / groups)
        inputs = x.tops, x.slot_at, regulators, y.tops, y.codes, targets, *self._tables
        arguments = *inputs, self._codes, self._strips, mi, first_row, rows == columns, group_size
        self._kernels["apmi_samples"](groups * group_size * targets, *arguments, progress=progress)


def _strips(estimator: ops.Estimator) -> NDArray[np.uint32]:
    """Return the first rank and width of each node of the partition. Some estimators rank from the top."""
    widths = estimator.widths.astype(np.int64)
    levels = np.frexp(np.arange(len(widths)))[1] - 1
    ends = np.cumsum(widths) - estimator.samples * levels
    rising = estimator.code_of_rank[0] < estimator.code_of_rank[-1]
    return np.stack([ends - widths if rising else estimator.samples - ends, widths], axis=1).astype(np.uint32)
