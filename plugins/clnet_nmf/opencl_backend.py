"""The back end that runs the ``nmf*.cl`` kernels. ``backend`` and ``nmf.cl`` explain the terms.

Half an iteration is a sweep over V, which leaves partial sums, and then an update by ``nmf_update.cl``. That
applies nsNMF's smoothing to a lane's own values, so it needs no copy of a factor. ``opencl_choice`` chooses
the sweep, ``opencl_layout`` has its sizes, and ``opencl_sweeps`` and ``opencl_mma_*`` launch it:

- ``nmf_dense.cl`` or ``nmf_sparse.cl``, run by run;
- ``nmf_one_pass.cl``, for a lone KL run of low rank on an NVIDIA card;
- ``nmf_products.cl``, for least squares on a dense V, as one product for all runs;
- ``nmf_mma_products.cl`` or ``nmf_mma_kl.cl``, on the matrix units. Without the units ``nmf_mma.cl`` imitates
  them, so that the tests and Oclgrind run the same kernels on any device.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clnet import Buffer, DeviceError, Engine, ops
from clnet_nmf.arrays import Array, Doubles, Indices, Mask, Values, is_dense
from clnet_nmf.backend import FLOOR, Model, Sums, axes_of, errors_against_zeros
from clnet_nmf.opencl_blocks import Block, Blocks, DenseBlocks, SparseBlocks, least_room, room_to_densify
from clnet_nmf.opencl_choice import dense_product_pays, matrix_units_serve
from clnet_nmf.opencl_layout import GROUP, Layout, OnePass, ceil_div, one_pass_for
from clnet_nmf.opencl_mma_kl import MatrixQuotients
from clnet_nmf.opencl_mma_products import HalvedMatrix, MatrixProducts
from clnet_nmf.opencl_sweeps import Arguments, Sweep, portable_sweep

_BATCH_BYTES = 1 << 30  # the host holds a batch's factors too
_BLOCKS_SHARE = 0.9  # of what the runs leave; the rest is for partial sums
_RUNS_SHARE = 0.75  # of what V leaves; the rest is for partial sums too
_FEW_CHUNKS = 7  # nmf_add adds so many one by one too, so the bits are the same


class OpenCLBackend:
    """V on a device. It is placed once, leaving room for some of the ``runs`` at any of the ``ranks``."""

    def __init__(
        self,
        engine: Engine,
        values: Values,
        model: Model,
        ranks: list[int],
        runs: int,
        along_genes: bool | None = None,
    ) -> None:
        name, rank, itemsize = engine.device.name, max(ranks), values.dtype.itemsize
        if values.dtype == np.float64 and not engine.device.float64:
            raise DeviceError(f"{name} has no float64. Use --precision float32, or --device numpy.")
        self._engine, self._model, self._shape, self._runs = engine, model, values.shape, runs
        along_genes, _, self._short = axes_of(values, along_genes)
        coarse = len(ranks) > 2 and engine.device.kind != "cpu"  # there, compiling outlasts a small survey
        self._layout = layout = Layout(engine, values.dtype, is_dense(values), model.frobenius, rank, coarse)

        one_run = self._run_bytes(layout, 0)
        per_item = layout.k * itemsize
        least = round(least_room(engine, values, self._short, per_item) / _BLOCKS_SHARE)
        factor = max(values.shape) * layout.stride * itemsize
        if one_run + least > engine.budget or factor > engine.max_buffer:
            raise DeviceError(
                f"At k = {rank} the factors and the smallest blocks of the matrix need "
                f"{1.01 * (one_run + least) / 1e6:,.4g} MB of {name}, {factor / 1e6:,.4g} MB in one piece; "
                f"the limits are {engine.budget / 1e6:,.4g} and {engine.max_buffer / 1e6:,.4g} MB. Raise "
                "--device-memory or CLNET_DEVICE_MEMORY, lower -k, or use --device numpy."
            )
        for_runs = max(one_run, min(runs * one_run, engine.budget // 4, engine.budget - least))
        room = int((engine.budget - for_runs) * _BLOCKS_SHARE)
        if model.frobenius and not layout.dense and self._densifies(values, room, per_item):
            self._layout = layout = replace(layout, dense=True)
        self.blocks: Blocks = (
            DenseBlocks(engine, values, along_genes, layout.kernels(), room, per_item)
            if layout.dense
            else SparseBlocks(engine, values, along_genes, room, per_item)
        )
        self._deepest = max(self.blocks.longest, self._short)
        self._halves = self._halved(room) if model.frobenius and self.blocks.keeps_views else None
        self._taken = self.blocks.nbytes + (self._halves.nbytes if self._halves else 0)

    def capacity(self, rank: int) -> int:
        layout = replace(self._layout, rank=rank)
        run, split = self._run_bytes(layout, self.blocks.longest), self._split_bytes(layout)
        in_one_piece = min(self._engine.max_buffer, _BATCH_BYTES) // max(run, split)
        return max(1, min(in_one_piece, self._room_for_runs // (run + split)))

    def batch(self, w: Array, h: Array) -> "OpenCLBatch":
        layout = replace(self._layout, rank=w.shape[2])
        split = self._split_bytes(layout)
        taken = self._taken + len(w) * (self._run_bytes(layout, self.blocks.longest) + split)
        spare = min(self._engine.budget - taken, self._engine.max_buffer)
        sweep: Sweep
        if not split:
            sweep = portable_sweep(layout, len(w))
        elif self._halves:
            sweep = MatrixProducts(layout, len(w), self._deepest, self._halves)
        else:
            sweep = MatrixQuotients(layout, len(w), self._deepest)
        return OpenCLBatch(layout, self.blocks, sweep, self._model, w, h, spare)

    @property
    def _room_for_runs(self) -> int:
        return int((self._engine.budget - self._taken) * _RUNS_SHARE)

    def _densifies(self, values: Values, room: int, per_item: int) -> bool:
        """Tell whether a sparse V is filled enough to be swept dense, and has room for that."""
        layout, (_, long, short) = self._layout, axes_of(values)
        fill, needed = values.nnz / (long * short), room_to_densify(self._engine, values, per_item)
        if needed <= room and dense_product_pays(layout, fill, self._runs, on_matrix_units=False):
            return True
        return (
            needed + HalvedMatrix.most_bytes([long], short) <= room
            and dense_product_pays(layout, fill, self._runs, on_matrix_units=True)
            and matrix_units_serve(replace(layout, dense=True), self._shape, self._runs)
        )

    def _halved(self, room: int) -> HalvedMatrix | None:
        """Return V as the matrix units take it for least squares, if they serve and it fits beside V."""
        lengths = [span.stop - span.start for span in self.blocks.spans]
        fits = self.blocks.nbytes + HalvedMatrix.most_bytes(lengths, self._short) <= room
        serve = fits and matrix_units_serve(self._layout, self._shape, self._runs)
        return HalvedMatrix(self._layout, self.blocks) if serve else None

    def _split_bytes(self, layout: Layout) -> int:
        """Count a run's fixed factor as the matrix units take it, or return 0 if they do not serve."""
        if not (self._halves if layout.frobenius else self.blocks.keeps_views):
            return 0
        split = (MatrixProducts if layout.frobenius else MatrixQuotients).run_bytes(layout, self._deepest)
        room = min(
            self._room_for_runs - self._run_bytes(layout, self.blocks.longest), self._engine.max_buffer
        )
        return split if split <= room and matrix_units_serve(layout, self._shape, self._runs) else 0

    def _run_bytes(self, layout: Layout, block: int) -> int:
        """Count a run's factors, gradients, sums with one row of partial sums, errors and clusters."""
        per_item = layout.stride + 1 if layout.frobenius else layout.stride
        reals = sum(self._shape) * per_item + 2 * layout.pitch(self._short) + 1
        reals += layout.row(block) + 2 * layout.row(self._short)
        return int(reals * layout.dtype.itemsize + 4 * (self._shape[1] + 2))


class _Factor(NamedTuple):
    values: Buffer
    gradients: Buffer
    items: int


class _Half(NamedTuple):
    """Half an iteration: the factor that it updates, the other, and where its sums go."""

    inner: bool
    own: _Factor
    fixed: _Factor
    sums: Buffer
    chunks: int


class OpenCLBatch:
    """A ``backend.PartBatch`` whose runs share every launch. Partial sums may take ``spare`` bytes.

    One pass over V serves two halves: a block's items are updated, and then add to the outer sums. So a
    streamed V crosses to the device once an iteration.

    With more genes than samples, nsNMF and the iteration after a floor take two passes.
    """

    def __init__(
        self, layout: Layout, blocks: Blocks, sweep: Sweep, model: Model, w: Array, h: Array, spare: int
    ) -> None:
        engine, dtype, runs = layout.engine, layout.dtype, len(w)
        self._layout, self._blocks, self._sweep, self._model = layout, blocks, sweep, model
        self._kernels = layout.kernels()
        self._theta = dtype.type(model.theta)
        self._w, self._h = self._upload(w), self._upload(h)
        long, short = (self._w, self._h) if blocks.along_genes else (self._h, self._w)
        room = max(spare, 0) // (runs * dtype.itemsize) + layout.row(short.items)  # numbers for each run

        def half(inner: bool, own: _Factor, fixed: _Factor, items: int, depth: int) -> _Half:
            chunks = max(1, min(sweep.chunks(items, depth), room // layout.row(items)))
            return _Half(inner, own, fixed, engine.empty((runs, layout.row(items)), dtype), chunks)

        self._inner = half(True, long, short, blocks.longest, short.items)
        self._outer = half(False, short, long, short.items, blocks.longest)
        self._errors = engine.empty((runs, 2, layout.pitch(short.items)), dtype)
        chunks = max(
            1, min(layout.chunks(short.items, blocks.longest, runs), room // layout.row(short.items))
        )
        self._for_errors = _Half(False, short, long, self._errors, chunks)
        self._one_pass = one_pass_for(layout, model, blocks.longest, short.items, runs)
        halves = self._inner, self._outer, self._for_errors
        sizes = [each.sums.size * each.chunks for each in halves if each.chunks > 1]
        self._partials = engine.empty(max([*sizes, self._outer.sums.size]), dtype)
        self._clusters = engine.zeros((runs, self._h.items), np.uint32)
        self._changed = engine.zeros(runs, np.uint32)
        self._gradient = engine.zeros(runs, dtype)
        self._active = engine.empty(runs, np.uint32)
        self._factors: tuple[Array, Array] | None = None  # as last read, while they are current
        self._summed = False  # whether the outer sums are those of the present factors
        self._held: Buffer | None = None
        self.activate(np.arange(runs))

    def activate(self, runs: Indices) -> None:
        self._runs = runs
        self._active.write(np.resize(runs, self._active.shape))

    def hold_out(self, held: Mask) -> None:
        self._held = self._clusters  # the batch's memory is counted without a buffer for this
        self._held.write(held.astype(np.uint32))

    def advance(self, iterations: int, floor: bool) -> None:
        self._factors = None
        for left in reversed(range(iterations)):
            self._iterate(then_changed=self._model.method == "nsnmf" or (floor and left == 0))
        if floor:
            layout, least = self._layout, self._layout.dtype.type(FLOOR)
            for factor in [self._h] if self._model.fixed_w else [self._h, self._w]:
                arguments = factor.values, self._active, len(self._runs), factor.items, layout.rank, least
                self._launch("nmf_floor", factor.items * layout.stride, *arguments)

    def partition_changed(self) -> Mask:
        arguments = self._clusters, self._changed, self._active, self._h.items, self._layout.rank
        self._kernels["nmf_partition"].enqueue(len(self._runs), self._h.values, *arguments)
        return self._changed.read()[self._runs].astype(bool)

    def gradient(self) -> Doubles:
        w, h = self._w, self._h
        arguments = w.gradients, h.gradients, self._gradient, self._active, w.items, h.items
        self._kernels["nmf_total_slope"].enqueue(len(self._runs), *arguments)
        return self._gradient.read()[self._runs].astype(np.float64)

    def errors(self) -> Doubles:
        for block in self._blocks:
            self._sum(self._for_errors, block, errors=True)
        errors = self._errors.read()[self._runs, :, : self._blocks.short].sum(axis=2, dtype=np.float64)
        if not self._layout.dense:
            w, h = self.factors()
            zeros = ops.thread_map(lambda run: errors_against_zeros(w[run], h[run], self._model), self._runs)
            errors += list(zeros)
        return np.asarray(errors.T)

    def factors(self) -> tuple[Array, Array]:
        if self._factors is None:
            rank = self._layout.rank
            self._factors = self._w.values.read()[:, :, :rank], self._h.values.read()[:, :, :rank]
        return self._factors

    def w(self) -> Array:
        return self._factors[0] if self._factors else self._w.values.read()[:, :, : self._layout.rank]

    def replace(self, long: Array | None = None, short: Array | None = None) -> None:
        self._factors = None
        for half, new in ((self._inner, long), (self._outer, short)):
            if new is not None:
                half.own.values.write(self._padded(new))

    def sweep(self, inner: bool, outer: bool) -> Sums | None:
        self._factors = None
        self._pass(inner, outer)
        if not outer:
            return None
        layout, rank, rows = self._layout, self._layout.rank, self._outer.sums.read()
        moments = rows[:, : layout.moments].reshape(len(rows), -1, layout.stride)[..., :rank]
        products = rows[:, layout.moments :].reshape(len(rows), layout.k, -1)[:, :rank, : self._blocks.short]
        moments = moments[:, :rank] if layout.frobenius else moments[:, 0]
        return Sums(self._model.smoothed(moments), self._model.smoothed(products.swapaxes(1, 2)))

    def _upload(self, start: Array) -> _Factor:
        layout = self._layout
        runs, items, _ = start.shape
        gradients = layout.engine.zeros((runs, items if layout.frobenius else 0), layout.dtype)
        return _Factor(layout.engine.upload(self._padded(start)), gradients, items)

    def _padded(self, factor: Array) -> Array:
        padding = self._layout.stride - self._layout.rank
        if not padding:
            return factor
        padded = np.zeros((*factor.shape[:2], self._layout.stride), factor.dtype)
        padded[..., :-padding] = factor
        return padded

    def _iterate(self, then_changed: bool) -> None:
        """Update H and then W. Summing ahead for the next H is no use if the factors are ``then_changed``."""
        updates_w = not self._model.fixed_w
        if self._blocks.along_genes:
            if not self._summed:
                self._pass(inner=False, outer=True)
            self._update(self._outer, 0, self._blocks.short)
            self._summed = updates_w and not then_changed
            if updates_w:
                self._pass(inner=True, outer=self._summed)
        else:
            self._pass(inner=True, outer=updates_w)
            if updates_w:
                self._update(self._outer, 0, self._blocks.short)
        if updates_w and self._model.method == "nsnmf":
            rank = self._layout.rank
            arguments = self._w.values, self._active, self._w.items, rank
            self._kernels["nmf_normalise"].enqueue(len(self._runs) * rank, *arguments)

    def _pass(self, inner: bool, outer: bool) -> None:
        """Go through V's blocks, to update the long factor, to find the outer sums, or both."""
        for block in self._blocks:
            if inner and outer and self._one_pass:
                self._both_halves(self._one_pass, block)
                continue
            if inner:
                self._update_long(block)
            if outer:
                self._sum(self._outer, block)

    def _update_long(self, block: Block) -> None:
        """Update a block's items. KL's update adds up a few chunks itself, which spares a launch."""
        half = self._inner
        if self._model.method == "kl" and 1 < half.chunks <= _FEW_CHUNKS:
            self._sweep_into(self._partials, half, block)
            self._update(half._replace(sums=self._partials), block.first, block.count, half.chunks)
        else:
            self._sum(half, block)
            self._update(half, block.first, block.count)

    def _sum(self, half: _Half, block: Block, errors: bool = False) -> None:
        """Find one block's part of a half's sums, or of the ``errors``."""
        onto = not half.inner and block.first > 0
        out = self._partials if onto or half.chunks > 1 else half.sums
        self._sweep_into(out, half, block, errors)
        if out is self._partials:
            items = block.count if half.inner else self._blocks.short
            self._add_partials(half.sums, half.chunks, items, onto, errors)

    def _sweep_into(self, out: Buffer, half: _Half, block: Block, errors: bool = False) -> None:
        """Write a row of partial sums, or of ``errors``, for each run and chunk."""
        layout, runs, chunks = self._layout, len(self._runs), half.chunks
        # Of each factor: how many items meet the block, how many there are, and the first that does.
        long = block.count, self._blocks.long, block.first
        short = self._blocks.short, self._blocks.short, 0
        own, fixed = (long, short) if half.inner else (short, long)
        buffers = half.fixed.values, half.own.values, out, self._active
        arguments = Arguments(*buffers, runs, chunks, *own, *fixed, self._theta, layout.rank)
        if errors:
            kernel = self._kernels["nmf_dense_errors" if layout.dense else "nmf_sparse_errors"]
            kernel.enqueue(layout.tiles(arguments.items) * runs * chunks, *block.view(half.inner), *arguments)
        else:
            self._sweep.enqueue(block, half.inner, arguments)

    def _both_halves(self, one_pass: OnePass, block: Block) -> None:
        long, short, runs = self._outer.fixed, self._outer.own, len(self._runs)
        chunks = min(one_pass.chunks, self._outer.chunks)
        buffers = *block.view(False), long.values, short.values, self._partials, self._active
        sizes = runs, chunks, short.items, block.count, long.items, block.first, self._layout.rank
        one_pass.kernel.enqueue(runs * chunks, *buffers, *sizes)
        self._add_partials(self._outer.sums, chunks, short.items, block.first > 0)

    def _add_partials(self, sums: Buffer, chunks: int, items: int, onto: bool, errors: bool = False) -> None:
        """Add up the chunks' rows in ``sums``, and ``onto`` what earlier blocks left there."""
        layout = self._layout
        head, length = (0, 2 * layout.pitch(items)) if errors else (layout.moments, layout.row(items))
        sizes = len(self._runs), chunks, head, items, length
        self._launch("nmf_add", length, self._partials, sums, self._active, *sizes, int(onto))

    def _update(self, half: _Half, first: int, items: int, chunks: int = 1) -> None:
        own, rank = half.own, self._layout.rank
        arguments = half.sums, own.values, self._active, len(self._runs), items, own.items, first, rank
        if self._layout.frobenius:
            self._launch("nmf_descend", items, *arguments, own.gradients)
            if self._held is not None and own is self._h:
                sizes = len(self._runs), items, own.items, first
                self._launch("nmf_hold_out", items, own.values, self._held, self._active, *sizes)
        else:
            lanes = self._layout.pitch(items) * self._layout.sharers
            self._launch("nmf_multiply", lanes, *arguments, chunks, self._theta)

    def _launch(self, kernel: str, count: int, *arguments: Buffer | int | np.generic) -> None:
        """Launch a kernel of ``nmf_update.cl`` that works on ``count`` things in each active run."""
        self._kernels[kernel].enqueue(ceil_div(count, GROUP) * len(self._runs), *arguments)
