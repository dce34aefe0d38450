"""Testing every contrast: its regulators' scores, its genes, and their enrichment among the targets."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Expression, Grid, ops
from clnet_activity.groups.depth import DepthCheck
from clnet_activity.groups.genes import Genes, Levels
from clnet_activity.groups.leading_edge import Targets, locate_targets
from clnet_activity.groups.linear_model import Fit, Prior, Tests, membership, moderated_tests
from clnet_activity.groups.permutations import LEAST_LABELLINGS, Labels, Permuter
from clnet_activity.groups.study import Contrast, Study
from clnet_activity.regulons import Regulons
from clnet_activity.signature import Floats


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
    def order(self) -> NDArray[np.intp]:
        """The regulators, from the most significant. Without a test, from the largest difference."""
        merit = self.regulators.z if self.contrast.tested else self.regulators.difference
        return np.argsort(-np.abs(merit), kind="stable")


@dataclass(frozen=True)
class Comparison:
    """The ``outcomes`` of a study. ``scores`` is its units by the regulators, and ``fit`` their model."""

    study: Study
    regulators: list[str]
    scores: Floats
    fit: Fit
    genes: Genes
    outcomes: list[Outcome]
    unequal_depths: list[str]  # the contrasts that a ``DepthCheck`` weakened


def compare_groups(
    study: Study,
    activity: Grid,
    networks: list[Regulons],
    expression: Expression,
    permutations: int,
    context: Context,
) -> Comparison:
    """Test each contrast of the study, given each sample's ``activity``."""
    names, design = list(activity.rows), study.design
    with context.stage("contrasts"):
        scores = _of_units(activity.values.T, study)
        fit = design.fit(scores)
        prior = Prior.of_regulators(fit.variances, design.df) if design.df else None
        genes = Genes(expression, study, context)
        check = (
            DepthCheck(expression, study, networks, names)
            if genes.are_cells and expression.has_counts
            else None
        )
    permuter = Permuter(names, permutations, context) if permutations else None
    outcomes, too_few, no_genes, unequal = [], [], [], []
    for contrast in study.contrasts:
        with context.stage("contrasts"):
            weights = design.weights(contrast.group, contrast.others)
            tests = moderated_tests(design, fit, prior if contrast.tested else None, weights)
            if check and contrast.tested and check.differs(contrast):
                tests = check.weaker(tests, contrast)
                unequal.append(contrast.title)
            nothing = np.full(len(names), np.nan)
            outcome = Outcome(
                contrast, tests, nothing, nothing, np.empty(0, np.intp), Tests(*np.empty((5, 0)))
            )
            outcomes.append(outcome)
            if not (found := genes.levels_for(contrast)):
                no_genes.append(contrast.title)
            elif not _add_genes(outcome, *found, networks, names, permuter):
                too_few.append(contrast.title)
    _warn(expression.matrix.source, genes.are_lone_cells, too_few, no_genes, context)
    return Comparison(study, names, scores, fit, genes, outcomes, unequal)


def _of_units(scores: Floats, study: Study) -> Floats:
    """Return the mean of each unit's samples."""
    if np.array_equal(study.unit_of, np.arange(len(scores))):
        return scores
    members = membership(study.unit_of, len(study.unit_names))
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
    outcome.rows, outcome.genes = levels.rows, levels.tests(contrast)
    networks = [each for each in (network.among(levels.rows) for network in networks) if each.regulators]
    if not (contrast.tested and networks):
        return True
    changes = outcome.regulators.difference
    outcome.targets = locate_targets(networks, names, changes, levels.rows, outcome.genes.t)
    if permuter is None:
        return True
    labels = Labels.of(levels.design, contrast)
    if labels.labellings() < LEAST_LABELLINGS:
        return False
    outcome.enrichment, outcome.enrichment_pvalue = permuter.test(contrast.title, levels, labels, networks)
    return True


def _warn(
    source: str, are_lone_cells: bool, too_few: list[str], no_genes: list[str], context: Context
) -> None:
    if are_lone_cells:
        context.warn(
            f"{source}: each cell counts as a replicate, so the p-values hold for these cells and not for "
            "other donors or cultures. If the cells come from several, name their column with --pool-by."
        )
    if too_few:
        context.warn(
            f"{source}: the labels of {ops.examples(too_few)} can be permuted in fewer than "
            f"{LEAST_LABELLINGS} ways, so enrichment and its p-value are NA. They take about five replicates "
            "a group, or seven pairs. The other columns do not need them."
        )
    if no_genes:
        context.warn(
            f"{source}: no gene has enough counts, or varies, to be tested in {ops.examples(no_genes)}. "
            "So they have no signature, enrichment or leading edges."
        )
