"""aREA from start to end. The signature of ``activity`` is also its command line and its help."""

from functools import partial
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray

from clnet import (
    Context,
    Expression,
    Grid,
    InputError,
    Matrix,
    Network,
    Option,
    Piece,
    ops,
    prepare,
    select,
    shared,
)
from clnet_activity.backend import UNIT, Backend
from clnet_activity.background import candidate_rows
from clnet_activity.columns import Verdict, judge_columns
from clnet_activity.numpy_backend import NumpyBackend
from clnet_activity.opencl_backend import OpenCLBackend
from clnet_activity.regulons import Regulons, Rules, regulons_of
from clnet_activity.signature import Floats, Method, Signature

_DRAWN_REGULATORS, _DRAWN_SAMPLES = 40, 800


def activity(
    data: Matrix,
    context: Context,
    *,
    regulon: Annotated[
        list[Network], Option("An ARACNe result folder, or a table of edges. Repeat it to combine networks.")
    ],
    min_targets: Annotated[
        int, Option("Score only regulators with this many targets in the matrix.", least=1)
    ] = 25,
    max_targets: Annotated[
        int | None, Option("Use only each regulator's strongest targets.", least=1, group="Targets")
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
    annotations: shared.SampleAnnotations = None,
    where: shared.Where = None,
    gene_annotations: shared.GeneAnnotations = None,
    batch: shared.Batch = None,
    normalise: shared.Normalise = None,
) -> dict[str, Grid]:
    """Score each regulator's activity in each sample, from its targets (aREA, of VIPER; Alvarez et al. 2016).

    Writes activity.tsv, with regulators in rows and samples in columns. A score orders regulators and
    samples, and is no test of significance.

    Example: clnet run activity expr.tsv --regulon expr.aracne
    """
    rules = Rules(min_targets, max_targets, gene_filter)
    if not regulon:
        raise InputError("--regulon is an empty list. Give a network.")
    data = select(
        data, context, annotations=annotations, where=where, gene_annotations=gene_annotations, lists=regulon
    )
    wanted = normalise if signature != "none" else _normalise_for_modes(regulon, normalise, batch, context)
    expression = prepare(data, context, normalise=wanted, batch=batch)
    if normalise and not expression.is_depth_removed:  # clnet 0.1.0 scaled and logged these values too
        context.depends_on("--normalise leaves these values as they are")
    data = expression.matrix
    method, verdict = _choose_method(signature, expression, batch, context)
    with context.stage("match"):
        found = [network.rows_in(data, context) for network in regulon]
        named = np.setdiff1d(np.concatenate(found), [-1])
        rows = candidate_rows(expression, named, method, gene_filter)
    with context.stage("signature"):
        signatures = Signature(expression, rows, named, method, context)
    with context.stage("weights"):
        networks = [
            regulons_of(*each, data, signatures, rules, context) for each in zip(regulon, found, strict=True)
        ]
    names = sorted({name for network in networks for name in network.regulators})
    shape = len(names), len(data.samples)
    purpose = f"The activity of {shape[0]:,} regulators in {shape[1]:,} samples"
    context.require_memory(8 * shape[0] * shape[1], purpose, "Raise --min-targets, or give fewer samples.")
    values = _scores(networks, names, signatures, shape, context)
    signatures.centre_on_depth(values)
    scores = Grid(values, names, data.samples, "regulator")
    _summarise(scores, context)
    _summarise_ranking(method, verdict, networks, len(data.genes), context)
    return {"activity": scores}


def _choose_method(
    signature: Literal["auto"] | Method, expression: Expression, batch: str | None, context: Context
) -> tuple[Method, Verdict | None]:
    """Give the method that was asked for, or else the one that suits the columns, with the reason."""
    if signature != "auto":
        return signature, None
    with context.stage("prepare"):
        verdict = judge_columns(expression, batch is not None)
    if verdict.method == "none":
        context.depends_on("the columns ranked as contrasts")
    if verdict.doubtful:
        context.warn(
            f"{expression.matrix.source}: the values lie about that of no change, as contrasts do. {verdict}"
        )
    return verdict.method, verdict


def _normalise_for_modes(
    networks: list[Network], normalise: bool | None, batch: str | None, context: Context
) -> bool:
    """Where the columns are signatures, samples are compared only to estimate the modes of a network."""
    if batch is not None:
        raise InputError(
            "--batch compares each sample with the others of its batch, and --signature none compares it "
            "with none. Leave one of them out."
        )
    lacks_modes = any(each.mode is None and each.weight is not None for each in networks)
    if normalise and not lacks_modes:
        context.warn(
            "--normalise changes nothing with --signature none, since depth does not change the order of a "
            "column's own genes. To compare samples and remove depth, leave --signature out."
        )
    return bool(normalise) and lacks_modes


def _scores(
    networks: list[Regulons], names: list[str], signature: Signature, shape: tuple[int, int], context: Context
) -> Floats:
    with context.stage("set up"):
        crew = context.crew(partial(_Scorer, networks, names, signature))
    values, most = np.empty(shape), signature.block
    with context.track("Scoring", shape[1]) as advance, context.stage("signature"):
        least = min(most, -(-shape[1] // len(context.budgets)))
        for run, (scores,) in crew.share("samples", _Scorer.score, shape[1], advance, least=least, most=most):
            values[:, run] = scores
    return values


class _Scorer:
    """One device's worker."""

    def __init__(
        self, networks: list[Regulons], names: list[str], signature: Signature, context: Context
    ) -> None:
        self._networks, self._signature, self._context = networks, signature, context
        self._backends = [_backend(network, context) for network in networks]
        self._place = {name: at for at, name in enumerate(names)}

    def score(self, piece: Piece) -> tuple[Floats]:
        block, scores = self._signature.values(piece.items), list[Floats]()
        for network, backend in zip(self._networks, self._backends, strict=True):
            with self._context.stage("ranks"):
                draws = self._signature.ranks(piece.items, block, network.rows)
            with self._context.stage("enrichment"):
                total = sum(backend.activity(*ranks).astype(np.float64) for ranks in draws)
                scores.append(np.multiply(total, UNIT / len(draws)))
        places = [[self._place[name] for name in network.regulators] for network in self._networks]
        return (scores[0] if len(scores) == 1 else _combined(scores, places, len(self._place)),)


def _backend(network: Regulons, context: Context) -> Backend:
    engine = context.engine
    return NumpyBackend(network.weights) if engine is None else OpenCLBackend(engine, network.weights)


def _combined(scores: list[Floats], places: list[list[int]], regulators: int) -> Floats:
    """metaVIPER (Ding et al. 2018): the mean of the networks' scores, each weighted by its own size."""
    weighted, weights = np.zeros((2, regulators, scores[0].shape[1]))
    for score, rows in zip(scores, places, strict=True):
        weighted[rows] += score * np.abs(score)
        weights[rows] += np.abs(score)
    return np.asarray(weighted / np.where(weights > 0, weights, 1))


def _summarise(scores: Grid, context: Context) -> None:
    values, names, (regulators, samples) = scores.values, scores.rows, scores.values.shape
    spread = np.concatenate([values[run].std(axis=1) for run in ops.slices(regulators, 16)])
    figure, title = (values[:, 0], "Furthest from 0") if samples == 1 else (spread, "Most variable (SD)")
    order = np.argsort(-np.abs(figure), kind="stable")
    _keep_for_figures(scores, spread, order, context)
    leaders = ", ".join(f"{names[at]} ({figure[at]:.1f})" for at in order[:3])
    context.summarise(
        f"Scored {regulators:,} regulator{'s' * (regulators > 1)} in {samples:,} "
        f"sample{'s' * (samples > 1)}. {title}: {leaders}.",
        regulators=regulators,
        samples=samples,
    )


def _summarise_ranking(
    method: Method, verdict: Verdict | None, networks: list[Regulons], genes: int, context: Context
) -> None:
    """Say what the genes were ranked by, if the run chose that, and how many were ranked."""
    counts = [len(network.rows) for network in networks]
    span = " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))
    chosen = f"{verdict} " if verdict else ""
    context.summarise(
        f"{chosen}Targets were ranked among {span} of the {genes:,} genes.",
        signature=method,
        ranked_genes=min(counts),
    )


def _keep_for_figures(scores: Grid, spread: Floats, order: NDArray[np.intp], context: Context) -> None:
    values, names, samples = scores.values, np.array(scores.rows, object), np.array(scores.columns, object)
    rows, count = order[:_DRAWN_REGULATORS], min(len(samples), _DRAWN_SAMPLES)
    columns = np.arange(count) * len(samples) // count
    labels = names[rows].tolist(), samples[columns].tolist()
    context.add_figure_data("leaders", lambda: Grid(values[np.ix_(rows, columns)], *labels, "regulator"))
    table = {"regulator": names[order], "sd": spread[order]}
    for title, places in (
        ("highest", values.argmax(axis=1)[order]),
        ("lowest", values.argmin(axis=1)[order]),
    ):
        table |= {title: values[order, places], f"{title}_in": samples[places]}
    context.add_figure_data("regulators", lambda: table)
