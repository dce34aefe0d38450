"""Deciding what to remove from a matrix, and putting that on record."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet.data.matrix import Matrix
from clnet.data.sparse_on_disk import SparseOnDisk
from clnet.ops.context import RunContext
from clnet.ops.preparation.device_counts import sums_of
from clnet.ops.preparation.expression import Expression
from clnet.ops.preparation.fit import are_highly_variable
from clnet.ops.preparation.forms import NORMALISED, Floats, Form, Kind, counts_of, recover_counts
from clnet.ops.preparation.recognising import recognise
from clnet.ops.preparation.selection import batches_of
from clnet.ops.preparation.size_factors import Depths, annotated_depths, depths_of_counts, detection_depths
from clnet.ops.preparation.sums import CountSums
from clnet.util.errors import InputError
from clnet.util.wording import examples, shorten

_UNEQUAL_SHARES = 0.05  # the standard deviation of their logarithms
_LAYER_WORDS = "count", "umi", "raw", "norm", "log", "data", "matrix", "expr"
_PARTIAL_LAYER_WORDS = "spliced", "ambi", "mature", "nascent"
_GIVE_DEPTHS = (
    "Give all the genes, or each sample's depth in a column total_counts of --annotations. To take these "
    "genes' total for depth, use --normalise."
)


class _Values(NamedTuple):
    """A matrix to analyse, and what is known of it."""

    matrix: Matrix
    form: Form  # as it was given, before any counts were recovered
    layer: str | None = None  # if it is another than was read
    depths: Depths | None = None  # if depth is to be removed
    sums: CountSums | None = None  # if depth is to be removed from counts


def prepare(
    data: Matrix, context: RunContext, *, normalise: bool | None = None, batch: str | None = None
) -> Expression:
    """Remove sequencing depth, if the values still hold it, and the differences between batches.

    What is done goes into the summary, ``run.json`` and the report. Call it before any ``context.crew``.

    Parameters
    ----------
    data, context
        The matrix, with genes in rows, and the run's context.
    normalise
        None decides from the values. False takes them as they are. True takes whatever can be counts to be
        counts, and still leaves normalised values alone.
    batch
        The annotation that names each sample's batch, if samples are to be compared only within those.
    """
    with context.stage("prepare"):
        batch_sizes, batches = batches_of(data, batch)
        data.load_if_sparse()  # now, so that its form is not told from a reading of its own
        form = None if normalise is False else recognise(data, insist=bool(normalise))
        values = _with_depths(_Values(data, form or NORMALISED), bool(normalise), batches, context)
        _record(form, values, batch, batch_sizes, context)
        if batch_sizes:
            context.depends_on("quantiles within batches")
        if (depths := values.depths) is None:
            return Expression(data, batches, context.seed)
        context.depends_on(f"depth removed from {values.form}, with {depths.method} for size factors")
        table = {"sample": np.array(data.samples, object), "depth": depths.values}
        table["size_factor"] = depths.size_factors
        if batch is not None:
            table["batch"] = np.array(list(batch_sizes), object)[batches]
        context.add_figure_data("depths", lambda: table)
        return Expression(values.matrix, batches, context.seed, depths, values.sums)


def counts_layer(data: Matrix, context: RunContext) -> Matrix | None:
    """Return the counts in another layer of a matrix's file or AnnData, or None if it has none.

    This is for an algorithm that models counts itself. A layer of log-normalised counts will do, and is
    turned back. A large sparse layer stays in its file.

    Parameters
    ----------
    data, context
        A matrix that holds no counts, and the run's context, which notes and records the choice.
    """
    if not (found := _layer_with_counts(data, context, _checked_in_place)):
        return None
    form, layer = found.form, found.layer
    message = f"The values are no counts, so the layer {layer!r} was used in their place. It has {form}."
    context.keep_preparation({"message": message, "form": str(form), "layer": layer}, changed=True)
    return counts_of(found.matrix, form)


def _checked_in_place(layer: Matrix) -> Matrix:
    """Go through any sparse values that are on disk for their errors, and leave them there."""
    if isinstance(layer.held, SparseOnDisk):
        deque(layer.sparse_blocks(), maxlen=0)
    return layer


def _layer_with_counts(
    data: Matrix, context: RunContext, checked: Callable[[Matrix], Matrix]
) -> _Values | None:
    """Choose the first layer that holds counts, among those whose names suggest all of the expression."""
    layers = data.origin.layers
    likeliest_first = [name for word in _LAYER_WORDS for name in sorted(layers) if word in name.lower()]
    for name in dict.fromkeys(likeliest_first):
        if any(word in name.lower() for word in _PARTIAL_LAYER_WORDS):
            continue
        try:
            layer = checked(layers[name]())
        except InputError:  # as for missing values; the user did not ask for this layer
            continue
        if (form := recognise(layer)).has_counts or (form := recognise(layer, True)).kind is Kind.COUNTS:
            context.depends_on(f"layer {name}: {layer.provenance()['sha256']}")
            return _Values(layer, form, name)
    return None


def _with_depths(values: _Values, insist: bool, batches: NDArray[np.intp], context: RunContext) -> _Values:
    """Return what is to be analysed, with its depths if it still holds any. ``insist`` is --normalise."""
    data, form = values.matrix, values.form
    if form.kind is Kind.NORMALISED:
        if insist:
            _refuse_negatives(data)
        return values
    if form.has_counts:
        return _as_counts(values, insist, batches, context)

    # These are single cells without their counts. Depth comes from a layer, an annotation or the zeros.
    if layer := _layer_with_counts(data, context, Matrix.load_if_sparse):
        return _as_counts(layer, insist, batches, context)
    if annotated := annotated_depths(data):
        return values._replace(depths=annotated)
    if form.kind is Kind.NORMALISED_CELLS:
        return values._replace(depths=detection_depths(data, form.zero))
    raise InputError(
        f"{data.source}: these are {form}. Sequencing depth is still in them, and cannot be removed "
        "without the counts. Give raw or log-normalised counts (in an h5ad file, with --layer), or give "
        "each cell's depth in a column total_counts of --annotations. If they are no single cells, use "
        "--no-normalise."
    )


def _as_counts(values: _Values, insist: bool, batches: NDArray[np.intp], context: RunContext) -> _Values:
    """Recover the counts and measure depth on them, unless their genes are too partial a sample of it."""
    data, form = values.matrix, values.form
    try:
        annotated = annotated_depths(data)
    except InputError:
        if form.panel:  # only a panel cannot do without
            raise
        annotated = None
    if form.panel and not (annotated or values.layer or form.kind is Kind.NORMALISED_COUNTS):
        if not form.undecided:
            return values
        if not insist:
            raise InputError(
                f"{data.source}: these look like {form}, and the genes rise and fall together. They are so "
                f"few or so alike that this may be sequencing depth or shared biology. {_GIVE_DEPTHS} If it "
                "is biology, or the values are normalised or no counts, use --no-normalise."
            )
    counts, units = recover_counts(data, form)
    sums = sums_of(counts, context.engine)
    depths = depths_of_counts(sums)
    totals = depths.values
    _check_empty(counts, totals, insist, context)

    # If these are only some of the genes, prefer a depth that was measured on all of them.
    was_scaled = form.kind is Kind.NORMALISED_COUNTS and not form.own_floor
    is_unconfirmed = form.mostly_zero and not (insist or annotated or was_scaled or depths.amplified)
    if annotated and (form.panel or _are_unequal_shares(totals, annotated.values)):
        depths = annotated._replace(amplified=depths.amplified)
    elif was_scaled and (form.panel or _are_unequal_shares(totals, 1 / units)):
        factors = np.where(totals > 0, np.median(units[totals > 0]) / units, 0)
        method = "the factors that the samples had been scaled by"
        depths = depths._replace(size_factors=factors, method=method)
    elif is_unconfirmed and are_highly_variable(sums, depths.size_factors, batches):
        raise InputError(
            f"{data.source}: these look like {form} of highly variable genes alone, whose total is cell type "
            f"as well as sequencing depth. {_GIVE_DEPTHS}"
        )
    return values._replace(matrix=counts, depths=depths, sums=sums)


def _are_unequal_shares(totals: Floats, depths: Floats) -> bool:
    """Tell whether the genes' totals are unequal shares of the depths, as those of variable genes are."""
    filled = totals > 0
    return bool(np.log(totals[filled] / depths[filled]).std() > _UNEQUAL_SHARES)


def _refuse_negatives(data: Matrix) -> None:
    for samples, block in data.blocks():
        if block.min() < 0:
            gene, sample = np.unravel_index(block.argmin(), block.shape)
            raise InputError(
                f"{data.source}: gene {shorten(data.genes[gene])}, sample "
                f"{shorten(data.samples[samples.start + sample])} is {block[gene, sample]:g}, and "
                "--normalise needs counts. Leave it out for normalised values."
            )


def _check_empty(counts: Matrix, totals: Floats, insist: bool, context: RunContext) -> None:
    if not (empty := [counts.samples[sample] for sample in np.flatnonzero(totals == 0)]):
        return
    found = f"samples without a count cannot be normalised ({len(empty):,}): {examples(empty)}."
    if insist or 10 * len(empty) > len(totals):
        raise InputError(f"{counts.source}: {found} Remove them; of 10x's matrices, take the filtered.")
    context.warn(f"{counts.source}: {found} They are kept, and show nothing but chance.")


def _record(
    form: Form | None, values: _Values, batch: str | None, batch_sizes: dict[str, int], context: RunContext
) -> None:
    """Say in one line what was done to values of this ``form``, and keep it for ``run.json``."""
    depths = values.depths
    record: dict[str, Any] = {"form": form and str(form), "depth_removed": depths is not None}
    if depths:
        line = f"The values are {form}, so "
        if values.layer:
            line += f"the layer {values.layer!r} was used in their place. It has {values.form} of "
            line += f"{len(values.matrix.genes):,} genes, and "
        extremes = depths.values.min(), depths.values.max()
        low, high = (f"{depth:,.0f}" if depth >= 100 else f"{depth:.3g}" for depth in extremes)
        line += f"sequencing depth was removed from them ({depths.measure}: {low} to {high})"
        record |= {
            "method": "quantile residuals" if values.form.has_counts else "depth strata",
            "size_factors": depths.method,
            "depth_measure": depths.measure,
            "layer": values.layer,
            "amplified": depths.amplified,
        }
    elif form is None:
        line = "The values are taken as they are, with no check for sequencing depth"
    elif form.panel and form.kind is Kind.EXPECTED:
        line = "The genes cannot show sequencing depth, so the values are taken as they are"
    else:
        line = "The values show no sequencing depth to remove, so they are taken as they are"
    if batch is not None:
        line += f"; samples are compared only with those of the same {batch} ({len(batch_sizes):,} in all)"
        record |= {"batch": batch, "batch_sizes": batch_sizes}
    context.keep_preparation({"message": f"{line}.", **record}, changed=bool(depths or batch_sizes))
