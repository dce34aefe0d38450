"""From a network to the edges that are scored, and to the genes among which its targets are ranked.

Ranks are relative. Among few genes, the targets of one active regulator push all the others down.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Expression, InputError, Matrix, Network, Symbols, ops
from clnet_activity.signature import Floats, Scaling, Signature, spaced_profiles

Method = Literal["area", "ulm", "aucell"]

_NEARLY_ALL = 0.9  # of the genes
_LEAST_TO_CORRELATE = 20
_MOST_SHARE = 0.25  # of the ranked genes, in one regulon
_GIVE_MODES = "To give the modes, add a column mor, from -1 to 1."


@dataclass(frozen=True)
class Rules:
    """The options that choose the targets and the ranked genes."""

    method: Method
    min_targets: int
    max_targets: int | None
    gene_filter: bool | None

    def __post_init__(self) -> None:
        if self.max_targets is not None and self.max_targets < self.min_targets:
            raise InputError(
                f"--max-targets is {self.max_targets}, so no regulator can have the {self.min_targets} of "
                "--min-targets. Raise the one or lower the other."
            )

    def estimates_modes(self, network: Network) -> bool:
        """Tell whether the modes are to be taken from the matrix. AUCell has no use for them."""
        return network.mode is None and network.weight is not None and self.method != "aucell"


@dataclass(frozen=True)
class Regulons:
    """A network that is ready to score.

    A regulator's edges run from its entry in ``starts`` to the next, and it has at least one. The ``targets``
    index ``rows``, the ranked genes.
    """

    regulators: list[str]
    rows: NDArray[np.intp]
    starts: NDArray[np.intp]
    targets: NDArray[np.intp]
    mode: Floats
    weight: Floats

    @property
    def owners(self) -> NDArray[np.intp]:
        """Each edge's regulator."""
        return np.arange(len(self.regulators)).repeat(np.diff(self.starts))

    def numbers_in(self, names: list[str]) -> NDArray[np.intp]:
        """Return each regulator's index among the ``names``, which are those of all the run's networks."""
        number_of = {name: number for number, name in enumerate(names)}
        return np.array([number_of[name] for name in self.regulators], np.intp)

    def over_each(self, operation: np.ufunc, values: Floats) -> Floats:
        """Reduce the edges' values within each regulon, and give each edge its regulon's result."""
        return np.repeat(operation.reduceat(values, self.starts[:-1]), np.diff(self.starts))

    def directions(self) -> Floats:
        """Return each edge's mode times its weight, scaled so that a regulon's squares sum to 1, or are 0."""
        signed = self.mode * self.weight / self.over_each(np.maximum, self.weight)
        lengths = np.sqrt(self.over_each(np.add, signed * signed))
        return np.asarray(signed / np.where(lengths > 0, lengths, 1))

    def among(self, rows: NDArray[np.intp]) -> "Regulons":
        """Return the network among only those of its genes that are in these ``rows``."""
        is_kept = np.isin(self.rows, rows)
        edges = is_kept[self.targets]
        owners, starts = np.unique(self.owners[edges], return_index=True)
        return Regulons(
            [self.regulators[owner] for owner in owners.tolist()],
            self.rows[is_kept],
            np.append(starts, edges.sum()),
            (np.cumsum(is_kept) - 1)[self.targets[edges]],
            self.mode[edges],
            self.weight[edges],
        )


def least_targets(min_targets: int | None, group_by: str | None) -> int:
    """Return --min-targets or its default. A small regulon's scores are noisy, which a test allows for."""
    return min_targets or (25 if group_by is None else 10)


def candidate_rows(
    expression: Expression, network_rows: NDArray[np.intp], scaling: Scaling, gene_filter: bool | None
) -> NDArray[np.intp]:
    """Return the rows that any network may rank, given those of the networks' own genes."""
    if gene_filter:
        return network_rows
    data = expression.matrix
    if gene_filter is False or scaling == "none" or expression.is_depth_removed:
        return np.arange(len(data.genes))
    # The z-scores of a gene that is seldom seen are nearly all just below 0, which would lift every target.
    values = spaced_profiles(data)
    seen = (values > values.min(axis=0)).mean(axis=0)
    return np.union1d(network_rows, np.flatnonzero(2 * seen >= np.median(seen[network_rows])))


def regulons_of(
    network: Network,
    rows: NDArray[np.intp],
    signature: Signature,
    rules: Rules,
    symbols: Symbols,
    context: Context,
) -> Regulons:
    """Choose a network's edges. ``rows`` has each of its names' row in the matrix, or -1."""
    rows = np.where((rows >= 0) & signature.usable[rows], rows, -1)
    weight = np.ones(len(network.target)) if network.weight is None else network.weight
    edges = np.flatnonzero((rows[network.target] >= 0) & (weight > 0))
    if rules.estimates_modes(network):
        edges = _to_correlate(network, edges, rows, signature.matrix, context)
    edges = edges[np.argsort(network.regulator[edges], kind="stable")]
    if rules.max_targets is not None:
        edges = _strongest(network, edges, rules.max_targets)
    usable = np.flatnonzero(signature.usable)
    # As in viper, this counts the regulons that are then dropped.
    own = np.intersect1d(usable, rows[np.concatenate([network.regulator, network.target[edges]])])
    # By default aREA ranks only the network's own genes, as in viper, if the others are too few to matter.
    is_nearly_all = rules.method == "area" and len(own) >= _NEARLY_ALL * len(usable)
    only_own = is_nearly_all if rules.gene_filter is None else rules.gene_filter
    ranked = own if only_own else usable
    if rules.gene_filter is None and len(ranked) > len(own):
        context.depends_on("targets ranked among all genes")

    sizes = np.bincount(network.regulator[edges], minlength=len(network.names))
    _report_sizes(network, sizes, signature.matrix, rules.min_targets, symbols, context)
    if sizes.max() > _MOST_SHARE * len(ranked) and len(ranked) == len(own) and rules.gene_filter is not False:
        remedy = "Leave out --gene-filter." if rules.gene_filter else "Give a matrix of all the genes."
        context.warn(
            f"{network.source}: only its {len(ranked):,} genes are ranked, and {sizes.max():,} of them are "
            f"targets of {network.names[sizes.argmax()]}. Targets are then ranked largely against each "
            f"other, which shrinks or reverses scores. {remedy}"
        )
    kept = sizes >= rules.min_targets
    edges = edges[kept[network.regulator[edges]]]
    starts = np.concatenate([[0], np.cumsum(sizes[kept])])
    targets = np.searchsorted(ranked, rows[network.target[edges]])
    mode = _modes(network, edges, rows, signature, rules, context)
    regulators = [network.names[at] for at in np.flatnonzero(kept)]
    return Regulons(regulators, ranked, starts, targets, mode, weight[edges])


def _strongest(network: Network, edges: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    if network.weight is None or len(np.unique(network.weight[edges])) == 1:
        raise InputError(
            f"{network.source}: its edges weigh the same, so --max-targets cannot choose among them. Leave "
            "it out."
        )
    edges = edges[np.lexsort((-network.weight[edges], network.regulator[edges]))]
    regulator = network.regulator[edges]
    return edges[np.arange(len(edges)) - np.searchsorted(regulator, regulator) < most]


def _report_sizes(
    network: Network, sizes: NDArray[np.intp], data: Matrix, least: int, symbols: Symbols, context: Context
) -> None:
    if not sizes.any():
        raise InputError(
            f"{network.source}: none of its edges has both a weight above 0 and a target that varies in "
            f"{data.source}. Check that the two belong together."
        )
    if sizes.max() < least:
        raise InputError(
            f"{network.source}: no regulator has {least} targets in {data.source}; the most is "
            f"{sizes.max()}. Lower --min-targets, or give a larger network."
        )
    regulators = np.unique(network.regulator)
    if len(small := regulators[sizes[regulators] < least]):
        context.warn(
            f"{network.source}: {len(small):,} of its {len(regulators):,} regulators have fewer than {least} "
            f"targets in {data.source} (--min-targets), and are not scored: "
            f"{ops.examples(symbols.label(network.names[at]) for at in small)}."
        )


def _to_correlate(
    network: Network, edges: NDArray[np.intp], rows: NDArray[np.intp], data: Matrix, context: Context
) -> NDArray[np.intp]:
    """Return the edges whose modes can be estimated from the matrix, and say that they will be.

    Weights without signs come from an inference that cannot tell the signs.
    """
    absent = rows[network.regulator] < 0
    if len(data.samples) < _LEAST_TO_CORRELATE or absent.all():
        raise InputError(
            f"{network.source}: its edges have weights but no modes. To take those from {data.source}, that "
            f"must have the regulators and at least {_LEAST_TO_CORRELATE} samples. {_GIVE_MODES}"
        )
    names = ops.examples(network.names[at] for at in np.unique(network.regulator[absent]))
    message = (
        f"{network.source}: its edges have no modes, so each gets its rank correlation in {data.source}."
    )
    if names:
        message += f" That leaves no targets for regulators that are absent or constant there: {names}."
    context.warn(f"{message} {_GIVE_MODES}")
    return edges[~absent[edges]]


def _modes(
    network: Network,
    edges: NDArray[np.intp],
    rows: NDArray[np.intp],
    signature: Signature,
    rules: Rules,
    context: Context,
) -> Floats:
    if rules.estimates_modes(network):
        return signature.spearman(rows[network.regulator[edges]], rows[network.target[edges]])
    if rules.method == "aucell":
        if network.mode is not None and (repressed := np.count_nonzero(network.mode[edges] < 0)):
            context.warn(
                f"{network.source}: AUCell takes no account of modes, so {repressed:,} of {len(edges):,} "
                "targets count as activated although they are repressed. --method area and ulm use the modes."
            )
    elif network.mode is not None:
        return network.mode[edges]
    else:
        say = context.warn if rules.method == "area" else context.note  # ULM is usual for plain gene sets
        say(f"{network.source}: its edges have no modes, so each is taken as activation. {_GIVE_MODES}")
    return np.ones(len(edges))
