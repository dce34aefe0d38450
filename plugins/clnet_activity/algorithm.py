"""Regulator activity from start to end. The signature of ``activity`` is also its command line and help.

Samples pass through in blocks, so sparse or on-disk data is never dense all at once. Only ``--group-by``
holds its replicates by all genes. A block is ranked on the device, and counts become residuals there too, but
z-scores need float64, so ``signature.py`` makes them on the host. ``methods.py`` folds each method's
normalisation into whole weights, so the sums are in fixed point and every device gives the same bytes.
``groups/`` has the tests.
"""

from typing import Annotated, Literal

import numpy as np

import clnet
from clnet import Context, Expression, Grid, InputError, Matrix, Network, Option, Symbols, Table, ops, shared
from clnet_activity.columns import Verdict, judge_columns
from clnet_activity.figure_data import Groupings, groupings_of, keep_figure_data
from clnet_activity.groups import figure_data, tables
from clnet_activity.groups.comparing import compare_groups
from clnet_activity.groups.study import Grouping, study_of
from clnet_activity.regulons import Method, Regulons, Rules, candidate_rows, least_targets, regulons_of
from clnet_activity.scoring import score_samples
from clnet_activity.signature import Scaling, Signature

_PERMUTATIONS = 1000


def activity(
    data: Matrix,
    context: Context,
    *,
    regulon: Annotated[
        list[Network], Option("A network's result folder, or a table of edges. Repeat it to combine several.")
    ],
    min_targets: Annotated[
        int | None,
        Option(
            "Score only regulators with this many targets in the matrix: 25, or 10 with --group-by.",
            least=1,
            former_default=25,
        ),
    ] = None,
    max_targets: Annotated[
        int | None,
        Option(
            "Use only so many of each regulator's targets in the matrix, by weight; ties go by name.",
            least=1,
            group="Targets",
        ),
    ] = None,
    signature: Annotated[
        Literal["auto", "scale", "none"],
        Option(
            "scale compares samples with each other; none ranks contrasts as they are; auto tells which.",
            former_default="scale",
        ),
    ] = "auto",
    gene_filter: Annotated[
        bool | None,
        Option(
            "Rank only the network's genes; by default, only if they are nearly all.",
            group="Targets",
            former_default=True,
        ),
    ] = None,
    method: Annotated[
        Method,
        Option("VIPER's aREA, a linear model's t, or the area under the recovery curve.", group="Targets"),
    ] = "area",
    pleiotropy: Annotated[
        bool, Option("Take off what stronger regulators explain through shared targets.", group="Targets")
    ] = False,
    group_by: Annotated[
        str | None, Option("Test regulators and genes between the groups of this annotation.", group="Groups")
    ] = None,
    control: Annotated[
        str | None,
        Option("The group to compare the others with; by default, each with the rest.", group="Groups"),
    ] = None,
    pool_by: Annotated[
        str | None,
        Option("The annotation of donors, whose cells in a group are one replicate.", group="Groups"),
    ] = None,
    permutations: Annotated[
        int,
        Option(
            "How often to permute the labels for msVIPER's enrichment, whose smallest p-value is "
            "1 / (N + 1). 0 leaves it out.",
            least=0,
            most=1e8,
            group="Groups",
        ),
    ] = _PERMUTATIONS,
    export: shared.Export = None,
    annotations: shared.SampleAnnotations = None,
    where: shared.Where = None,
    gene_annotations: shared.GeneAnnotations = None,
    batch: shared.Batch = None,
    normalise: shared.Normalise = None,
) -> dict[str, Table | Grid]:
    """Score each regulator's activity in each sample, from its targets (aREA, of VIPER; Alvarez et al. 2016).

    Writes activity.tsv, with regulators in rows and samples in columns. A score is no test of significance.
    --group-by adds those: of the regulators in contrasts.tsv, and of the genes in signatures.tsv.

    Example: clnet run activity expr.tsv --regulon expr.aracne --annotations samples.tsv --group-by status
    --control healthy
    """
    rules = Rules(method, least_targets(min_targets, group_by), max_targets, gene_filter)
    _check_options(regulon, method, pleiotropy, group_by, control, pool_by, permutations)
    data = clnet.select(
        data,
        context,
        annotations=annotations,
        where=where,
        gene_annotations=gene_annotations,
        lists=regulon,
        distinct=group_by is not None,
    )
    study = None if group_by is None else study_of(data, Grouping(group_by, control, batch, pool_by), context)
    if study:
        # Batches are a covariate of the tests. Comparing within them would also remove part of the groups.
        expression = clnet.prepare(data, context, normalise=normalise)
        _refuse_depth(expression, signature)
    else:
        is_as_given = signature == "none"
        remove_depth = (
            _normalise_for_modes(regulon, rules, normalise, batch, context) if is_as_given else normalise
        )
        expression = clnet.prepare(data, context, normalise=remove_depth, batch=batch)
    if normalise and not expression.is_depth_removed:  # clnet 0.1.0 scaled and logged these values too
        context.depends_on("--normalise leaves these values as they are")
    data = expression.matrix
    symbols = clnet.gene_symbols(data, context, lists=regulon)
    scaling, verdict = _choose_scaling(
        "scale" if study and signature == "auto" else signature, expression, batch, context
    )
    with context.stage("match"):
        rows_by_network = [network.rows_in(data, context) for network in regulon]
        network_rows = np.setdiff1d(np.concatenate(rows_by_network), [-1])
        rows = candidate_rows(expression, network_rows, scaling, gene_filter)
    with context.stage("signature"):
        signatures = Signature(expression, rows, network_rows, scaling, context)
    with context.stage("weights"):
        networks = [
            regulons_of(network, own_rows, signatures, rules, symbols, context)
            for network, own_rows in zip(regulon, rows_by_network, strict=True)
        ]
    scores = score_samples(networks, signatures, method, pleiotropy, context)
    found: dict[str, Table | Grid] = {}
    if study:
        comparison = compare_groups(study, scores, networks, expression, method, permutations, context)
        with context.stage("contrasts"):
            found |= tables.make_tables(comparison, networks, data.genes, symbols)
            figure_data.keep_figure_data(comparison, context)
        tables.summarise(comparison, symbols, context)
    _summarise(scores, symbols, groupings_of(data, [group_by, pool_by, batch]), context)
    _summarise_ranking(scaling, verdict, networks, len(data.genes), context)
    return found | {"activity": scores}


def _check_options(
    networks: list[Network],
    method: Method,
    pleiotropy: bool,
    group_by: str | None,
    control: str | None,
    pool_by: str | None,
    permutations: int,
) -> None:
    if not networks:
        raise InputError("--regulon is an empty list. Give a network.")
    if pleiotropy and method == "aucell":
        raise InputError(
            "--pleiotropy needs scores that are 0 for an idle regulator, and AUCell's are not. Use --method "
            "area or ulm, or leave --pleiotropy out."
        )
    of_groups = {"--control": control, "--pool-by": pool_by}
    given = [flag for flag, value in of_groups.items() if value is not None]
    given += ["--permutations"] if permutations != _PERMUTATIONS else []
    if given and group_by is None:
        raise InputError(f"{given[0]} is for comparing groups. Name their annotation with --group-by.")


def _refuse_depth(expression: Expression, signature: str) -> None:
    if signature == "none" and expression.is_depth_removed:
        raise InputError(
            f"{expression.matrix.source}: these values hold sequencing depth. --signature none would leave "
            "it in the scores, where --group-by would take it for a difference. Leave --signature out."
        )


def _choose_scaling(
    signature: Literal["auto"] | Scaling, expression: Expression, batch: str | None, context: Context
) -> tuple[Scaling, Verdict | None]:
    """Return the scaling that was asked for, or else the one that suits the columns, with the reason."""
    if signature != "auto":
        return signature, None
    with context.stage("prepare"):
        verdict = judge_columns(expression, batch is not None)
    if verdict.scaling == "none":
        context.depends_on("the columns ranked as contrasts")
    if verdict.doubtful:
        context.warn(
            f"{expression.matrix.source}: the values lie about that of no change, as contrasts do. {verdict}"
        )
    return verdict.scaling, verdict


def _normalise_for_modes(
    networks: list[Network], rules: Rules, normalise: bool | None, batch: str | None, context: Context
) -> bool:
    """Tell whether to remove depth from columns that are signatures. Only estimating modes needs that."""
    if batch is not None:
        raise InputError(
            "--batch compares each sample with the others of its batch, and --signature none compares it "
            "with none. Leave one of them out."
        )
    lacks_modes = any(map(rules.estimates_modes, networks))
    if normalise and not lacks_modes:
        context.warn(
            "--normalise changes nothing with --signature none, since depth does not change the order of a "
            "column's own genes. To compare samples and remove depth, leave --signature out."
        )
    return bool(normalise) and lacks_modes


def _summarise(scores: Grid, symbols: Symbols, groupings: Groupings, context: Context) -> None:
    """Name the leading regulators, and keep their scores for the page."""
    regulators, samples = scores.values.shape
    spreads, extremes = np.empty(regulators), np.empty((2, regulators), np.intp)

    def describe(rows: slice) -> None:
        own = scores.values[rows]
        spreads[rows], extremes[:, rows] = own.std(axis=1), (own.argmax(axis=1), own.argmin(axis=1))

    ops.for_each(describe, ops.row_blocks(regulators, samples // 2 + 1), most=16)
    if samples == 1:
        heading, merits = "Furthest from 0", scores.values[:, 0]
    else:
        heading, merits = "Most variable (SD)", spreads
    order = np.argsort(-np.abs(merits), kind="stable")
    keep_figure_data(scores, spreads, extremes, order, groupings, context)
    digits = 1 if abs(merits[order[0]]) >= 0.5 else 3  # AUCell's scores are small
    leaders = ops.leaders(
        lambda at: symbols.label(scores.rows[order[at]]), merits[order], form=f"{{:.{digits}f}}"
    )
    context.summarise(
        f"Scored {ops.plural(regulators, 'regulator')} in {ops.plural(samples, 'sample')}. "
        f"{heading}: {leaders}.",
        regulators=regulators,
        samples=samples,
    )


def _summarise_ranking(
    scaling: Scaling, verdict: Verdict | None, networks: list[Regulons], genes: int, context: Context
) -> None:
    """Say what the genes were ranked by, if the run chose that, and how many were ranked."""
    counts = [len(network.rows) for network in networks]
    span = " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))
    chosen = f"{verdict} " if verdict else ""
    context.summarise(
        f"{chosen}Targets were ranked among {span} of the {genes:,} genes.",
        signature=scaling,
        ranked_genes=min(counts),
    )
