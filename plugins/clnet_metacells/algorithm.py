"""``metacells`` from start to end. The signature of ``metacells`` is also its command line and its help.

``counts.py`` streams the counts, ``components.py`` finds the components and their mirrors on the host, and
``splitting.py`` cuts the clusters. Scores, cuts and sums run on the device in whole numbers, so one seed
gives the same bytes on every device. The components cost the same for any number of cells, and the cuts of n
cells about n log n.

No counts are held back. Clustering on one part of each cell's counts and summing the rest would cost depth,
and protects only against Poisson noise: the two parts of an overdispersed count still share theirs. Nor are
metacells thinned to equal depth, since later commands remove depth from them as from any counts.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from clnet import Context, InputError, Matrix, Option, Table, add_matrix, ops, select, shared
from clnet_metacells.annotations import CELLS, DEPTH, Summary, annotate
from clnet_metacells.backend import Backend, Indices, Points
from clnet_metacells.components import Components, find_components
from clnet_metacells.counts import blocks_of, cell_factors, check_depths, counts_in, pool, survey
from clnet_metacells.groups import Groups, groups_of, warn_of_small_groups
from clnet_metacells.numpy_backend import NumpyBackend
from clnet_metacells.opencl_backend import OpenCLBackend
from clnet_metacells.splitting import as_points, divide, split

_ADVISED_METACELLS = 100


def metacells(
    data: Matrix,
    context: Context,
    *,
    size: Annotated[int, Option("About how many cells to pool into each metacell.", least=2)] = 20,
    group_by: Annotated[
        list[str] | None, Option("Pool only cells that share this annotation. May repeat.")
    ] = None,
    batch: Annotated[str | None, Option("Pool only cells of one batch, which this annotation names.")] = None,
    export: shared.Export = None,
    annotations: shared.SampleAnnotations = None,
    where: shared.Where = None,
    gene_annotations: shared.GeneAnnotations = None,
) -> dict[str, Table]:
    """Pool similar single cells into metacells, whose counts are the sums of their cells'.

    The result's folder is a matrix for any other command, and holds it as matrix.h5ad. members.tsv has each
    cell's metacell, and metacells.tsv their annotations.

    Example: clnet run metacells counts.h5ad --size 20
    """
    # 1. Choose the cells, and find their counts, their groups and their depths.
    data = select(data, context, annotations=annotations, where=where, gene_annotations=gene_annotations)
    groups = groups_of(data, batch, group_by or [], context)
    counts = counts_in(data, context)
    with context.stage("survey"):
        surveyed = survey(counts, context)
    depths = surveyed.depths
    is_filled = depths > 0
    _check_empty(counts, is_filled, context)
    warn_of_small_groups(groups, is_filled, size, counts.source, context)
    size = min(size, len(depths))  # a larger one pools the same cells, and may not fit 64 bits
    check_depths(depths, groups.of_cell, size, counts.source)

    # 2. Find the components in which cells differ by more than noise.
    backend: Backend = context.choose_backend(OpenCLBackend, NumpyBackend)
    with context.stage("survey"):
        factors = cell_factors(counts, surveyed, context)
    with context.stage("components"):
        components = find_components(surveyed, factors, groups.of_cell, context.seed)
    del surveyed

    # 3. Cut the groups into clusters of like cells, and divide each of those at random.
    clusters, points = groups.of_cell[is_filled], None
    if components.projection:
        with context.stage("score"), context.track("Scoring cells", len(depths)) as advance:
            scores = backend.score(blocks_of(counts, advance), factors, components.projection)
            points = as_points(scores[is_filled])
        with context.stage("cluster"), context.track("Clustering", len(clusters)) as advance:
            clusters = split(points, clusters, size, backend, context.seed, advance)
    clusters = np.unique(clusters, return_inverse=True)[1]
    metacell_of = np.full(len(depths), -1)
    metacell_of[is_filled] = divide(clusters, size, context.seed)

    # 4. Sum each metacell's counts, and sum up its cells' annotations.
    with context.stage("pool"):
        sums = pool(counts, metacell_of, backend, context)
    with context.stage("annotate"):
        annotated = annotate(counts, depths, metacell_of)
    names = np.array(
        [f"mc{number + 1:0{len(str(sums.shape[1]))}}" for number in range(sums.shape[1])], object
    )
    matrix = Matrix(
        sums,
        counts.genes,
        names,
        gene_annotations=counts.gene_annotations,
        sample_annotations=annotated.columns,
        source=counts.source,
    )
    add_matrix(matrix, context)

    _summarise(annotated, groups, components, int(clusters.max()) + 1, batch, context)
    _add_figure_data(annotated, components, points, metacell_of[is_filled], context)
    members = np.ma.array(names[metacell_of], mask=~is_filled) if not is_filled.all() else names[metacell_of]
    return {
        "members": {"cell": np.array(counts.samples, object), "metacell": members},
        "metacells": {"metacell": names, **annotated.columns},
    }


def _check_empty(counts: Matrix, is_filled: NDArray[np.bool_], context: Context) -> None:
    if not is_filled.any():
        raise InputError(
            f"{counts.source}: no cell has a count, so there is nothing to pool. Check the file."
        )
    if empty := [counts.samples[cell] for cell in np.flatnonzero(~is_filled)]:
        advice = " Of 10x's matrices, take the filtered." if 10 * len(empty) > len(is_filled) else ""
        context.warn(
            f"{counts.source}: cells without a count are in no metacell ({len(empty):,}): "
            f"{ops.examples(empty)}.{advice}"
        )


def _summarise(
    annotated: Summary,
    groups: Groups,
    components: Components,
    clusters: int,
    batch: str | None,
    context: Context,
) -> None:
    sizes, depths = annotated.columns[CELLS], annotated.columns[DEPTH]
    span = ops.plural(sizes.max(), "cell")
    if sizes.min() < sizes.max():
        span = f"{sizes.min():,} to {span}"
    within = f", each of one {' and one '.join(groups.columns)}" if groups.columns else ""
    context.summarise(
        f"{sizes.sum():,} cells were pooled into {ops.plural(len(sizes), 'metacell')} of {span}"
        f"{within}. The median one has {np.median(depths):,.0f} counts.",
        cells=sizes.sum(),
        metacells=len(sizes),
        median_depth=np.median(depths),
    )
    line = "No difference between the cells stands out from noise, so they were pooled at random."
    if groups.columns:
        line = "No difference within the groups stands out from noise, so each was divided at random."
    if components.kept:
        line = (
            f"The cells differ in {ops.plural(components.kept, 'component')}, and fall into "
            f"{ops.plural(clusters, 'cluster')} within which they differ only by noise, or are too few to "
            "cut."
        )
    context.summarise(line, genes=components.genes, components=components.kept, clusters=clusters)
    if batch is not None:
        name = annotated.names.get(batch, batch)
        context.summarise(f"The batches still differ, so give --batch {name} to the next command too.")
    if 1 < len(sizes) < _ADVISED_METACELLS:
        context.note(f"A network needs about {_ADVISED_METACELLS} metacells. A smaller --size gives more.")


def _add_figure_data(
    annotated: Summary, components: Components, points: Points | None, metacell_of: Indices, context: Context
) -> None:
    sizes = annotated.columns[CELLS]
    if len(strengths := components.strengths):
        context.add_figure_data("components", lambda: {"strength": strengths})
    if points is not None:
        means = [
            np.bincount(metacell_of, points[0, :, axis]) / sizes for axis in range(min(components.kept, 2))
        ]
        context.add_figure_data("positions", lambda: dict(zip(("first", "second"), means, strict=False)))
    if purities := annotated.purities:
        table = {"annotation": np.array(list(purities), object), "purity": np.array(list(purities.values()))}
        context.add_figure_data("purity", lambda: table)
