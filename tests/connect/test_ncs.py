"""NCS on a reference that marks the profiles for its means, as LINCS 2020 does with is_ncs_sig."""

import numpy as np
import pandas as pd
import pytest

import clnet
import connect_oracles as oracles
from clnet_connect import backend, enrichment_scores
from clnet_connect.inputs.sets import ProfileAnnotations

pytestmark = pytest.mark.filterwarnings("ignore::clnet.ClnetWarning")
GENES, PROFILES = 60, 32
RANDOM = np.random.default_rng(0)
VALUES = RANDOM.normal(size=(GENES, PROFILES))
VALUES[:12] += np.outer(np.resize([1, -1], 12), np.linspace(-1.5, 1.5, PROFILES))
NAMES = [f"p{number}" for number in range(PROFILES)]
LABELS = pd.DataFrame(
    {"cell_iname": np.resize(list("ABCD"), PROFILES), "cmap_name": np.resize(list("vwxyz"), PROFILES)}, NAMES
)
# The lines A and B have marks on both sides, C only among the mimics, and D none.
MARKED = [0, 12, 20, 28, 1, 9, 25, 26, 30]
IS_MARKED = np.isin(np.arange(PROFILES), MARKED)
QUERY = dict(enumerate(np.resize([1, -1], 12)))


def wtcs(query):
    sides = [{gene for gene in query if query[gene] == sign} for sign in (1, -1)]
    return np.array([oracles.wtcs(profile, *sides) for profile in VALUES.T])


SCORES = wtcs(QUERY)
EXPECTED = oracles.ncs(SCORES, LABELS["cell_iname"], MARKED)
OVER_ALL = oracles.ncs(SCORES, LABELS["cell_iname"])


def run(data=None, marks=IS_MARKED, **options):
    usual = {"annotations": LABELS.assign(is_ncs_sig=marks), "device": "numpy", "score": "wtcs"}
    data = data or clnet.Matrix(VALUES, samples=NAMES)
    return clnet.run("connect", data, signature={"q": QUERY}, **usual | options)


def column(result, measure="ncs"):
    return result["connections"].set_index("set")[measure].reindex(NAMES).dropna().to_numpy(float)


def test_the_means_are_over_the_marked_profiles_or_else_over_all_of_that_sign(where):
    result = run(group_by="cmap_name", device=where)
    ncs = result["profiles"].set_index("profile")["ncs"][NAMES].to_numpy(float)
    assert ncs == pytest.approx(EXPECTED, abs=1e-9)
    lines = LABELS["cell_iname"].to_numpy()
    falls_back = (lines == "D") | ((lines == "C") & (SCORES < 0))
    assert list(np.isclose(ncs, OVER_ALL)) == list(falls_back | (SCORES == 0))
    assert ((lines == "C") & (SCORES < 0)).any()
    for row in result["connections"].itertuples():
        own = EXPECTED[LABELS["cmap_name"] == row.set]
        assert row.ncs == pytest.approx(max(np.percentile(own, [67, 33]), key=abs), abs=1e-9)
    assert "is_ncs_sig above 0: 9 of 32. In 1 group there is none" in " ".join(result.record["summary"])


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        (["1"], ["0"]),
        (["1.0", "2"], ["0.0", "", "-666", "-666.0", "NA", "nan"]),
        (["True", "TRUE"], ["False", "FALSE", ""]),
        (["1,0"], ["0,0"]),
        ([1.0], [0.0, np.nan, -666]),
        ([True], [False, None, pd.NA]),
    ],
)
def test_the_marks_are_read_as_people_save_them(yes, no, tmp_path):
    marks = [each[at % len(each)] for at, each in enumerate(yes if mark else no for mark in IS_MARKED)]
    table = LABELS.assign(is_ncs_sig=marks)
    table.to_csv(file := tmp_path / "siginfo_beta.txt", sep="\t", index_label="sig_id")
    for annotations in (table, file):
        assert column(run(annotations=annotations)) == pytest.approx(EXPECTED, abs=1e-9)


def test_the_marks_may_be_in_the_reference_itself(tmp_path):
    marks = np.where(IS_MARKED, 1, np.resize([0, -666], PROFILES))
    rows = [["id", *NAMES], ["cell_iname", *LABELS["cell_iname"]], ["is_ncs_sig", *marks]]
    rows += [[gene, *values] for gene, values in enumerate(VALUES.tolist())]
    lines = ["#1.3", f"{GENES}\t{PROFILES}\t0\t2", *("\t".join(map(str, row)) for row in rows)]
    (file := tmp_path / "level5.gct").write_text("\n".join(lines) + "\n")
    assert column(run(file, annotations=None)) == pytest.approx(EXPECTED, abs=1e-9)


def test_another_annotation_or_none_may_be_named():
    assert column(run(ncs_among="none")) == pytest.approx(OVER_ALL, abs=1e-9)
    result = run(annotations=LABELS.assign(mine=IS_MARKED, is_ncs_sig=1), ncs_among="mine")
    assert column(result) == pytest.approx(EXPECTED, abs=1e-9)
    assert "over the 9 profiles with mine above 0" in result.report().html
    with pytest.raises(clnet.InputError, match=r"is_ncs_sig .* has the value 'maybe'.*--ncs-among none"):
        run(marks="maybe")
    with pytest.raises(clnet.InputError, match="--ncs-among names 'absent'"):
        run(ncs_among="absent")
    with pytest.raises(clnet.InputError, match="--ncs-among belongs to --score wtcs"):
        run(ncs_among="none", score="ks")


def test_where_leaves_the_marked_profiles_that_it_keeps():
    kept = np.flatnonzero(LABELS["cmap_name"] != "v")
    expected = oracles.ncs(SCORES[kept], LABELS["cell_iname"].iloc[kept], np.flatnonzero(IS_MARKED[kept]))
    assert column(run(where="cmap_name!=v")) == pytest.approx(expected, abs=1e-9)
    assert column(run(where="cell_iname=B")) == pytest.approx(EXPECTED[1::4], abs=1e-9)


@pytest.mark.parametrize("held", [0, 10**6])
def test_tau_compares_with_a_background_that_is_normalised_alike(monkeypatch, held):
    monkeypatch.setattr(enrichment_scores, "HELD_SCORES", held)
    monkeypatch.setattr(backend, "BLOCK_CELLS", 7 * GENES)
    random = np.random.default_rng(1)
    background = {
        f"b{n}": dict(zip(random.permutation(GENES), QUERY.values(), strict=False)) for n in range(12)
    }
    others = np.array([oracles.ncs(wtcs(each), LABELS["cell_iname"], MARKED) for each in background.values()])
    expected = np.sign(EXPECTED) * 100 * (np.abs(others) < np.abs(EXPECTED) - 1e-9).mean(axis=0)
    assert column(run(background=background), "tau") == pytest.approx(expected)


def test_a_checkpoint_whose_means_were_over_all_the_profiles_is_done_again(tmp_path, monkeypatch):
    monkeypatch.setenv("CLNET_CHECKPOINT_SECONDS", "1e-9")
    monkeypatch.setattr(enrichment_scores, "HELD_SCORES", 0)
    options = {"background": {"b": {20: 1, 21: 1, 22: -1}}, "resume": tmp_path}
    with monkeypatch.context() as earlier:
        earlier.setattr(ProfileAnnotations, "first_of", lambda _, *names: [n for n in names if n in LABELS])
        earlier.setattr("clnet_connect.algorithm.summarise", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run(**options)
    with pytest.warns(clnet.ClnetWarning, match="is_ncs_sig above 0.*done again"):
        resumed = run(**options)
    assert resumed["connections"].equals(run(**options)["connections"])
