"""The regression, the scores and the p-values, against oracles and on negative and positive controls."""

import numpy as np
import pytest
from scipy.stats import kstest, spearmanr

import clnet
import forest_oracles
from clnet import ops
from clnet_forest import scores
from clnet_forest.dependence import DependenceTest
from clnet_forest.ridge import leave_self_out, ridge_coefficients
from clnet_forest.significance import shuffle_targets
from clnet_forest.vectors import standardised, whole_vectors
from controls import cascade, marked
from support import dependent_values, sweep

METHODS = "blend", "trees", "ridge"


@pytest.fixture
def random():
    return np.random.default_rng(0)


def as_array(ranking, regulators, genes):
    """Genes by regulators."""
    table = ranking.astype({"regulator": str, "target": str}).pivot(index="target", columns="regulator")
    assert table.shape == (genes, regulators)
    return table.fillna(0).to_numpy()


@pytest.mark.parametrize(("regulators", "samples"), [(8, 200), (60, 35)])
def test_ridge_equals_a_regression_of_each_target_on_the_other_regulators(regulators, samples):
    values = dependent_values(regulators + 5, samples)
    vectors = whole_vectors(standardised(values))
    found = ridge_coefficients(vectors[:regulators], vectors, None)
    leave_self_out(found)
    for row, target in enumerate(values):
        others = np.arange(regulators) != row
        expected = np.zeros(regulators)
        expected[others] = forest_oracles.ridge(values[:regulators][others], target)
        assert found[row] == pytest.approx(expected, abs=4e-4)


def test_the_blend_is_the_sum_of_both_methods_pooled_with_neighbours(forest, monkeypatch):
    values, chosen = dependent_values(40, 100), []
    find = scores.find_neighbours
    monkeypatch.setattr(scores, "find_neighbours", lambda *given: chosen.append(find(*given)) or chosen[0])
    blend, *parts = (
        as_array(forest(values, 12, method=each, ranking=True)["ranking"], 12, 40) for each in METHODS
    )
    for part in parts:
        assert part.sum(axis=1) == pytest.approx(1, abs=1e-5)
    links = np.zeros((40, 40))
    np.put_along_axis(links, *chosen[0], axis=1)
    weights = np.eye(40) + 3 / 5 * (links + links.T) / 2
    own = sum(part / part.std() for part in parts)
    expected = np.minimum(own, weights @ own / weights.sum(axis=1, keepdims=True))
    assert blend == pytest.approx(expected, rel=1e-4)


def test_neighbours_have_the_most_similar_or_opposite_coefficients(random):
    coefficients = random.normal(size=(30, 6)).astype(np.float32)
    unit = coefficients / np.linalg.norm(coefficients, axis=1, keepdims=True)
    squares = np.square(unit @ unit.T) - np.eye(30)
    nearest, likeness = scores.find_neighbours(coefficients, None)
    assert likeness == pytest.approx(np.sort(squares)[:, :-6:-1], abs=2e-3)
    assert likeness == pytest.approx(np.take_along_axis(squares, nearest, axis=1), abs=2e-3)


def test_a_gene_among_many_copies_is_not_its_own_neighbour():
    nearest, _ = scores.find_neighbours(np.ones((9, 4), np.float32), None)
    assert nearest.tolist() == [[other for other in range(9) if other != gene][:5] for gene in range(9)]


@pytest.mark.parametrize("sizes", [[30], [400], [3, 5, 12, 40]], ids=str)
def test_the_test_of_dependence_is_uniform_between_genes_that_share_only_their_strata(random, sizes):
    strata = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    values = random.normal(size=(800, len(strata))) + 3 * strata
    test = DependenceTest(strata)
    trends, curves = (each.astype(np.int32) for each in test.terms(np.argsort(values), curves=True))
    pvalues = test.pvalues(test.explained(trends[:400] @ trends[400:].T, trends[:400] @ curves[400:].T))
    assert kstest(pvalues.ravel(), "uniform").statistic < 0.02
    assert 0.5 < np.mean(pvalues < 1e-3) / 1e-3 < 1.4
    assert test.pvalues(np.float32(test.threshold(0.05))) == pytest.approx(0.05, rel=1e-4)


def test_targets_are_shuffled_only_within_their_strata(random):
    strata = random.integers(4, size=100)
    values = (np.arange(100) + 1000 * np.arange(4)[:, None]).astype(np.int16)
    shuffle_targets(values, np.array([0, 1, 3]), strata, 0, shuffled := np.empty((6, 100), np.int16))
    gene, sample = np.divmod(shuffled, 1000)
    assert np.bincount(gene[:, 0]).tolist() == [2, 2, 0, 2]
    assert (np.sort(sample) == np.arange(100)).all()
    assert (strata[sample] == strata).all()
    assert np.mean(sample == np.arange(100)) < 0.1
    assert len(np.unique(sample, axis=0)) == 6


NOISES = {
    "normal": lambda random, shape: random.normal(size=shape),
    "heavy tails": lambda random, shape: random.standard_t(1.5, shape),
    "mostly zeros": lambda random, shape: random.lognormal(size=shape) * (random.random(shape) < 0.1),
}


@pytest.mark.parametrize(
    ("noise", "samples", "method"),
    sweep(
        [(noise, samples, method) for noise in NOISES for samples in (30, 300) for method in METHODS],
        ("normal", 300, "blend"),
        ("heavy tails", 30, "trees"),
        ("mostly zeros", 30, "blend"),
        ("mostly zeros", 300, "ridge"),
    ),
)
def test_independent_targets_of_dependent_regulators_give_no_edges(forest, random, noise, samples, method):
    values = np.vstack([dependent_values(40, samples), NOISES[noise](random, (400, samples))])
    network = forest(values, 40, method=method, normalise=False)["network"]
    assert (network.target.astype(str) >= "g0040").sum() <= 0.05 * len(network) + 2
    assert len(forest(values[40:], 40, method=method, normalise=False)["network"]) <= 2


@pytest.mark.parametrize(("samples", "least_found"), [(100, 0.3), (1000, 0.85)])
@pytest.mark.parametrize("fdr", [0.05, 0.2])
def test_edges_between_independent_genes_are_within_the_fdr(forest, random, samples, least_found, fdr):
    values, edges, independent = cascade(40, 300, samples, random)
    network = forest(values, 40, fdr=fdr)["network"]
    assert marked(network, independent).mean() <= fdr
    assert marked(network, edges).sum() >= least_found * edges.sum()


def test_a_parent_that_only_corrects_its_sibling_is_no_edge(forest, random):
    """Regulator 1 is the sum of regulator 0 and the target, so it and 0 together predict that exactly."""
    values = random.normal(size=(60, 1000))
    values[1] = values[0] + values[20]
    result = forest(values, 20, ranking=True)
    ranking, network = (result[name].query("target == 'g0020'") for name in ("ranking", "network"))
    assert ranking.regulator.tolist()[:2] == ["g0001", "g0000"]
    assert network.regulator.tolist() == ["g0001"]


def test_trees_find_the_u_shapes_that_ridge_cannot(forest, random):
    values = random.normal(size=(100, 300))
    values[20:40] += values[:20] ** 2
    planted = np.eye(20, 100, 20, dtype=bool)
    found = [marked(forest(values, 20, method=each)["network"], planted).sum() for each in METHODS]
    assert found[:2] == [20, 20]
    assert found[2] < 10


@pytest.mark.parametrize("method", METHODS)
def test_barely_expressed_genes_get_no_edges_and_cost_the_others_none(forest, random, method):
    values, edges, _ = cascade(40, 300, 90, random)
    spikes = (np.arange(90) == random.integers(90, size=(80, 1))) * 1.0
    with_spikes = np.vstack([values[:40], spikes[:10], values[40:], spikes[10:]])
    clean, spiked = forest(values, 40, method=method), forest(with_spikes, 50, method=method)
    is_spike = np.isin(np.arange(380), np.r_[40:50, 310:380])
    assert marked(spiked["network"], is_spike[:50, None] | is_spike).mean() <= 0.05
    assert len(spiked["network"]) > 0.75 * len(clean["network"]) > 0.15 * edges.sum()


def test_real_tumours_keep_their_proliferation_regulon(reference, device):
    """Some of these 87 tumours' regulators are expressed in one sample."""
    folder = reference / "aracne/human"
    with pytest.warns(clnet.ClnetWarning):
        result = clnet.run(
            "forest",
            folder / "meso_expression.tsv.gz",
            regulators=folder / "tfs_lambert2018.txt",
            trees=100,
            device=device.index,
        )
    assert len(result["network"].query("regulator == 'FOXM1' and rho > 0.6")) >= 20


def test_the_blend_keeps_a_target_whose_regulator_has_many_twins(forest, random):
    """Ridge spreads the credit over them all, so the trees' evidence must be enough."""
    values = random.normal(size=(200, 300))
    values[:20] = values[0] + 0.3 * random.normal(size=(20, 300))
    values[40:80] += 0.5 * values[0]
    network = forest(values, 40, trees=200)["network"]
    assert network.target.astype(str).drop_duplicates().between("g0040", "g0079").sum() >= 36


def test_a_two_valued_regulator_is_found_whichever_value_is_the_common_one(forest, random):
    values = random.normal(size=(60, 400))
    values[:10] = random.random((10, 400)) < 0.1
    values[30:40] += 2 * values[:10]
    planted = np.eye(30, 60, 30, dtype=bool)
    for switches in (values[:10].copy(), 1 - values[:10]):
        values[:10] = switches
        ranking = forest(values, 30, method="trees", ranking=True, normalise=False)["ranking"]
        assert marked(ranking.drop_duplicates("target"), planted)[:10].all()


def test_rho_is_spearmans_and_q_is_benjamini_hochbergs_over_all_pairs(forest):
    values = dependent_values(30, 120).round()  # with many ties
    network = forest(values, 10, fdr=1, normalise=False)["network"]
    assert len(network) == 10 * 29
    assert network.rho.to_numpy() == pytest.approx(marked(network, spearmanr(values.T)[0]), abs=1e-6)
    assert network.qvalue.to_numpy() == pytest.approx(ops.qvalues(network.pvalue.to_numpy()))
    kept = forest(values, 10, fdr=0.3, normalise=False)["network"]
    assert 0 < len(kept) < len(network)
    assert kept.values.tolist() == network[network.qvalue <= 0.3].values.tolist()
