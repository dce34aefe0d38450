"""Choosing a network's regulators and targets."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from clnet.data.symbols import Symbols
from clnet.inputs.gene_list import GeneList
from clnet.ops.context import RunContext
from clnet.ops.genes import drop_constant_genes
from clnet.ops.networks.exports import ExportFormat, check_names
from clnet.ops.preparation.expression import Expression
from clnet.ops.symbols import gene_symbols
from clnet.util.errors import InputError


@dataclass(frozen=True)
class Genes:
    """A network's genes: the regulators by name, then the others by name, whatever the order in the file.

    Parameters
    ----------
    names
        An array of their names. Edges and matrices of scores refer to a gene by its index here.
    regulators
        How many of the first genes are regulators.
    rows, expression
        Each gene's row in the prepared matrix, whose values are ``expression.adjusted(rows)``.
    symbols
        What tables and pages show beside the names, if those are ids.
    """

    names: NDArray[np.object_]
    regulators: int
    rows: list[int]
    expression: Expression
    symbols: Symbols = field(default_factory=Symbols)


def choose_genes(
    expression: Expression,
    regulators: GeneList | None,
    context: RunContext,
    export: Sequence[ExportFormat] | None = None,
) -> Genes:
    """Return the genes that vary, regulators first. The constant ones get a warning.

    Parameters
    ----------
    expression, context
        What ``clnet.prepare`` returned, and the run's context.
    regulators
        None makes every gene a regulator.
    export
        The formats that will be written. A name that one cannot hold is refused now, before the work.
    """
    data = expression.matrix
    listed = set(range(len(data.genes)) if regulators is None else regulators.rows_in(data, context))
    rows = sorted(drop_constant_genes(expression, context), key=lambda row: row not in listed)
    if len(rows) < 2:
        raise InputError(
            f"{data.source}: {len(rows)} of its {len(data.genes):,} genes vary between samples, and a "
            "network needs at least 2. Check that this is the expression matrix, with genes in rows."
        )
    if rows[0] not in listed:
        raise InputError(
            f"{data.source}: every regulator in it is constant across the samples. List some that vary."
        )
    names = [data.genes[row] for row in rows]
    check_names(export or [], names, data.source)
    symbols = gene_symbols(data, context, lists=[regulators])
    return Genes(np.array(names, object), len(listed.intersection(rows)), rows, expression, symbols)
