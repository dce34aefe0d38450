"""The genes, edges and candidates of a run: checked, and put in order of name."""

from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from clnet import Context, Expression, GeneList, InputError, Matrix, Network, ops
from clnet_cmi.backend import Order, Tuples, all_pairs
from clnet_cmi.factors import find_factors, gene_blocks

MIN_SAMPLES = 100
_ADVISED_SAMPLES = 250
_TAIL_PERCENT = 35
_MOST_ALIKE = 0.9  # the share of its samples in which a gene may have one value
_BYTES_PER_EDGE = 32
_BYTES_PER_VALUE = 12

Rows = NDArray[np.intp]
_Whole = TypeVar("_Whole", bound=np.integer[Any])


@dataclass(frozen=True)
class Genes:
    """Genes are in order of name. The ``edges`` are (regulator, target), by target and then by regulator.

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

    def centred_ranks(self, genes: NDArray[np.intp]) -> NDArray[np.int32]:
        """Give these genes' ``ops.centred_ranks``."""

        def rank(run: slice) -> NDArray[np.int32]:
            values = self.expression.adjusted([self.rows[gene] for gene in genes[run]])
            return ops.centred_ranks(values, self.order[genes[run]])

        return np.concatenate(list(ops.thread_map(rank, gene_blocks(len(genes), self.samples))))


def sort_genes(
    expression: Expression,
    regulators: GeneList | None,
    modulators: GeneList | None,
    targets: GeneList | None,
    network: Network | None,
    factors: int | None,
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
    rows = _varying(expression, sorted(involved, key=data.genes.__getitem__), context)
    place = np.full(len(data.genes), -1, np.int32)
    place[rows] = np.arange(len(rows))

    def kept(role: str, listed: Rows) -> NDArray[np.int32]:
        places = distinct(place[listed])
        if places[-1] < 0:
            raise InputError(f"{data.source}: every {role} barely varies between samples. List some that do.")
        return places[places >= 0]

    ends = kept("regulator", regulator_rows), kept("target", target_rows)
    candidates = kept("modulator", modulator_rows)
    if network is None:
        count = len(ends[0]) * len(ends[1])
        context.require_memory(
            count * _BYTES_PER_EDGE, f"A list of {count:,} edges", "Give --network instead."
        )
        edges = all_pairs(*ends)
    else:
        pairs = place[target_rows].astype(np.int64) * len(rows) + place[regulator_rows]
        pairs = distinct(pairs[(place[target_rows] >= 0) & (place[regulator_rows] >= 0)])
        edges = np.array(np.divmod(pairs, len(rows))[::-1], np.int32)
    edges = edges.compress(edges[0] != edges[1], axis=1)
    if not edges.size:
        raise InputError(
            f"{data.source}: no edge joins two different genes that vary. Give other regulators or targets."
        )
    names = [data.genes[row] for row in rows]
    with context.stage("factors"):
        shared = find_factors(expression, factors, context)
    samples, removed = len(data.samples), len(shared.shares) if shared else 0
    splitters = np.arange(len(candidates), dtype=np.int32) + len(rows) if shared else candidates
    order = np.empty((len(rows) + (len(candidates) if shared else 0), samples), np.uint32)

    def sort(run: slice) -> None:
        order[run] = ops.sorted_order(expression.adjusted(rows[run]), names[run], context.seed)

    def sort_what_is_left(shared: ops.SharedFactors, run: slice) -> None:
        order[splitters[run]] = np.argsort(shared.remove(order[candidates[run]]), axis=1)

    list(ops.thread_map(sort, gene_blocks(len(rows), samples)))
    if shared:
        with threadpool_limits(1, "blas"):  # the blocks keep the cores busy
            list(ops.thread_map(partial(sort_what_is_left, shared), gene_blocks(len(candidates), samples)))
    return Genes(np.array(names, object), expression, rows, order, edges, candidates, splitters, removed)


def distinct(numbers: NDArray[_Whole]) -> NDArray[_Whole]:
    """Rising. NumPy's ``unique`` hashes them, which takes many times as long."""
    rising = np.sort(numbers)
    return np.concatenate([rising[:1], rising[1:][rising[1:] != rising[:-1]]])


def _tail(samples: int) -> int:
    return samples * _TAIL_PERCENT // 100


def _edges_in(
    network: Network, data: Matrix, regulators: Rows, targets: Rows, context: Context
) -> tuple[Rows, Rows]:
    rows = network.rows_in(data, context)
    first, second = rows[network.regulator], rows[network.target]
    chosen = np.isin(first, regulators) & np.isin(second, targets)
    if not chosen.any():
        raise InputError(
            f"{network.source}: none of its edges has both a regulator and a target that are in "
            f"{data.source} and in the lists, if any. Check -r and --targets against the network."
        )
    return first[chosen], second[chosen]


def _varying(expression: Expression, rows: list[int], context: Context) -> list[int]:
    data = expression.matrix
    size = len(rows) * len(data.samples) * _BYTES_PER_VALUE
    context.require_memory(size, f"Ranking {len(rows):,} genes", "List fewer with -m and --targets.")

    def is_flat(run: slice) -> NDArray[np.bool_]:
        """A value that fills most of a row is its median."""
        block, middle = expression.observed(rows[run]), len(data.samples) // 2
        return np.asarray((block == np.partition(block, middle)[:, middle, None]).mean(axis=1) > _MOST_ALIKE)

    flat = np.concatenate(list(ops.thread_map(is_flat, gene_blocks(len(rows), len(data.samples)))))
    if not flat.any():
        return rows
    context.warn(
        f"{data.source}: genes with one value in over {_MOST_ALIKE:.0%} of the samples are set aside "
        f"({flat.sum():,}): {ops.examples(data.genes[rows[at]] for at in np.flatnonzero(flat))}."
    )
    return [rows[at] for at in np.flatnonzero(~flat)]


def check_samples(data: Matrix, context: Context) -> None:
    """Refuse too few or too many samples, and warn of few."""
    samples = len(data.samples)
    halves = (
        f"cmi compares MI between the {_TAIL_PERCENT}% of samples that are lowest in a modulator and the "
        f"{_TAIL_PERCENT}% that are highest, here {_tail(samples):,} each"
    )
    if samples < MIN_SAMPLES:
        raise InputError(
            f"{data.source}: too few samples ({samples}). {halves}, and MI from fewer than "
            f"{_tail(MIN_SAMPLES)} is mostly noise. It needs {MIN_SAMPLES} samples, and {_ADVISED_SAMPLES} "
            "or more to find much. Add samples; if they are the rows, use --transpose."
        )
    if samples > ops.Estimator.MAX_SAMPLES:
        raise InputError(
            f"{data.source}: too many samples ({samples:,}). Keep at most {ops.Estimator.MAX_SAMPLES:,}."
        )
    if samples < _ADVISED_SAMPLES:
        context.warn(
            f"{data.source} has {samples} samples. {halves}. With fewer than {_ADVISED_SAMPLES} samples, "
            "only the strongest modulators can be told from chance."
        )
