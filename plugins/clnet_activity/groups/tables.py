"""The tables of the contrasts, and their lines in the summary."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Coded, Context, Symbols, Table, ops
from clnet_activity.groups.comparing import FDR, Comparison, Outcome
from clnet_activity.regulons import Regulons

_SUMMARISED, _NAMED = 5, 4  # contrasts, and the regulators of each on either side


def make_tables(
    comparison: Comparison, networks: list[Regulons], genes: Sequence[str], symbols: Symbols
) -> dict[str, Table]:
    """Return the tables of the regulators, of the genes and of the leading edges."""
    outcomes, names = comparison.outcomes, comparison.regulators
    groups = [each.contrast.name for each in outcomes]
    targets = np.zeros(len(names), np.int64)
    for network in networks:
        np.maximum.at(targets, network.numbers_in(names), np.diff(network.starts))

    contrasts = _stacked([_regulator_rows(each, targets) for each in outcomes], groups, regulator=names)
    signatures = _stacked(list(map(_gene_rows, outcomes)), groups, gene=genes)
    titles = Coded([each.contrast.title for each in outcomes], signatures["group"].codes)
    signatures = {"contrast": titles, **signatures}
    # A reader may go by the symbols. Those of a built-in list would leave it a signature of regulators alone.
    tested = np.unique(signatures["gene"].codes).tolist()
    are_most_named = 2 * sum(genes[row] in symbols.known for row in tested) > len(tested)
    edges = _stacked(list(map(_leading_rows, outcomes)), groups, regulator=names, target=genes)
    return {
        "contrasts": symbols.add_columns(contrasts, "regulator"),
        "signatures": symbols.add_columns(signatures, "gene") if are_most_named else signatures,
        "leading_edge": symbols.add_columns(edges, "regulator", "target"),
    }


def _regulator_rows(outcome: Outcome, targets: NDArray[np.intp]) -> dict[str, NDArray[Any]]:
    tests, order = outcome.regulators, outcome.order
    columns = {"targets": targets, "difference": tests.difference, "z": tests.z}
    columns |= {"pvalue": tests.pvalue, "qvalue": tests.qvalue}
    columns |= {"enrichment": outcome.enrichment, "enrichment_pvalue": outcome.enrichment_pvalue}
    return {"regulator": order} | {name: values[order] for name, values in columns.items()}


def _gene_rows(outcome: Outcome) -> dict[str, NDArray[Any]]:
    tests = outcome.genes
    order = np.lexsort((-np.abs(tests.difference), -np.abs(tests.t)))
    columns = {"gene": outcome.rows, "logFC": tests.difference, "t": tests.t}
    columns |= {"pvalue": tests.pvalue, "qvalue": tests.qvalue}
    return {name: values[order] for name, values in columns.items()}


def _leading_rows(outcome: Outcome) -> dict[str, NDArray[Any]]:
    if (targets := outcome.targets) is None:
        return {
            "regulator": outcome.rows[:0],
            "target": outcome.rows[:0],
            "mode": np.empty(0),
            "t": np.empty(0),
        }
    edges = np.flatnonzero(targets.is_leading)
    edges = edges[np.argsort(np.argsort(outcome.order)[targets.regulator[edges]], kind="stable")]
    columns = {"regulator": targets.regulator, "target": targets.row, "mode": targets.mode, "t": targets.t}
    return {name: values[edges] for name, values in columns.items()}


def _stacked(
    parts: list[dict[str, NDArray[Any]]], groups: list[str], **labels: Sequence[str]
) -> dict[str, Any]:
    """Put the groups' rows under each other. The columns named in ``labels`` index those, and NaN is NA."""
    sizes = [len(next(iter(part.values()))) for part in parts]
    table: dict[str, Any] = {"group": Coded(groups, np.arange(len(parts)).repeat(sizes))}
    for name in parts[0]:
        values = np.concatenate([part[name] for part in parts])
        if name in labels:
            table[name] = Coded(labels[name], values)
        else:
            table[name] = np.ma.masked_invalid(values) if np.isnan(values).any() else values
    return table


def summarise(comparison: Comparison, symbols: Symbols, context: Context) -> None:
    """Name the leading regulators of the contrasts that have the most."""
    study, outcomes = comparison.study, comparison.outcomes
    for outcome in comparison.by_findings()[:_SUMMARISED]:
        context.summarise(_describe(outcome, comparison, symbols))
    line = f"{ops.plural(len(outcomes), 'contrast')} of {study.grouping.group_by} compared "
    line += ops.plural(study.units, "cell" if comparison.genes.are_lone_cells else study.noun)
    line += f", with {study.blocks} as a covariate" if study.blocks else ""
    context.summarise(
        f"{line}. The genes were tested on {comparison.genes.scale}.",
        contrasts=len(outcomes),
        significant=sum(each.hits for each in outcomes),
        replicates=study.units,
        blocks=study.blocks,
        gene_scale=comparison.genes.scale,
    )
    if len(study.group_names) == 2 and study.grouping.control is None:
        context.summarise("The two contrasts mirror each other. --control names the group to compare with.")
    if unequal := comparison.unequal_depths:
        context.summarise(
            f"The cells of {ops.examples(unequal, 3)} differ in depth, so there a regulator's test is "
            "the weaker of those on its scores and on its targets' scaled counts.",
            unequal_depths=len(unequal),
        )


def _describe(outcome: Outcome, comparison: Comparison, symbols: Symbols) -> str:
    contrast, tests = outcome.contrast, outcome.regulators
    line = f"{contrast.with_sizes}: "
    if not contrast.tested:
        return f"{line}not tested; a warning says why."
    line += f"{outcome.hits:,} of {ops.plural(len(tests.z), 'regulator')} differ at FDR {FDR}."
    significant = outcome.order[: outcome.hits]
    for side, sign in (("More active", 1), ("Less active", -1)):
        if len(own := significant[np.sign(tests.z[significant]) == sign]):
            names = symbols.labels(comparison.regulators[at] for at in own[:_NAMED])
            line += f" {side}: {ops.leaders(names.__getitem__, tests.z[own], _NAMED)}."
    return line
