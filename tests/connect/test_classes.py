"""--class-column: its p-values against the definition, its inputs, and its part of the page."""

import json

import numpy as np
import pandas as pd
import pytest

import clnet
import connect_controls as controls
import connect_oracles as oracles
import jobs
from clnet_connect.classes import membership
from clnet_connect.classes.cells import split_cells
from support import sweep, text_of

WORLD = controls.World(np.random.default_rng(1), genes=200)
DATA, LABELS = controls.drugs_in_classes(WORLD, [5, 4, 2, 12, 1], others=30, doses=(0.3, 1))
QUERIES = WORLD.meaningless(2)
FIRST, SECOND = QUERIES
DATA = WORLD.plant(DATA, QUERIES[FIRST], [5] * 10 + [-5] * 8)  # k0 mimics it, and k1 reverses it


def run(labels=LABELS, data=DATA, **options):
    usual = {"signature": QUERIES, "annotations": labels, "class_column": "moa", "device": "numpy"}
    return clnet.run("connect", data, **usual | options)


def called(table):
    return set(
        table[table["significant"]][["query", "class", "direction"]].itertuples(index=False, name=None)
    )


@pytest.fixture(scope="module")
def usual():
    return run()


def assert_as_defined(result, labels, drugs):
    """Compare each row with the oracle, among these ``drugs``."""
    sets, table = result["connections"].query("pert_iname in @drugs"), result["classes"]
    listed = labels.assign(moa=labels["moa"].str.split("|")).explode("moa")
    members = listed.query("pert_iname in @sets.pert_iname").groupby("moa")["pert_iname"].unique()
    assert set(table["class"]) == {name for name, each in members.items() if len(each) > 1}
    for query, rows in table.groupby("query"):
        z = sets[sets["query"] == query].groupby("pert_iname")["z"].agg(list).to_dict()
        assert rows["pvalue"].is_monotonic_increasing
        assert rows["qvalue"].tolist() == pytest.approx(oracles.stats.false_discovery_control(rows["pvalue"]))
        for row in rows.to_dict("records"):
            sign = {"mimic": 1, "reverser": -1}[row["direction"]]
            rank, connection, own = oracles.class_pvalues(z, members[row["class"]], sign)
            leading = sorted((drug for drug in own if own[drug] <= 0.05), key=own.get)
            found = row["rank_pvalue"], row["connection_pvalue"], row["pvalue"]
            assert found == pytest.approx((rank, connection, max(rank, connection)), rel=1e-9, abs=0)
            assert (row["members"], row["connected"]) == (len(own), len(leading))
            assert row["leading"] == ("|".join(leading[:10]) or None)
            assert row["significant"] == (row["qvalue"] <= 0.05)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"score": "wtcs", "group_by": "pert_iname"},
        {"score": "xsum", "extremes": 30},
        {"score": "ks", "where": "pert_iname!=d0,d9"},
    ],
    ids=str,
)
def test_every_row_is_as_defined(options):
    labels = LABELS.copy()
    labels.loc[labels["pert_iname"].isin(["d1", "d6", "d12"]), "moa"] += "|both ends"
    result = run(labels, **options)
    assert_as_defined(result, labels, list(labels["pert_iname"]))
    assert called(result["classes"]) == {(FIRST, "k0", "mimic"), (FIRST, "k1", "reverser")}


def test_where_enough_drugs_have_a_class_the_others_are_left_out(monkeypatch):
    monkeypatch.setattr(membership, "ENOUGH_CLASSIFIED", 12)
    result = run()
    assert_as_defined(result, LABELS, list(LABELS.dropna()["pert_iname"]))
    assert "among 24 perturbagens that have a class" in " ".join(result.record["summary"])


def test_tied_drugs_take_their_worst_rank():
    data = DATA.copy()
    data.iloc[:, 2:] = data.iloc[:, [0, 1, 30, 31, 50, 51]].to_numpy()[:, np.arange(data.shape[1] - 2) % 6]
    table = run(data=data)["classes"]
    assert table["rank_pvalue"].min() > 0.05


def test_a_targets_agonists_and_antagonists_do_not_cancel():
    table = run(LABELS.replace("k1", "k0"))["classes"]
    assert called(table) == {(FIRST, "k0", "mimic"), (FIRST, "k0", "reverser")}


@pytest.mark.parametrize(
    "options", [{"top": 1}, {"null": "sscmap"}, {"null": "monte-carlo", "draws": 200}], ids=str
)
def test_the_cut_and_the_null_change_no_class(usual, options):
    pd.testing.assert_frame_equal(run(**options)["classes"], usual["classes"], check_exact=True)


def test_classes_change_no_connection(usual):
    assert run(class_column=None)["connections"].equals(usual["connections"])


@pytest.mark.parametrize("null", ["auto", "sscmap"])
def test_a_run_that_is_cut_and_resumed_on_two_devices(usual, null, tmp_path):
    job = "connect", DATA, {"signature": QUERIES, "annotations": LABELS, "class_column": "moa", "null": null}
    with pytest.raises(jobs.CutError):
        jobs.run(job, folder=tmp_path, share=1 if null == "sscmap" else 0.5)
    resumed = jobs.run(job, [None, None], tmp_path)
    assert resumed.record["resumed"]
    assert resumed["classes"].equals(usual["classes"])


@pytest.mark.parametrize("null", sweep(["auto", "sscmap"]))
def test_ranks_give_the_bytes_of_numpy(null, command, ranks, every_device, tmp_path):
    DATA.to_csv("data.tsv", sep="\t")
    LABELS.to_csv("labels.csv")
    pd.Series(QUERIES[FIRST]).to_csv("query.sig", sep="\t", header=False)
    words = f"run connect data.tsv -s query.sig --annotations labels.csv --class-column moa --null {null}"
    assert command(*words.split(), "-o", "one", "--device", "numpy")[0] == 0
    status, messages = jobs.finish(jobs.start(*words.split(), "-o", "two", before=ranks(2)))
    assert status == 0, messages
    assert (tmp_path / "two/classes.tsv").read_bytes() == (tmp_path / "one/classes.tsv").read_bytes()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["a|b", "a | c ", "b; c", '"a"'], ["a+b", "a+c", "b+c", "a"]),
        (["-666", "NA|a", "None", "unknown", "-", "a|-666|"], ["", "a", "", "", "", "a"]),
        (["a|agents, other", "agents"], ["a+agents, other", "agents"]),
        (["a|b", "a, b"], ["a+b", "a+b"]),
        (["a, b", "b", "c, a"], ["a+b", "b", "c+a"]),
        (["a, b", "b, c"], ["a+b", "b+c"]),
        (["a,b", "a,b,c", "a,d"], ["a+b", "a+b+c", "a+d"]),
        (["a,b", "b", "1,3-x,b"], ["a+b", "b", "1,3-x+b"]),
        (["a, Na,K-ATPase", "a", "a, b (c, d)"], ["a+Na,K-ATPase", "a", "a+b (c, d)"]),
        (["a, b", "a", "kinase, putative"], ["a+b", "a", "kinase, putative"]),
        (["kinase, putative", "lipase, putative", "a"], ["kinase, putative", "lipase, putative", "a"]),
        (["Na,K-ATPase", "H,K-ATPase"], ["Na,K-ATPase", "H,K-ATPase"]),
    ],
)
def test_cells_as_people_save_them(cells, expected):
    assert ["+".join(names) for names in split_cells(cells, None).values()] == expected


@pytest.mark.parametrize(("separator", "expected"), [("/", {"k0", "x;y"}), ("none", {"k0/x;y"})])
def test_a_given_separator_is_the_only_one(separator, expected):
    table = run(LABELS.replace("k0", "k0/x;y"), class_separator=separator)["classes"]
    assert set(table["class"]) - {"k1", "k2", "k3"} == expected


def test_case_and_gaps_among_a_drugs_profiles_change_nothing(usual):
    labels = LABELS.copy()
    labels.loc["p1"] = "D0", 1, "-666"
    labels.loc[["p2", "p3"], "moa"] = "K0", "k0|K0"
    assert run(labels)["classes"].equals(usual["classes"])


@pytest.mark.parametrize(
    ("title", "options"),
    [("cmap_name", {}), ("Compound Name", {}), ("pert_id", {}), ("agent", {"perturbagen": "agent"})],
)
def test_the_perturbagens_column(usual, title, options):
    labels = LABELS.rename(columns={"pert_iname": title}).assign(compound_id=LABELS.index)
    assert run(labels, **options)["classes"].equals(usual["classes"])


def test_the_drug_in_the_profiles_names(usual):
    names = (LABELS["pert_iname"] + "_" + LABELS.index).tolist()
    result = run(LABELS[["moa"]].set_axis(names), DATA.set_axis(names, axis=1), name_separator="_")
    assert result["classes"].equals(usual["classes"])


def test_sets_of_one_column_are_the_perturbagens():
    result = run(LABELS.rename(columns={"pert_iname": "agent"}), group_by="agent")
    assert result["classes"].equals(run(group_by="pert_iname")["classes"])
    assert not result.record["warnings"]


@pytest.mark.parametrize(
    ("labels", "options", "said", "members"),
    [
        (LABELS[["moa"]], {}, "No annotation names the perturbagens", 10),
        (LABELS.replace({"d0": None}), {}, r"have moa but no pert_iname \(2\).*p0, p1", 4),
        (LABELS.replace({"d5": "d0"}), {}, r"differ in moa \(1\).*: d0", 5),
        (LABELS, {"where": "moa=k0"}, "have the same moa", 5),
    ],
    ids=["no column", "unnamed", "differing", "one class"],
)
def test_warnings(labels, options, said, members):
    with pytest.warns(clnet.ClnetWarning, match=said):
        table = run(labels, **options)["classes"]
    assert set(table["members"][table["class"] == "k0"]) == {members}


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"class_column": "MoA"}, "--class-column names 'MoA', .* They have: moa, "),
        ({"perturbagen": "pert_name"}, "--perturbagen names 'pert_name', .* They have: pert_iname, "),
        ({"class_column": "pert_iname"}, "no class has two perturbagens .* Each has one: d0, "),
        ({"where": "pert_iname=d40,d41"}, "It is empty for all of them"),
        ({"group_by": "pert_dose"}, r"0.3 joins .* \(pert_iname: d0, d1\).* Add pert_iname to --group-by"),
        ({"labels": LABELS.rename(columns={"pert_iname": "agent"})}, "It may be agent: name it with"),
        ({"class_column": None, "perturbagen": "none"}, "--perturbagen belongs to --class-column"),
        ({"class_separator": ""}, "--class-separator is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_come_before_scoring(options, said, monkeypatch):
    monkeypatch.setattr(clnet.Context, "crew", None)
    with pytest.raises(clnet.InputError, match=said):
        run(**options)


def test_a_small_reference_lists_its_classes_without_a_test():
    result = run(data=DATA.iloc[:, 6:14])
    assert result["classes"]["pvalue"].isna().all()
    assert not result["classes"]["significant"].any()
    assert "too small to test them" in " ".join(result.record["summary"])


@pytest.mark.full
def test_untested_classes_are_not_on_the_page(blank_figures):
    page = text_of(run(data=DATA.iloc[:, 6:14]).report())
    assert "Classes for" not in page
    assert "could not be made" not in page


@pytest.mark.parametrize(
    ("names", "words"),
    [(["k,x", "k,y"], "each taken for one class"), (["k", "k, y"], "taken for lists: 'k, y'")],
)
def test_a_note_says_what_became_of_commas(names, words, command):
    DATA.to_csv("data.tsv", sep="\t")
    LABELS.replace(dict(zip(["k0", "k1"], names, strict=True))).to_csv("labels.csv")
    pd.Series(QUERIES[FIRST]).to_csv("query.sig", sep="\t", header=False)
    arguments = "run connect data.tsv -s query.sig --annotations labels.csv --class-column moa"
    assert words in command(*arguments.split())[2]


def test_the_summary_and_the_page_of_a_saved_result(command, tmp_path, without_pdf):
    labels = LABELS.replace({"k0": "007", "k1": "<b>$x^$"})
    run(labels, top=2).save(tmp_path / "out", report=False)
    summary = " ".join(json.loads((tmp_path / "out/run.json").read_text())["summary"])
    assert "4 classes of moa among 54 perturbagens, each pert_iname counted once" in summary
    assert f"Classes for {FIRST}. Enriched among its mimics: 007 (q " in summary
    assert "Enriched among its reversers: <b>$x^$ (q " in summary
    assert f"Classes for {SECOND}. None is enriched" in summary
    assert command("report", "out", "--focus", SECOND)[0] == 0
    page = (tmp_path / "out/report.html").read_text()
    assert f"Classes for {SECOND}<" in page
    assert "partial conjunction" in page
    assert "could not be made" not in page
    assert "<b>$x" not in page
    assert (tmp_path / "out/figures/classes.svg").exists()
