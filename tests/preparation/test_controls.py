"""Depth, batches and a shared factor alone give no findings, and what is planted among them is found."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import controls
from clnet_cmi.demo import planted_modulators
from controls import frame
from support import sweep

CELL_CASES = [(controls.multinomial, form) for form in controls.CELL_FORMS]
CELL_CASES += [(noise, "counts") for noise in controls.CELL_NOISES[1:]]
BULK_CASES = [(controls.rescaled, form) for form in controls.BULK_FORMS]
BULK_CASES += [(noise, "counts") for noise in controls.BULK_NOISES[1:]]
CASES = [(f"{origin} cells", *case) for origin in ("simulated", "real") for case in CELL_CASES]
CASES += [(f"{origin} bulk", *case) for origin in ("simulated", "real") for case in BULK_CASES]
CASES = sweep(
    CASES,
    ("simulated cells", controls.multinomial, "logs of normalised counts"),
    ("simulated cells", controls.among_like_depths, "counts"),
    ("real bulk", controls.rescaled, "logs of expected counts"),
)
SOURCES = sweep(
    ["simulated cells", "simulated bulk", "real cells", "real bulk"], "simulated cells", "simulated bulk"
)


@pytest.fixture
def run(run, device):
    return partial(run, device=device.index)


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.fixture
def source(request):
    """Counts, and regulators among their genes. The best-expressed genes are the first to show depth."""
    origin, kind = request.param.split()
    if origin == "real":
        counts, regulators, _ = getattr(controls, f"real_{kind}")(request.getfixturevalue("reference"))
    else:
        counts, regulators = frame(getattr(controls, f"simulated_{kind}")()), []
    best = counts.sum(axis=1).nlargest(30).index.tolist()
    return SimpleNamespace(
        counts=counts.to_numpy(), genes=counts.index, best=best, regulators=[*best[:10], *regulators[:20]]
    )


def edges(run, values, source, **options):
    """The larger of two counts: after resampling, and of all significant pairs, where pruning hides none."""
    infer = partial(run, "aracne", frame(values, source.genes), regulators=source.regulators, **options)
    return max(len(infer(resamples=20)["network"]), len(infer(resampling="none", dpi=False)["network"]))


def forest_edges(run, values, source, **options):
    table = frame(values, source.genes)
    return len(run("forest", table, regulators=source.regulators, trees=30, **options)["network"])


def triplets(run, values, source, **options):
    lists = {"regulators": source.best[:2], "targets": source.best, "modulators": source.best}
    return run("cmi", frame(values, source.genes), **lists, **options).record["findings"]["triplets"]


@pytest.mark.parametrize(("source", "noise", "form"), CASES, indirect=["source"])
def test_depth_alone_gives_no_edges_or_triplets(run, random, source, noise, form):
    values = controls.CELL_FORMS[form](noise(source.counts, random))
    assert edges(run, values, source) <= 5
    assert forest_edges(run, values, source) <= 5
    assert triplets(run, values, source) <= 5


@pytest.mark.parametrize("source", SOURCES, indirect=True)
def test_the_control_gives_many_edges_if_depth_is_left_in(run, random, source):
    control = controls.multinomial(source.counts, random)
    assert edges(run, control, source, normalise=False) > 200
    assert forest_edges(run, control, source, normalise=False) > 200


@pytest.mark.parametrize("source", SOURCES, indirect=True)
@pytest.mark.parametrize(("algorithm", "work"), [("aracne", "resamples"), ("forest", "trees")])
def test_planted_edges_are_found_with_their_signs(run, random, source, algorithm, work):
    values, regulators, targets = controls.planted(source.counts, random, pairs=20)
    regulators, targets = source.genes[regulators], source.genes[targets]
    network = run(algorithm, frame(values, source.genes), regulators=list(regulators), **{work: 30})[
        "network"
    ]
    signs = np.sign(network.set_index(["regulator", "target"]).rho).to_dict()
    found = [signs.get(pair) for pair in zip(regulators, targets, strict=True)]
    assert np.mean(np.array(found) == np.resize([1, -1], 20)) >= 0.8
    assert len(network) <= 25


@pytest.mark.parametrize("source", sweep(["simulated cells", "real cells"], "simulated cells"), indirect=True)
@pytest.mark.parametrize(
    "form",
    sweep([controls.scaled, controls.pearson_residuals, controls.log_tpm], controls.scaled, controls.log_tpm),
)
def test_cells_without_counts_lose_their_depth_and_keep_planted_edges(run, random, source, form):
    counts = controls.multinomial(source.counts, random)
    depths = frame(counts).sum().rename("total_counts").to_frame()
    options = {} if form is controls.log_tpm else {"annotations": depths}
    assert edges(run, form(counts), source, **options) <= 5
    assert forest_edges(run, form(counts), source, **options) <= 5

    counts, regulators, _ = controls.planted(source.counts, random, pairs=20)
    depths["total_counts"] = counts.sum(axis=0)
    table, regulators = frame(form(counts), source.genes), list(source.genes[regulators])
    result = run("aracne", table, regulators=regulators, resamples=30, **options)
    assert result.record["preparation"]["method"] == "depth strata"
    assert result["network"].regulator.nunique() >= 16


def test_deep_technical_replicates_give_no_edges(run, random):
    counts = random.poisson(random.lognormal(8, 2.5, (1200, 1)) * random.lognormal(0, 0.5, 100))
    table = frame(counts)
    source = SimpleNamespace(genes=table.index, regulators=list(table.sum(axis=1).nlargest(30).index))
    assert edges(run, counts, source) <= 5


@pytest.mark.parametrize("given", ["scaled by", "the annotation"])
def test_variable_genes_alone_do_not_measure_depth(run, random, given):
    """One cell type has most of the chosen genes' counts. The first 20 genes follow only depth."""
    means = random.lognormal(-1, 1, (2000, 1)) * random.lognormal(0, 0.4, 600)
    means[:20] *= 6
    means[20:300, ::2] *= 4
    means[300:, ::2] *= 1 - 0.75 * means[20:300, ::2].sum() / means[300:, ::2].sum()
    counts = random.poisson(means)
    table, options = frame(controls.log_normalised(counts)[:300]), {}
    if given == "the annotation":
        table, options = frame(counts[:300]), {"annotations": frame(counts).sum().to_frame("total_counts")}
    result = run("aracne", table, regulators=list(table.index[:20]), resamples=20, **options)
    assert given in result.record["preparation"]["size_factors"]
    assert len(result["network"]) <= 5


def test_a_planted_modulator_is_found_in_counts(run, random):
    means = controls.expected(controls.simulated_bulk(samples=500))
    regulator, target, modulator, *others = np.argsort(-means[:, 0])[50:80]
    shared, switch = random.normal(0, 0.5, (2, 500))
    means = means * random.lognormal(0, 0.2, means.shape)
    means[[regulator, target, modulator]] *= np.exp([shared, shared * (switch > 0), switch])
    table = frame(random.poisson(means))
    names = table.index[[modulator, regulator, target, *others]].tolist()
    found = run("cmi", table, regulators=names[1:2], targets=names, modulators=names)["triplets"]
    assert found[["modulator", "regulator", "target"]].iloc[0].tolist() == names[:3]
    assert len(found) <= 3


@pytest.mark.full
def test_real_cells_keep_their_edges(run, reference):
    counts, regulators, _ = controls.real_cells(reference)
    assert len(run("aracne", counts, regulators=regulators)["network"]) >= 150


@pytest.mark.parametrize("source", sweep(["simulated bulk", "real bulk"], "simulated bulk"), indirect=True)
@pytest.mark.parametrize("form", [np.rint, controls.log_cpm])
def test_batches_alone_give_no_edges(run, random, source, form, request):
    counts = source.counts
    if "real" in request.node.name:
        _, source.regulators, studies = controls.real_bulk(request.getfixturevalue("reference"))
    else:
        studies = np.repeat(["a", "b", "c"], [70, 50, 10])
        effects = random.lognormal(0, 0.5, (len(counts), 3))
        counts = counts * effects[:, np.unique(studies, return_inverse=True)[1]]
    values = form(controls.rescaled(counts, random, studies))
    options = {"annotations": pd.DataFrame({"study": studies}, frame(values).columns)}
    for count in (edges, forest_edges):
        assert count(run, values, source, **options, batch="study") <= 2
    assert edges(run, values, source, **options) > 20
    if form is controls.log_cpm:  # in the real counts, the studies differ too little for forest to notice
        assert forest_edges(run, values, source, **options) > 20


def test_an_edge_within_batches_is_found_against_the_batches_own_trend(run, random):
    batches, shared = np.arange(200) % 2, random.normal(size=200)
    values = random.normal(size=(30, 200))
    values[:2] += [2 * shared + 20 * batches, -2 * shared + 20 * batches]
    options = {"regulators": ["g0000"], "annotations": batches.tolist()}
    within, across = (run("aracne", frame(values), **options, batch=each) for each in ("class", None))
    assert within["network"].target.tolist() == ["g0001"]
    assert within["network"].rho[0] < -0.7
    assert across["network"].rho[0] > 0


def regulon_by_abundance(counts):
    """Regulons of rare genes and of abundant genes, whose zeros follow depth most differently."""
    genes = frame(counts).index[np.argsort(counts.sum(axis=1))]
    return [(f"r{place // 20}", gene) for place, gene in enumerate(genes)]


def largest_correlation(scores, depths):
    return np.abs(spearmanr(scores.T, depths)[0][-1, :-1]).max()


@pytest.mark.parametrize("noise", [controls.multinomial, controls.poisson_lognormal, controls.amplified])
@pytest.mark.parametrize("form", sweep(["counts", "logs of counts", "logs of normalised counts"], "counts"))
def test_activity_does_not_follow_depth(run, random, noise, form):
    counts = noise(controls.simulated_cells(), random)
    table, regulon = frame(controls.CELL_FORMS[form](counts)), regulon_by_abundance(counts)
    score = partial(run, "activity", table, regulon=regulon, min_targets=10)
    scores = score()["activity"]
    assert scores.mean(axis=1).abs().max() < 0.3
    assert largest_correlation(scores, counts.sum(axis=0)) < 0.15
    assert largest_correlation(score(normalise=False)["activity"], counts.sum(axis=0)) > 0.5


@pytest.mark.parametrize("form", [np.rint, controls.log_cpm])
def test_activity_shows_a_planted_change_and_not_the_batch(run, random, form):
    counts = controls.simulated_bulk()
    batches, treated = np.arange(130) % 2, np.arange(130) >= 65
    regulon = [(f"r{row // 20}", f"g{row:04}") for row in range(400)]
    counts = counts * 2.0 ** np.outer(np.arange(400) // 20 == 0, treated)
    counts = counts * 2.0 ** np.outer(np.arange(400) // 20 == 1, batches)
    score = partial(run, "activity", frame(form(counts)), regulon=regulon, min_targets=10)

    def difference(scores, groups):
        return scores.T.groupby(groups).mean().diff().iloc[-1]

    scores = score(annotations=batches.tolist(), batch="class")["activity"]
    assert difference(scores, treated)["r0"] > 4
    assert difference(scores, batches).abs().max() < 0.5
    assert difference(score()["activity"], batches)["r1"] > 4


def test_activity_in_real_cells_names_their_factors_and_ignores_depth(run, random, reference):
    counts, _, types = controls.real_cells(reference)
    score = partial(run, "activity", regulon=reference / "controls/dorothea_abc.csv.gz", min_targets=10)
    scores = score(counts)["activity"]
    assert scores.mean(axis=1).abs().max() <= 0.3
    places = scores.T.groupby(types).mean().rank(axis=1, ascending=False)
    assert max(places.loc["CD19+ B", "PAX5"], places.loc["CD56+ NK", "TBX21"]) <= 5
    for noise in (controls.multinomial, controls.poisson_lognormal):
        control = noise(counts.to_numpy(), random)
        assert (
            largest_correlation(score(frame(control, counts.index))["activity"], control.sum(axis=0)) <= 0.15
        )


def test_markers_of_a_subtype_are_no_modulators_but_a_true_one_is(run, random):
    subtype, switch = random.random(500) < 0.5, random.normal(size=500)
    values = random.normal(size=(100, 500))
    values[1:6] += 2 * values[0] * subtype
    values[6:11] += 2 * values[0] * (switch > 0)
    values[11], values[40:] = switch, values[40:] + 2.5 * subtype
    table = frame(values)
    lists = {
        "regulators": ["g0000"],
        "targets": list(table.index[1:11]),
        "modulators": list(table.index[11:]),
    }
    result, without = (run("cmi", table, **lists, factors=factors) for factors in (None, 0))
    of_switch = result["triplets"].modulator == "g0011"
    assert set(result["triplets"].target[of_switch]) == set(table.index[6:11])
    assert (~of_switch).sum() <= 2
    assert without.record["findings"]["modulators"] > 50


@pytest.mark.full
def test_fake_modulators_in_real_tumours_are_not_called(run, random, reference):
    tumours, regulators = controls.real_tumours(reference)
    ranking = run("cmi", tumours, regulators=regulators, factors=0)["modulators"]
    names, faked = ranking.modulator[ranking.tested > 0].tolist(), tumours.copy()
    faked.loc[names] = controls.fake_modulators(tumours.to_numpy(), tumours.index.get_indexer(names), random)
    result, without = (
        run("cmi", faked, regulators=regulators, modulators=names, factors=factors) for factors in (None, 0)
    )
    assert (result["modulators"].tested > 0).sum() == 66
    assert result.record["findings"]["modulators"] <= 2
    assert without.record["findings"]["modulators"] > 20


def test_the_demos_p_values_stay_calibrated_once_its_factors_are_removed(run):
    demo = planted_modulators(0)
    result = run("cmi", demo.data, **demo.options, fdr=1)
    triplets, planted = result["triplets"], result["modulators"].modulator[:8]
    pvalues = triplets.pvalue[~triplets.modulator.isin(planted)]
    assert result.record["findings"]["factors"] > 0
    assert set(planted) == {line.split()[0] for line in demo.files["planted.tsv"].splitlines()[1:]}
    shares = [(pvalues <= level).sum() / (192 * 48) / level for level in (0.5, 0.05, 0.01)]
    assert shares == pytest.approx([1, 1, 1], abs=0.25)
