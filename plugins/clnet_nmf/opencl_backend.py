"""The back end that runs the ``nmf*.cl`` kernels. A batch's runs share every launch."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet import Buffer, DeviceError, Engine, ops
from clnet_nmf.backend import FLOOR, Array, Model, Sums, Values, axes_of, errors_against_zeros, is_dense
from clnet_nmf.blocks import Block, Blocks, DenseBlocks, SparseBlocks
from clnet_nmf.layout import GROUP, Layout, parts
from clnet_nmf.one_pass import OnePass, one_pass_for

_BATCH_BYTES = 1 << 30  # the host holds a batch's factors too
_BLOCKS_SHARE = 0.9  # of what the runs leave; the rest is for partial sums


class OpenCLBackend:
    """V is placed once, leaving room for runs of any of the ``ranks``."""

    def __init__(
        self,
        engine: Engine,
        values: Values,
        model: Model,
        ranks: list[int],
        runs: int,
        along_genes: bool | None = None,
    ) -> None:
        if values.dtype == np.float64 and not engine.device.float64:
            raise DeviceError(
                f"{engine.device.name} has no float64. Use --precision float32, or --device numpy."
            )
        # A GPU compiles a program more slowly than it runs a small survey.
        rank, coarse = max(ranks), len(ranks) > 2 and engine.device.kind != "cpu"
        self._engine, self._model, self._shape = engine, model, values.shape
        along_genes, _, self._short = axes_of(values, along_genes)
        self._layout = layout = Layout(
            engine, values.dtype, is_dense(values), model.method == "frobenius", rank, coarse
        )
        one_run, per_item = self._run_bytes(layout, 0), layout.k * values.dtype.itemsize
        least = round(
            (DenseBlocks if layout.dense else SparseBlocks).least_room(engine, values, self._short, per_item)
            / _BLOCKS_SHARE
        )
        factor = max(values.shape) * layout.stride * values.dtype.itemsize
        if one_run + least > engine.budget or factor > engine.max_buffer:
            raise DeviceError(
                f"At k = {rank} the factors and the smallest blocks of the matrix need "
                f"{1.01 * (one_run + least) / 1e6:,.4g} MB of {engine.device.name}, "
                f"{factor / 1e6:,.4g} MB in one piece; the limits are {engine.budget / 1e6:,.4g} and "
                f"{engine.max_buffer / 1e6:,.4g} MB. Raise --device-memory or CLNET_DEVICE_MEMORY, lower -k, "
                "or use --device numpy."
            )
        for_runs = max(one_run, min(runs * one_run, engine.budget // 4, engine.budget - least))
        room = int((engine.budget - for_runs) * _BLOCKS_SHARE)
        self.blocks: Blocks = (
            DenseBlocks(engine, values, along_genes, layout.kernels()["nmf_pack"], room, per_item)
            if layout.dense
            else SparseBlocks(engine, values, along_genes, room, per_item)
        )

    def capacity(self, rank: int) -> int:
        free = self._engine.budget - self.blocks.nbytes
        room = min(int(free * 0.75), self._engine.max_buffer, _BATCH_BYTES)
        return max(1, room // self._run_bytes(replace(self._layout, rank=rank), self.blocks.longest))

    def batch(self, w: Array, h: Array) -> "OpenCLBatch":
        layout = replace(self._layout, rank=w.shape[2])
        spare = (
            self._engine.budget - self.blocks.nbytes - len(w) * self._run_bytes(layout, self.blocks.longest)
        )
        return OpenCLBatch(layout, self.blocks, self._model, w, h, min(spare, self._engine.max_buffer))

    def _run_bytes(self, layout: Layout, block: int) -> int:
        """A run's factors, slopes, sums with one row of partial sums, errors and clusters."""
        short = self._short
        reals = sum(self._shape) * (layout.stride + layout.frobenius) + 2 * layout.pitch(short) + 1
        reals += layout.row(block) + 2 * layout.row(short)
        return int(reals * layout.dtype.itemsize + 4 * (self._shape[1] + 2))


@dataclass(frozen=True)
class _Factor:
    values: Buffer
    slopes: Buffer
    items: int


class _Half(NamedTuple):
    """Half an iteration: the factor that it updates, and where its sums go."""

    inner: bool
    own: _Factor
    fixed: _Factor
    sums: Buffer
    chunks: int


class OpenCLBatch:
    """One pass over V serves two halves: a block's inner items are updated, and then add to the outer sums.

    So a streamed V crosses to the device once an iteration.
    """

    def __init__(self, layout: Layout, blocks: Blocks, model: Model, w: Array, h: Array, spare: int) -> None:
        engine, dtype, runs = layout.engine, layout.dtype, len(w)
        self._layout, self._blocks, self._model, self._kernels = layout, blocks, model, layout.kernels()
        self._theta = dtype.type(model.theta)
        self._w, self._h = self._upload(w), self._upload(h)
        long, short = (self._w, self._h) if blocks.along_genes else (self._h, self._w)
        rows = max(spare, 0) // (runs * dtype.itemsize) + layout.row(short.items)

        def half(inner: bool, own: _Factor, fixed: _Factor, items: int, depth: int) -> _Half:
            chunks = max(1, min(layout.chunks(items, depth, runs), rows // layout.row(items)))
            return _Half(inner, own, fixed, engine.empty((runs, layout.row(items)), dtype), chunks)

        self._inner = half(True, long, short, blocks.longest, short.items)
        self._outer = half(False, short, long, short.items, blocks.longest)
        self._one_pass = one_pass_for(layout, model, blocks.longest, short.items, runs)
        sizes = [each.sums.size * each.chunks for each in (self._inner, self._outer) if each.chunks > 1]
        self._partials = engine.empty(max([*sizes, self._outer.sums.size]), dtype)
        self._errors = engine.empty((runs, 2, layout.pitch(short.items)), dtype)
        self._clusters = engine.zeros((runs, self._h.items), np.uint32)
        self._changed, self._slope = engine.zeros(runs, np.uint32), engine.zeros(runs, dtype)
        self._active = engine.empty(runs, np.uint32)
        self._factors: tuple[Array, Array] | None = None  # as last read, while they are current
        self._summed = False  # whether the outer sums are those of the present factors
        self.activate(np.arange(runs))

    def activate(self, runs: NDArray[np.intp]) -> None:
        self._runs = runs
        self._active.write(np.resize(runs, self._active.shape))

    def advance(self, iterations: int, floor: bool) -> None:
        self._factors = None
        moving = [self._h] if self._model.fixed_w else [self._h, self._w]
        for left in reversed(range(iterations)):
            self._iterate(then_changed=self._model.method == "nsnmf" or (floor and not left))
        if floor:
            for factor in moving:
                self._each_of_runs(
                    "nmf_floor",
                    factor.items * self._layout.stride,
                    *(factor.values, self._active, len(self._runs), factor.items, self._layout.rank),
                    self._layout.dtype.type(FLOOR),
                )

    def partition_changed(self) -> NDArray[np.bool_]:
        arguments = self._clusters, self._changed, self._active, self._h.items, self._layout.rank
        self._kernels["nmf_partition"].enqueue(len(self._runs), self._h.values, *arguments)
        return self._changed.read()[self._runs].astype(bool)

    def slope(self) -> NDArray[np.float64]:
        arguments = self._w.slopes, self._h.slopes, self._slope, self._active, self._w.items, self._h.items
        self._kernels["nmf_total_slope"].enqueue(len(self._runs), *arguments)
        return self._slope.read()[self._runs].astype(np.float64)

    def errors(self) -> NDArray[np.float64]:
        for block in self._blocks:
            self._sweep(self._outer._replace(sums=self._errors), block, errors=True)
        errors = self._errors.read()[self._runs, :, : self._blocks.short].sum(axis=2, dtype=np.float64)
        if not self._layout.dense:
            w, h = self.factors()
            errors += list(
                ops.thread_map(lambda run: errors_against_zeros(w[run], h[run], self._model), self._runs)
            )
        return np.asarray(errors.T)

    def factors(self) -> tuple[Array, Array]:
        if self._factors is None:
            rank = self._layout.rank
            self._factors = self._w.values.read()[:, :, :rank], self._h.values.read()[:, :, :rank]
        return self._factors

    def replace(self, long: Array | None = None, short: Array | None = None) -> None:
        self._factors = None
        for half, new in ((self._inner, long), (self._outer, short)):
            if new is not None:
                half.own.values.write(self._padded(new))

    def sweep(self, moving: bool, summing: bool) -> Sums | None:
        self._factors = None
        self._pass(inner=moving, outer=summing)
        if not summing:
            return None
        layout, rank, rows = self._layout, self._layout.rank, self._outer.sums.read()
        moments = rows[:, : layout.moments].reshape(len(rows), -1, layout.stride)[..., :rank]
        gains = rows[:, layout.moments :].reshape(len(rows), layout.k, -1)[:, :rank, : self._blocks.short]
        moments = moments[:, :rank] if layout.frobenius else moments[:, 0]
        return Sums(self._model.smoothed(moments), self._model.smoothed(gains.swapaxes(1, 2)))

    def _upload(self, start: Array) -> _Factor:
        engine, dtype, (runs, items, _) = self._layout.engine, self._layout.dtype, start.shape
        slopes = engine.zeros((runs, items if self._layout.frobenius else 0), dtype)
        return _Factor(engine.upload(self._padded(start)), slopes, items)

    def _padded(self, factor: Array) -> Array:
        if self._layout.rank == self._layout.stride:
            return factor
        padded = np.zeros((*factor.shape[:2], self._layout.stride), factor.dtype)
        padded[..., : self._layout.rank] = factor
        return padded

    def _iterate(self, then_changed: bool) -> None:
        """Summing ahead for the next iteration is no use if the factors are ``then_changed``."""
        moves_w = not self._model.fixed_w
        if self._blocks.along_genes:
            if not self._summed:
                self._pass(inner=False, outer=True)
            self._update(self._outer, 0, self._blocks.short)
            self._summed = moves_w and not then_changed
            if moves_w:
                self._pass(inner=True, outer=self._summed)
        else:
            self._pass(inner=True, outer=moves_w)
            if moves_w:
                self._update(self._outer, 0, self._blocks.short)
        if moves_w and self._model.method == "nsnmf":
            rank = self._layout.rank
            arguments = self._w.values, self._active, self._w.items, rank
            self._kernels["nmf_normalise"].enqueue(len(self._runs) * rank, *arguments)

    def _pass(self, inner: bool, outer: bool) -> None:
        for block in self._blocks:
            if inner and outer and self._one_pass:
                self._both(self._one_pass, block)
                continue
            if inner:
                self._sweep(self._inner, block)
                self._update(self._inner, block.first, block.count)
            if outer:
                self._sweep(self._outer, block)

    def _sweep(self, half: _Half, block: Block, errors: bool = False) -> None:
        layout, runs, chunks = self._layout, len(self._runs), half.chunks
        within, across = (block.count, self._blocks.long, block.first), (self._blocks.short,) * 2 + (0,)
        own, fixed = (within, across) if half.inner else (across, within)
        onto = not half.inner and block.first > 0
        out = self._partials if onto or chunks > 1 else half.sums
        name = f"nmf_{'dense' if layout.dense else 'sparse'}_{'errors' if errors else 'sums'}"
        self._kernels[name].enqueue(
            layout.tasks(own[0], runs, chunks, errors),
            *block.view(half.inner),
            *(half.fixed.values, half.own.values, out, self._active, runs, chunks),
            *(*own, *fixed, self._theta, layout.rank),
        )
        if out is self._partials:
            self._add(half.sums, chunks, own[0], onto, errors)

    def _both(self, one_pass: OnePass, block: Block) -> None:
        outer, runs, chunks = self._outer, len(self._runs), min(one_pass.chunks, self._outer.chunks)
        one_pass.kernel.enqueue(
            runs * chunks,
            *block.view(False),
            *(outer.fixed.values, outer.own.values, self._partials, self._active, runs, chunks),
            *(outer.own.items, block.count, outer.fixed.items, block.first, self._layout.rank),
        )
        self._add(outer.sums, chunks, outer.own.items, block.first > 0)

    def _add(self, sums: Buffer, chunks: int, items: int, onto: bool, errors: bool = False) -> None:
        layout = self._layout
        head, length = (0, 2 * layout.pitch(items)) if errors else (layout.moments, layout.row(items))
        arguments = self._partials, sums, self._active, len(self._runs), chunks, head, items, length, onto
        self._each_of_runs("nmf_add", length, *arguments)

    def _update(self, half: _Half, first: int, items: int) -> None:
        own, frobenius = half.own, self._layout.frobenius
        self._each_of_runs(
            "nmf_descend" if frobenius else "nmf_multiply",
            items,
            *(half.sums, own.values, self._active, len(self._runs), items, own.items, first),
            *(self._layout.rank, own.slopes if frobenius else self._theta),
        )

    def _each_of_runs(self, kernel: str, count: int, *arguments: Buffer | int | np.generic) -> None:
        self._kernels[kernel].enqueue(parts(count, GROUP) * len(self._runs), *arguments)
