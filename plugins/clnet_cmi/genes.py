"""The genes, edges and candidates of a run: checked, and put in order of name."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Expression, GeneList, InputError, Matrix, Network, Symbols, ops
from clnet_cmi.backend import Order, Tuples, all_pairs
from clnet_cmi.factors import find_factors

_LEAST_SAMPLES = 100
_ADVISED_SAMPLES = 250
_TAIL_PERCENT = 35
_MOST_ALIKE = 0.9  # the share of its samples in which a gene may have one value
_BYTES_PER_EDGE = 32
_BYTES_PER_VALUE = 12

Rows = NDArray[np.intp]
_Whole = TypeVar("_Whole", bound=np.integer[Any])


@dataclass(frozen=True)
class Genes:
    """The genes of a run, in order of name, with their ``rows`` in the matrix.

    The ``edges`` are (regulator, target), by target and then by regulator.
    ``order`` has a row for each gene. If any ``factors`` were removed, it goes on with a row for what is left
    of each of the ``modulators``. Either way, ``splitters`` are the rows by which those split the samples.
    """

    names: NDArray[np.object_]
    expression: Expression
    rows: list[int]
    order: Order
    edges: Tuples
    modulators: NDArray[np.int32]
    splitters: NDArray[np.int32]
    factors: int

    @property
    def samples(self) -> int:
        return int(self.order.shape[1])

    @property
    def tail(self) -> int:
        """How many samples are low in a modulator, and how many high."""
        return _tail(self.samples)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the values, since workers on other ranks need only the order."""
        return {name: value for name, value in vars(self).items() if name != "expression"}


def choose_genes(
    expression: Expression,
    regulators: GeneList | None,
    modulators: GeneList | None,
    targets: GeneList | None,
    network: Network | None,
    factors: int | None,
    symbols: Symbols,
    context: Context,
) -> Genes:
    """Find the edges and the candidates among the genes that vary, and sort each one's samples."""
    data = expression.matrix
    regulator_rows, modulator_rows, target_rows = (
        np.arange(len(data.genes)) if each is None else np.unique(each.rows_in(data, context))
        for each in (regulators, modulators, targets)
    )
    if network is not None:
        regulator_rows, target_rows = _edges_in(network, data, regulator_rows, target_rows, context)
    involved = distinct(np.concatenate([regulator_rows, modulator_rows, target_rows])).tolist()
    size = len(involved) * len(data.samples) * _BYTES_PER_VALUE
    context.require_memory(size, f"Ranking {len(involved):,} genes", "List fewer with -m and --targets.")
    involved.sort(key=data.genes.__getitem__)
    rows = ops.drop_constant_genes(expression, context, involved, most_alike=_MOST_ALIKE)
    gene_of_row = np.full(len(data.genes), -1, np.int32)
    gene_of_row[rows] = np.arange(len(rows))

    def kept(role: str, listed: Rows) -> NDArray[np.int32]:
        genes = distinct(gene_of_row[listed])
        if genes[-1] < 0:
            raise InputError(f"{data.source}: every {role} barely varies between samples. List some that do.")
        return genes[genes >= 0]

    kept_regulators, kept_targets = kept("regulator", regulator_rows), kept("target", target_rows)
    candidates = kept("modulator", modulator_rows)
    if network is None:
        count = len(kept_regulators) * len(kept_targets)
        size = count * _BYTES_PER_EDGE
        context.require_memory(size, f"A list of {count:,} edges", "Give --network instead.")
        edges = all_pairs(kept_regulators, kept_targets)
    else:
        regulator, target = gene_of_row[regulator_rows], gene_of_row[target_rows]
        codes = target.astype(np.int64) * len(rows) + regulator
        codes = distinct(codes[(regulator >= 0) & (target >= 0)])
        edges = np.array(np.divmod(codes, len(rows))[::-1], np.int32)
    edges = edges.compress(edges[0] != edges[1], axis=1)
    if not edges.size:
        raise InputError(
            f"{data.source}: no edge joins two different genes that vary. Give other regulators or targets."
        )
    names = np.array([data.genes[row] for row in rows], object)
    with context.stage("factors"):
        shared = find_factors(expression, factors, symbols, context)
    if shared is None:
        order = ops.sort_genes(expression, rows, context.seed, engine=context.engine)
        return Genes(names, expression, rows, order, edges, candidates, splitters=candidates, factors=0)

    order = np.empty((len(rows) + len(candidates), len(data.samples)), np.uint32)
    splitters = np.arange(len(rows), len(order), dtype=np.int32)

    def sort_residuals(chunk: slice) -> None:
        order[splitters[chunk]] = np.argsort(shared.remove(order[candidates[chunk]]), axis=1)

    ops.sort_genes(expression, rows, context.seed, out=order[: len(rows)], engine=context.engine)
    with ops.one_blas_thread():  # the blocks keep the cores busy
        ops.for_each(sort_residuals, ops.row_blocks(len(candidates), len(data.samples)))
    return Genes(names, expression, rows, order, edges, candidates, splitters, len(shared.shares))


def distinct(numbers: NDArray[_Whole]) -> NDArray[_Whole]:
    """Return the distinct numbers, rising. NumPy's ``unique`` hashes them, and takes many times as long."""
    rising = np.sort(numbers)
    return np.concatenate([rising[:1], rising[1:][rising[1:] != rising[:-1]]])


def _tail(samples: int) -> int:
    return samples * _TAIL_PERCENT // 100


def _edges_in(
    network: Network, data: Matrix, regulators: Rows, targets: Rows, context: Context
) -> tuple[Rows, Rows]:
    """Return the rows of the regulator and the target of each edge that has both in the lists."""
    rows = network.rows_in(data, context)
    first, second = rows[network.regulator], rows[network.target]
    chosen = np.isin(first, regulators) & np.isin(second, targets)
    if not chosen.any():
        raise InputError(
            f"{network.source}: none of its edges has both a regulator and a target that are in "
            f"{data.source} and in the lists, if any. Check -r and --targets against the network."
        )
    return first[chosen], second[chosen]


def check_samples(data: Matrix, context: Context) -> None:
    """Refuse too few or too many samples, and warn of few."""
    ops.check_samples(
        data,
        context,
        "It",
        least=_LEAST_SAMPLES,
        advised=_ADVISED_SAMPLES,
        most=ops.Estimator.MAX_SAMPLES,
        findings="modulators",
        reason=f"cmi compares MI between the {_TAIL_PERCENT}% of samples that are lowest in a modulator and "
        f"the {_TAIL_PERCENT}% that are highest, here {_tail(len(data.samples)):,} each, and MI from fewer "
        f"than {_tail(_LEAST_SAMPLES)} is mostly noise.",
    )
