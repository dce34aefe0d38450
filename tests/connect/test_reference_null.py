"""The default null against its definition, and what follows in the tables, the summary and the page."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import clnet
import connect_oracles as oracles
from clnet_connect import zhang_score
from clnet_connect.numpy_backend import NumpyTerms
from clnet_connect.query import Query
from clnet_connect.reference_null import background
from clnet_connect.reference_null.pvalues import RandomGenes
from connect_controls import SCORES, World
from support import sweep, text_of

WORLD = World(np.random.default_rng(1), genes=200)
(BALANCED,) = WORLD.meaningless(1).values()
QUERIES = {"balanced": BALANCED, "up": {gene: 1 for gene, sign in BALANCED.items() if sign > 0}}
DATA = WORLD.plant(WORLD.lopsided(60), BALANCED, [3, 3, 2.5, 2]).round(1)
every_score = pytest.mark.parametrize("score", SCORES)


def run(data=DATA, **options):
    return clnet.run("connect", data, **{"signature": QUERIES, "device": "numpy"} | options)


@pytest.mark.parametrize(
    ("score", "grouped"),
    sweep(list(itertools.product(SCORES, [False, True])), ("zhang", True), ("wtcs", False)),
)
def test_z_p_and_q_are_as_defined(where, score, grouped, monkeypatch):
    monkeypatch.setattr(background, "LEAST_RESPONSE", np.inf)  # so that no set is left out as inert
    sets = np.minimum(np.arange(60), np.arange(60) % 25 + 4) if grouped else np.arange(60)
    labels = pd.DataFrame({"drug": [f"p{number}" for number in sets]}, DATA.columns)
    options = {"annotations": labels, "group_by": "drug"} if grouped else {}
    extremes = {"extremes": 30} if score == "xsum" else {}
    queries = QUERIES | {"ordered": dict(zip(DATA.index[:9], [9, 8, -7, 6, 5, 4, 3, -2, 1], strict=True))}
    table = run(signature=queries, score=score, device=where, **options, **extremes)["connections"]
    terms = DATA.apply(oracles.terms, score=score, extremes=30).T.groupby(labels["drug"], sort=False).sum()
    for name, query in queries.items():
        genes, weights = DATA.index.get_indexer(list(query)), np.array(list(query.values()))
        weights = weights if score == "zhang" else np.sign(weights)
        z = np.array([oracles.random_gene_z(row, genes, weights) for row in terms.to_numpy()])
        own = table[table["query"] == name].set_index("set")
        assert own["z"][terms.index].to_numpy() == pytest.approx(oracles.reference_z(z), abs=0.004, rel=0.006)
        assert own["z"].is_monotonic_decreasing
        assert own["pvalue"].to_numpy() == pytest.approx(2 * stats.norm.sf(own["z"].abs()), rel=1e-9)
        assert own["qvalue"].to_numpy() == pytest.approx(stats.false_discovery_control(own["pvalue"]))
    assert table["significant"].tolist() == (table["qvalue"] <= 0.05).tolist()
    assert 4 <= table["significant"].sum() < 15


def test_sigma_and_the_mean_are_those_of_every_possible_query():
    ranks, weights = np.array([[8, 6, 6, -2, 0, 12, -14]], np.int32), np.array([3, 2, -1])
    totals = [ranks[0, list(genes)] @ weights for genes in itertools.permutations(range(7), 3)]
    query, null = Query("q", np.arange(3), weights), RandomGenes(NumpyTerms(ranks).power_sums(), 7)
    assert null.deviation(query) == pytest.approx(np.std(totals))
    assert null.z(query, np.array([np.mean(totals)])) == pytest.approx(0, abs=1e-4)


def test_the_columns_of_zhangs_score():
    table = run()["connections"]
    assert list(table) == list(run(null="sscmap")["connections"])
    assert set(table["method"]) == {"reference"}
    assert table["log10_pvalue"].to_numpy() == pytest.approx(np.log10(table["pvalue"]), abs=1e-12)
    pd.testing.assert_frame_equal(table, run(null="reference")["connections"])
    old = run(null="sscmap")["connections"]
    assert table.merge(old, on=["query", "set", "score"]).shape[0] == len(table)


def test_a_huge_background_is_sampled(monkeypatch):
    data = WORLD.changes(3000, noise=3)
    whole = run(data)["connections"].set_index(["query", "set"])["z"]
    monkeypatch.setattr(background, "SAMPLED_SETS", 1000)
    result = run(data)
    sampled = result["connections"].set_index(["query", "set"])["z"][whole.index]
    assert 500 < result.record["findings"]["background_sets"] <= 1000
    assert 0 < np.abs(sampled - whole).max() < 0.3


@every_score
def test_where_changes_no_z(score):
    whole = run(score=score)["connections"].set_index(["query", "set"])
    part = run(score=score, where="profile=p0,p7,p9")["connections"].set_index(["query", "set"])
    assert len(part) == 6
    assert part["z"].tolist() == whole["z"][part.index].tolist()


@pytest.mark.parametrize("score", sweep(SCORES, "zhang", "wtcs"))
@pytest.mark.filterwarnings("ignore:Some sets are flat")
def test_a_reference_too_small_for_a_background_gets_scores_and_no_calls(score, tmp_path):
    data = DATA.iloc[:, :9].assign(flat=0.0)
    result = run(data, score=score)
    table, whole = result["connections"], run(score=score)["connections"]
    assert len(table.merge(whole, on=["query", "set", "score"])) == 18
    assert table[["pvalue", "qvalue"]].isna().all(axis=None)
    assert not table["significant"].any()
    assert "It takes 10 sets that are not flat to measure the background, and it has 9" in " ".join(
        result.record["summary"]
    )
    assert run(DATA.iloc[:, [0, *range(10, 19)]], score=score)["connections"]["pvalue"].notna().all()
    assert run(data, stability=True)["connections"]["stability"].isna().all()
    result.save(tmp_path / "out")
    assert clnet.read_result(tmp_path / "out")["connections"]["pvalue"].isna().all()


@pytest.mark.parametrize(
    "options",
    [*({"score": score} for score in SCORES), {"score": "wtcs", "weighted": False}, {"null": "sscmap"}],
)
@pytest.mark.parametrize("level", sweep([0.0, 1.5], 1.5))
def test_a_flat_profile_scores_0(where, options, level):
    first = {
        "up": dict.fromkeys(DATA.index[:9], 1),
        "both": dict(zip(DATA.index[[0, -1]], [1, -1], strict=True)),
    }
    with pytest.warns(clnet.ClnetWarning, match=r"Some sets are flat.*\(1\), so their z is 0: flat"):
        table = run(DATA.assign(flat=level), signature=first, device=where, **options)["connections"]
    flat = table[table["set"] == "flat"]
    assert flat[["score", "z", "pvalue", "significant"]].to_numpy().tolist() == [[0, 0, 1, False]] * 2


@pytest.mark.filterwarnings("ignore:Some sets are flat")
@every_score
def test_the_flat_case(reference, score):
    folder = reference / "cases/more"
    table = run(folder / "flat_ref.tsv", signature=folder / "flat.sig", score=score)["connections"]
    assert table.set_index("set")["score"]["flat"] == 0


def test_a_query_of_all_the_genes_one_way_says_nothing():
    table = run(signature=dict.fromkeys(DATA.index, 1))["connections"]
    assert set(table["z"]) == {0}
    assert set(table["pvalue"]) == {1}


def test_stability_and_progression_in_several_passes(monkeypatch):
    options = {"stability": True, "progression": 0.3, "where": "profile!=p5"}
    whole = run(**options)
    monkeypatch.setattr(zhang_score, "PASS_PAIRS", 7 * 60)
    in_passes = run(**options)
    for name in whole:
        pd.testing.assert_frame_equal(in_passes[name], whole[name])
    assert whole["connections"]["stability"].max() > 0.5


def test_progression_counts_only_the_sets_among_which_one_false_is_expected():
    data = WORLD.plant(WORLD.changes(300), BALANCED, np.linspace(1.2, 3, 90))
    with pytest.warns(clnet.ClnetWarning, match="No length"):
        result = run(data, signature=BALANCED, progression=0.001)
    table, last = result["connections"], result["progression"].iloc[-1]
    below_threshold = (table["pvalue"] <= 1 / 300).sum()
    assert last["significant_sets"] == table["significant"].sum()
    assert last["fdr"] == 1 / below_threshold
    assert below_threshold < last["significant_sets"]


def test_the_page_and_the_summary_recommend_no_background(blank_figures):
    result = run(signature=BALANCED, score="ks")
    table, page = result["connections"], result.report()
    mimics = table["set"][table["significant"]].tolist()
    assert sorted(mimics) == ["p0", "p1", "p2", "p3"]
    assert table["z"].iloc[-1] < -1
    assert (
        f"The best significant mimics of query: {', '.join(mimics[:3])}. No reverser stands clear of the "
        "background."
    ) in text_of(page)
    line = next(line for line in result.record["summary"] if line.startswith("query ("))
    assert re.findall(r"p\d+", line) == mimics[:3]
    assert "4 significant mimics, led by p" in line
    assert line.endswith("). No reverser stands clear of the background.")
    assert re.search(
        "Reversers of query A reverser is listed only .*? There are none. The background", text_of(page)
    )
    nothing = run(DATA.iloc[:, 4:], signature=BALANCED).report()
    assert "No mimic and no reverser of query stands clear of the background." in text_of(nothing)
    assert "Enrichment curves" not in repr(nothing)
    assert "Enrichment curves" in repr(page)


def test_the_page_of_a_small_reference_says_why_nothing_is_called(without_pdf):
    page = text_of(run(DATA.iloc[:, :5], signature=BALANCED).report())
    assert "The reference is too small to test any set. The best mimics of query: p" in page
    assert "false discovery rate" not in page
