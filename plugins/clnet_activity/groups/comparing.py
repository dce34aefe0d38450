"""Testing every contrast: its regulators' scores, its genes, and their enrichment among the targets."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Expression, Grid, ops
from clnet_activity.groups.depth import MOST_WITHOUT_COUNTS, DepthCheck
from clnet_activity.groups.genes import Genes, Levels
from clnet_activity.groups.leading_edge import Targets, locate_targets
from clnet_activity.groups.linear_model import Prior, Tests
from clnet_activity.groups.model import Model
from clnet_activity.groups.permutations import LEAST_LABELLINGS, Labels, Permuter
from clnet_activity.groups.study import Contrast, Study
from clnet_activity.regulons import Method, Regulons
from clnet_activity.signature import Floats

FDR = 0.05


@dataclass
class Outcome:
    """What was found in one contrast. ``genes`` are the tests of the matrix's ``rows``."""

    contrast: Contrast
    regulators: Tests
    enrichment: Floats
    enrichment_pvalue: Floats
    rows: NDArray[np.intp]
    genes: Tests
    targets: Targets | None = None

    @property
    def hits(self) -> int:
        """The number of regulators that differ significantly."""
        return int(np.count_nonzero(self.regulators.qvalue <= FDR))

    @property
    def order(self) -> NDArray[np.intp]:
        """The regulators, from the most significant. Without a test, from the largest difference."""
        merit = self.regulators.z if self.contrast.tested else self.regulators.difference
        return np.argsort(-np.abs(merit), kind="stable")


@dataclass(frozen=True)
class Comparison:
    """The ``outcomes`` of a study. ``scores`` is its units by the regulators."""

    study: Study
    regulators: list[str]
    scores: Floats
    genes: Genes
    outcomes: list[Outcome]
    unequal_depths: list[str]  # the contrasts that a ``DepthCheck`` weakened

    def by_findings(self) -> list[Outcome]:
        """Return the outcomes from the one with the most hits. Those that were not tested come last."""
        return sorted(self.outcomes, key=lambda each: (not each.contrast.tested, -each.hits))


@dataclass
class _Notes:
    """The contrasts of which there is something to say."""

    weakened: list[str] = field(default_factory=list)
    too_unequal: list[str] = field(default_factory=list)
    too_few_labellings: list[str] = field(default_factory=list)
    no_genes: list[str] = field(default_factory=list)


def compare_groups(
    study: Study,
    activity: Grid,
    networks: list[Regulons],
    expression: Expression,
    method: Method,
    permutations: int,
    context: Context,
) -> Comparison:
    """Test each contrast of the study, given each sample's ``activity``."""
    names, notes = list(activity.rows), _Notes()
    with context.stage("contrasts"):
        scores = Model(_of_units(activity.values.T, study), study.design, Prior.of_regulators)
        # AUCell's scores are mostly near 0 and a few far above, which would pass for a small group's change.
        to_test = replace(scores, values=np.sqrt(scores.values)) if method == "aucell" else scores
        genes = Genes(expression, study, context)
        depth = DepthCheck(expression, study, networks, names) if genes.are_cells else None
    permuter = Permuter(names, permutations, context) if permutations else None
    outcomes, nothing = [], np.full(len(names), np.nan)
    for contrast in study.contrasts:
        with context.stage("contrasts"):
            ratio = depth.ratio(contrast) if depth else 1
            if ratio > MOST_WITHOUT_COUNTS and not expression.has_counts:
                contrast = contrast._replace(tested=False)
                notes.too_unequal.append(f"{contrast.title} ({ratio:.1f} times)")
            tests = to_test.for_contrast(contrast).tests(contrast)
            if to_test is not scores:
                tests = tests._replace(difference=scores.tests(contrast._replace(tested=False)).difference)
            if depth and ratio > 1 and expression.has_counts:
                tests = depth.weaker(tests, contrast)
                notes.weakened.append(contrast.title)
            outcome = Outcome(
                contrast, tests, nothing, nothing, np.empty(0, np.intp), Tests(*np.empty((5, 0)))
            )
            outcomes.append(outcome)
            if not (found := genes.levels_for(contrast)):
                notes.no_genes.append(contrast.title)
            elif not _add_genes(outcome, *found, networks, names, permuter):
                notes.too_few_labellings.append(contrast.title)
    _warn(expression.matrix.source, study, genes.are_lone_cells, notes, context)
    return Comparison(study, names, scores.values, genes, outcomes, notes.weakened)


def _of_units(scores: Floats, study: Study) -> Floats:
    """Return the mean of each unit's samples."""
    if np.array_equal(study.unit_of, np.arange(len(scores))):
        return scores
    members = study.members
    parts = ops.thread_map(lambda some: members @ scores[:, some], ops.slices(scores.shape[1], 16))
    return np.asarray(np.hstack(list(parts)) / members.sum(axis=1)[:, None])


def _add_genes(
    outcome: Outcome,
    levels: Levels,
    contrast: Contrast,
    networks: list[Regulons],
    names: list[str],
    permuter: Permuter | None,
) -> bool:
    """Add what the genes' own tests show. Return False if there are too few ways to permute the labels."""
    outcome.rows, outcome.genes = levels.rows, levels.model.tests(contrast)
    networks = [each for each in (network.among(levels.rows) for network in networks) if each.regulators]
    if not (contrast.tested and networks):
        return True
    changes = outcome.regulators.difference
    outcome.targets = locate_targets(networks, names, changes, levels.rows, outcome.genes.t)
    if permuter is None:
        return True
    labels = Labels.of(levels.model.design, contrast)
    if labels.labellings() < LEAST_LABELLINGS:
        return False
    outcome.enrichment, outcome.enrichment_pvalue = permuter.test(contrast.title, levels, labels, networks)
    return True


def _warn(source: str, study: Study, are_lone_cells: bool, notes: _Notes, context: Context) -> None:
    if are_lone_cells:
        context.warn(
            f"{source}: each cell counts as a replicate, so the p-values hold for these cells and not for "
            "other donors or cultures. If the cells come from several, name their column with --pool-by."
        )
    if notes.too_unequal:
        context.warn(
            f"{source}: the two sides differ in sequencing depth in {ops.examples(notes.too_unequal)}. "
            "Without the counts that would pass for a difference in activity, so nothing is tested there. "
            "Give raw or log-normalised counts (in an h5ad file, with --layer). If the depths are biology, "
            "such as the cells' sizes, --no-normalise tests the values as they are."
        )
    within = f" that share a value of {study.blocks}" if study.design.blocks.any() else ""
    if notes.too_few_labellings:
        context.warn(
            f"{source}: the labels of {ops.examples(notes.too_few_labellings)} can be permuted in fewer than "
            f"{LEAST_LABELLINGS} ways, so enrichment and its p-value are NA. They take about five replicates "
            f"a side{within}, or seven pairs. The other columns do not need them."
        )
    if notes.no_genes:
        context.warn(
            f"{source}: no gene can be tested in {ops.examples(notes.no_genes)}, so there is no signature, "
            f"enrichment or leading edge. That takes genes that vary, with enough counts in samples{within}."
        )
