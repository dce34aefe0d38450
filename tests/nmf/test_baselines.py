"""Each measure beside its baseline, on data with groups and on data without."""

import html
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest

import clnet
import nmf_oracles as oracles
from clnet.engine.core import Engine
from clnet_nmf.baseline import Measures, beats, one_factor_misfit, shuffled
from clnet_nmf.classes import Classes
from clnet_nmf.preparation import Prepared
from clnet_nmf.report import most_stable_rank
from jobs import CutError, assert_same, expression, run
from nmf_oracles import as_sparse, grouped_counts, subtypes
from support import sweep

GROUPS = list("ABC" * 10)
SURVEY = {"k": "2-3", "runs": 4, "iterations": 100}
forms = pytest.mark.parametrize("form", [pd.DataFrame, as_sparse], ids=["dense", "sparse"])


def nmf(data, device="numpy", **options):
    return clnet.run("nmf", data, device=device, **options)


def prepared(data):
    values = data.to_numpy() if isinstance(data, pd.DataFrame) else data.sparse
    return Prepared.of(values, *map(np.arange, values.shape))


def page_text(result, monkeypatch):
    monkeypatch.setattr(clnet.Report, "figure", lambda *_, **__: None)
    return " ".join(html.unescape(result.report().html).split())


@forms
@pytest.mark.parametrize(("fold", "least", "most"), [(1, -0.1, 0.2), (4, 0.6, 1)], ids=["noise", "groups"])
def test_explained_variance_beyond_the_means(form, fold, least, most):
    data = subtypes(fold)
    result = nmf(form(data), k=3, iterations=100)
    found, about_means = result.record["findings"], data.sub(data.mean(axis=1), axis=0).pow(2).sum().sum()
    rss = oracles.errors(data, result["W"], result["H"].to_numpy())[1]
    assert found["explained_beyond_means"] == pytest.approx(1 - rss / about_means, abs=1e-4)
    assert least < found["explained_beyond_means"] < most
    assert found["explained_variance"] > 0.85
    assert f"({found['explained_beyond_means']:.3f} beyond the genes' means)" in str(result.record["summary"])


def test_data_in_which_no_gene_varies_has_no_measure_beyond_its_means():
    survey = nmf(np.arange(1.0, 9)[:, None] * np.ones(6), k="2-3", runs=2, iterations=5, consensus=False)[
        "survey"
    ]
    assert survey["explained_beyond_means"].isna().all()


def test_chance_is_the_mean_over_all_ways_to_assign_the_classes():
    classes, clusters, samples = [*"AAABBC", ""], np.array([0, 0, 1, 1, 1, 2, 2]), np.arange(7)
    every = [
        Classes("", np.array([*each, ""], object)).misclassified(samples, clusters)
        for each in set(permutations(classes[:6]))
    ]
    found = Classes("", np.array(classes, object)).by_chance(samples, clusters, seed=0)
    assert found == pytest.approx(np.mean(every), abs=0.08)


@pytest.mark.parametrize("fold", [1, 4], ids=["noise", "groups"])
def test_misclassification_beside_chance(fold, monkeypatch):
    result = nmf(subtypes(fold), k=3, iterations=100, classes=GROUPS)
    wrong, chance = (result.record["findings"][name] for name in ("misclassified", "misclassified_by_chance"))
    assert 14 < chance < 20
    assert wrong == (0 if fold > 1 else pytest.approx(chance, abs=4))
    page = page_text(result, monkeypatch)
    assert f"{wrong} of 30 misclassified ({chance:.1f} by chance)" in page
    assert f"({30 - chance:.1f} would by chance)" in page


def test_a_shuffle_keeps_each_genes_values_and_parts_the_genes(threads, monkeypatch):
    data = grouped_counts()
    dense = shuffled(prepared(data), 0, 1).values
    assert (np.sort(dense) == np.sort(data)).all()
    assert np.corrcoef(dense[::3]).mean() < 0.1 < 0.7 < np.corrcoef(data[::3]).mean()
    assert all((shuffled(prepared(data), *other).values != dense).any() for other in ((1, 1), (0, 2)))
    monkeypatch.setattr("clnet_nmf.baseline.SHUFFLED_CELLS", 170)
    assert (shuffled(prepared(as_sparse(data)), 0, 1).values.toarray() == dense).all()


@forms
@pytest.mark.parametrize("method", ["kl", "frobenius"])
def test_the_misfit_of_one_factor(form, method):
    data = grouped_counts()
    w, h = np.ones((90, 1)), np.ones((1, 24))
    for _ in range(200):
        w, h, _ = oracles.iterate(data, w, h, method)
    divergence, squares = oracles.errors(data, w, h)
    expected = divergence if method == "kl" else squares / 2
    assert one_factor_misfit(prepared(form(data)), method == "frobenius") == pytest.approx(expected)


@pytest.mark.parametrize("form", [as_sparse, pytest.param(pd.DataFrame, marks=pytest.mark.full)])
def test_planted_groups_beat_shuffled_data(form, where, monkeypatch):
    result = nmf(form(subtypes(3, depth=0.4)), where, **SURVEY)
    row = result["survey"].set_index("k").loc[3]
    assert row.beats_shuffled
    assert row.dispersion == 1
    assert row.shuffled_dispersion < 0.8
    assert row.shuffled_cophenetic < 0.97
    page = page_text(result, monkeypatch)
    assert f"dispersion 1.000 (shuffled {row.shuffled_dispersion:.3f})" in page
    assert "At k = 3 the best run" in page
    assert "may be noise" not in page


@pytest.mark.parametrize(
    ("depth", "method"), sweep(product([0, 0.4], ["kl", "frobenius"]), (0.4, "kl"), (0, "frobenius"))
)
def test_no_rank_of_noise_beats_shuffled_data(depth, method, monkeypatch):
    result = nmf(subtypes(1, depth), method=method, **SURVEY)
    assert not result["survey"]["beats_shuffled"].any()
    assert "No rank beats shuffled data, so the clusters may be noise." in result.record["summary"]
    page = page_text(result, monkeypatch)
    assert "No rank beats shuffled data, so these" in page
    assert "highest k" not in page


def test_the_shuffles_dispersion_is_that_of_as_many_restarts_as_the_data_had(monkeypatch):
    monkeypatch.setattr("clnet_nmf.baseline.MOST_RUNS", 2)  # whose own dispersion is at least a half
    (row,) = nmf(subtypes(1), runs=20, shuffles=12, iterations=10)["survey"].itertuples()
    assert row.shuffled_dispersion == pytest.approx(row.dispersion, abs=0.1)
    assert row.dispersion < 0.3


@pytest.mark.parametrize(
    ("agreement", "gain", "verdict"),
    [(0.9, 0.3, True), (1, 0.15, False), (0.5, 0.3, False), (1, None, False)],
)
def test_a_rank_must_be_as_stable_and_gain_clearly_more(agreement, gain, verdict):
    shuffles = [Measures(1, *each) for each in ((0.5, 1, 0.09), (0.6, 1, 0.1), (0.7, 1, 0.11))]
    assert beats(Measures(1, agreement, 1, gain), shuffles) == verdict


def test_the_advised_rank_is_one_that_beats_shuffled_data():
    survey = {"k": np.arange(2, 6), "cophenetic": np.array([0.97, 0.97, 0.9, 1])}
    assert most_stable_rank(survey, range(2, 6)).rank == 5
    assert most_stable_rank(survey | {"beats_shuffled": survey["k"] < 5}, range(2, 6)).rank == 3
    assert most_stable_rank(survey | {"beats_shuffled": survey["k"] < 0}, range(2, 6)) is None


def test_the_baseline_changes_nothing_else():
    with_it, without = (
        nmf(subtypes(3), shuffles=count, k="2-3", runs=2, iterations=10) for count in (None, 0)
    )
    assert with_it["survey"].iloc[:, :-6].equals(without["survey"])
    assert all(with_it[name].equals(without[name]) for name in without if name != "survey")


@pytest.mark.parametrize("split", [False, True])
def test_several_devices_give_the_baseline_and_hold_one_matrix_at_a_time(device, split):
    job = "nmf", expression(3000, 60), {"k": 2, "runs": 4, "iterations": 5, "split": split}
    alone, shared = (run(job, [Engine(device) for _ in range(2)], shuffles=count) for count in (0, 3))
    pd.testing.assert_frame_equal(shared["survey"], run(job)["survey"], rtol=1e-3, atol=1e-4)
    peaks = [max(each["peak_memory"] for each in result.record["devices"]) for result in (alone, shared)]
    assert peaks[1] < 1.2 * peaks[0]


def test_a_run_that_is_cut_among_the_shuffles_goes_on_from_there(tmp_path, monkeypatch):
    def fail_at_the_last(v, seed, number):
        if number == 3:
            raise CutError
        return shuffled(v, seed, number)

    with monkeypatch.context() as patch:
        patch.setattr("clnet_nmf.baseline.shuffled", fail_at_the_last)
        with pytest.raises(CutError):
            run("nmf", folder=tmp_path)
    resumed = run("nmf", folder=tmp_path)
    assert resumed.record["devices"][0]["items"] == 2 * 3
    assert_same(resumed, run("nmf"))


def test_one_run_says_that_it_tests_nothing():
    one, given = (
        nmf(subtypes(3), iterations=2, init=init).record["summary"] for init in ("random", "nndsvd")
    )
    assert "--runs 30" in str(one)
    assert "--runs 30" not in str(given)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"runs": 2, "shuffles": 2}, "Give 3 or more, or 0"),
        ({"shuffles": 3}, "this run has none. Give --runs 2"),
        ({"runs": 2, "shuffles": 3, "consensus": False}, "this run has none"),
    ],
)
def test_refusals(options, said):
    with pytest.raises(clnet.InputError, match=said):
        nmf(grouped_counts(), **options)
