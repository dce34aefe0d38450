"""Whole runs against the definitions: sets, filters, gene spaces, and what is built on the scores."""

import json
import re
from itertools import product

import numpy as np
import pandas as pd
import pytest

import clnet
import connect_oracles as oracles
from clnet_connect import backend, enrichment_scores, progression
from support import sweep

GENES, PROFILES = 120, 30
RANDOM = np.random.default_rng(0)
SIGNS = np.resize([1, -1, 1], 24)
VALUES = RANDOM.normal(size=(GENES, PROFILES))
VALUES[:24] += np.outer(SIGNS, np.linspace(-1.2, 1.2, PROFILES))
VALUES = np.round(VALUES, 1)
LABELS = pd.DataFrame(
    {
        "pert_iname": np.resize(["a", "b, c", "d", "a", "e", "f", "g"], PROFILES),
        "cell_id": np.resize(["MCF7", "A375", "PC3"], PROFILES),
        "dose": np.resize([10.0, 0.5], PROFILES),
    },
    [f"p{number}" for number in range(PROFILES)],
)
MATRIX = clnet.Matrix(VALUES, samples=LABELS.index)
AMONG_OTHERS = np.hstack([VALUES, RANDOM.normal(size=(GENES, 150))])  # a background for the reference null
FLAT, RANKED = dict(enumerate(SIGNS)), dict(enumerate(SIGNS * np.arange(24, 0, -1)))
QUERIES = {"flat": FLAT, "ranked": RANKED, "up": {0: 1, 2: 1, 3: 1}, "down": {1: -1, 4: -1}}


def run(data=MATRIX, **options):
    return clnet.run(
        "connect", data, **{"signature": QUERIES, "annotations": LABELS, "device": "numpy"} | options
    )


def column(table, query, measure, unit="set"):
    """By profile, in the matrix's order."""
    return (
        table[table["query"] == query].set_index(unit)[measure][LABELS.index].to_numpy(float, na_value=np.nan)
    )


def sides(query):
    return [{gene for gene, weight in query.items() if weight * sign > 0} for sign in (1, -1)]


def test_sets_of_any_columns(where):
    result = run(group_by="pert_iname,dose", null="sscmap", device=where, matrix=True)
    table = result["connections"]
    contract = ["query", "set", "n", "m", "score", "z", "pvalue", "log10_pvalue", "qvalue", "significant"]
    assert list(table) == [*contract, "sigma", "method", "pert_iname", "cell_id", "dose"]
    assert len(table) == 4 * LABELS.groupby(["pert_iname", "dose"]).ngroups
    for row in table.itertuples():
        members = (LABELS["pert_iname"] == row.pert_iname) & (LABELS["dose"] == float(row.dose))
        query, cells = QUERIES[row.query], set(LABELS["cell_id"][members])
        expected = oracles.zhang(VALUES.T[members], list(query), list(query.values()))
        assert (row.score, row.sigma, row.z) == pytest.approx(expected, abs=1e-12)
        assert row.set == f"{row.pert_iname}_{row.dose}"
        assert row.n == members.sum()
        assert row.m == len(query)
        assert row.cell_id is pd.NA if len(cells) > 1 else {row.cell_id} == cells
        assert row.significant == (row.pvalue <= 4 / len(table))
        assert result["scores"].loc[row.set, row.query] == row.score
    assert all(own.is_monotonic_decreasing for _, own in table.groupby("query")["score"])
    expected = [oracles.zhang([profile], list(RANKED), list(RANKED.values()))[0] for profile in VALUES.T]
    assert column(result["profiles"], "ranked", "score", "profile") == pytest.approx(expected, abs=1e-12)


def test_wtcs_ncs_and_their_summary_over_a_set(where):
    result = run(score="wtcs", group_by="pert_iname", device=where)
    for name, query in QUERIES.items():
        expected = [oracles.wtcs(profile, *sides(query)) for profile in VALUES.T]
        ncs = oracles.ncs(expected, LABELS["cell_id"])
        assert column(result["profiles"], name, "score", "profile") == pytest.approx(expected, abs=1e-10)
        assert column(result["profiles"], name, "ncs", "profile") == pytest.approx(ncs, abs=1e-9)
        for row in result["connections"].query("query == @name").itertuples():
            members = (LABELS["pert_iname"] == row.set).to_numpy()
            strongest = max(np.percentile(ncs[members], [67, 33]), key=abs)
            assert row.score == pytest.approx(np.mean(expected, where=members), abs=1e-9)
            assert row.ncs == pytest.approx(strongest, abs=1e-9)
    assert np.isnan(column(result["profiles"], "up", "es_down", "profile")).all()
    whole = run(score="wtcs", ncs_by="none", device=where)["connections"]
    assert column(whole, "down", "ncs") == pytest.approx(oracles.ncs(expected, [0] * PROFILES), abs=1e-9)


def test_ks_and_xsum(where):
    by_ks, by_xsum = run(score="ks", device=where), run(score="xsum", extremes=20, device=where)
    halved = run(score="xsum", device=where)["connections"]
    for name, query in QUERIES.items():
        up, down = ([oracles.ks(each, genes) if genes else 0 for each in VALUES.T] for genes in sides(query))
        raw = np.where(np.sign(up) == np.sign(down), 0, np.subtract(up, down))
        assert column(by_ks["connections"], name, "score") == pytest.approx(raw)
        assert column(by_ks["connections"], name, "scaled") == pytest.approx(
            raw / np.where(raw > 0, raw.max(), -raw.min())
        )
        for table, extremes in ((by_xsum["connections"], 20), (halved, GENES // 2)):
            up, down = ([oracles.xsum(each, genes, extremes) for each in VALUES.T] for genes in sides(query))
            assert column(table, name, "score") == pytest.approx(np.subtract(up, down), abs=1e-12)


@pytest.mark.parametrize("held", [0, 10**6])
def test_tau(monkeypatch, held):
    monkeypatch.setattr(enrichment_scores, "HELD_SCORES", held)
    monkeypatch.setattr(backend, "BLOCK_CELLS", 7 * GENES)
    random = np.random.default_rng(1)
    background = {f"b{n}": dict(zip(random.permutation(GENES), SIGNS, strict=False)) for n in range(19)} | {
        "flat": FLAT
    }
    with pytest.warns(clnet.ClnetWarning, match="tau moves in steps of 5"):
        result = run(score="wtcs", background=background)
    others = np.array(
        [
            oracles.ncs([oracles.wtcs(p, *sides(query)) for p in VALUES.T], LABELS["cell_id"])
            for query in background.values()
        ]
    )
    expected = np.sign(others[-1]) * 100 * (np.abs(others) < np.abs(others[-1])).mean(axis=0)
    assert column(result["connections"], "flat", "tau") == pytest.approx(expected)
    assert "Tau compares with the 20 signatures of the option background" in " ".join(
        result.record["summary"]
    )


@pytest.mark.parametrize(
    ("null", "genes"),
    [
        *sweep(list(product(["sscmap", "monte-carlo"], [2, 6, 24])), ("sscmap", 6), ("monte-carlo", 6)),
        *sweep([("reference", 12), ("reference", 24)], ("reference", 12)),
    ],
)
def test_stability_is_the_share_of_runs_without_one_gene(where, null, genes):
    query, options = dict(list(RANKED.items())[:genes]), {"null": null, "device": where}
    options |= {"monte-carlo": {"draws": 500}, "reference": {"data": AMONG_OTHERS, "annotations": None}}.get(
        null, {}
    )
    shortened = {f"q{out}": {gene: w for gene, w in query.items() if gene != out} for out in query}
    expected = run(signature=shortened, **options)["connections"].groupby("set")["significant"].mean()
    found = run(signature=query, stability=True, **options)["connections"].set_index("set")["stability"]
    assert found.to_dict() == pytest.approx(expected.to_dict())
    assert ((found > 0) & (found < 1)).any()


def test_one_gene_has_no_stability():
    assert run(signature={0: 1}, stability=True)["connections"]["stability"].tolist() == [0] * PROFILES


@pytest.mark.parametrize(("null", "needed"), [("sscmap", 10), ("reference", 5)])
def test_progression_stops_at_the_first_length_that_meets_the_fdr(where, null, needed, monkeypatch):
    monkeypatch.setattr(progression, "FIRST_LENGTHS", 2)
    options = {"null": null} | ({"data": AMONG_OTHERS, "annotations": None} if null == "reference" else {})
    tops = {f"{length:02}": dict(list(RANKED.items())[:length]) for length in range(1, 25)}
    each = run(signature=tops, **options)["connections"]
    counts = each.groupby("query")["significant"].sum().to_numpy()
    length, queries = int(np.argmax(counts >= needed)) + 1, {"ranked": RANKED, "up": QUERIES["up"]}
    with pytest.warns(clnet.ClnetWarning, match=f"No length of up reaches an FDR .* which takes {needed}"):
        result = run(signature=queries, progression=1 / needed, device=where, **options)
    steps = result["progression"].query("query == 'ranked'")
    assert 2 < length < 24
    assert steps["significant_sets"].tolist() == list(counts[:length])
    assert steps["m"][steps["chosen"]].tolist() == [length]
    chosen = result["connections"].query("query == 'ranked'")
    assert chosen["z"].tolist() == each["z"][each["query"] == f"{length:02}"].tolist()
    assert (result["queries"]["status"] == "after the chosen length").sum() == 24 - length


@pytest.mark.parametrize(
    ("conditions", "kept"),
    [
        ("cell_id=MCF7", "cell_id == 'MCF7'"),
        ("cell_id = MCF7, PC3", "cell_id != 'A375'"),
        (["cell_id=MCF7", "cell_id==PC3", "dose=10.0"], "cell_id != 'A375' and dose == 10"),
        ("pert_iname=b, c", "pert_iname == 'b, c'"),
        (["pert_iname!=a,d", "dose<1"], "pert_iname not in ('a', 'd') and dose < 1"),
        ("profile=p3", "index == 'p3'"),
    ],
)
def test_where_keeps_what_a_smaller_matrix_has(conditions, kept):
    labels = LABELS.query(kept)
    smaller = clnet.Matrix(VALUES[:, LABELS.index.isin(labels.index)], samples=labels.index)
    kept, alone = run(where=conditions, null="sscmap"), run(smaller, null="sscmap")
    pd.testing.assert_frame_equal(kept["connections"], alone["connections"])


@pytest.mark.parametrize(("condition", "count"), [("dose<=0.37", 20), ("dose>1.11", 1), ("dose=0.1", 10)])
def test_a_float32_annotation_is_the_number_that_was_written(condition, count):
    doses = np.resize(np.float32([0.1, 0.37, 1.11]), PROFILES)
    doses[-1] = 10
    matrix = clnet.Matrix(VALUES, sample_annotations={"dose": doses})
    assert run(matrix, annotations=None, where=condition).record["findings"]["profiles"] == count


def test_a_set_that_lacks_a_part_of_its_name_gets_a_warning():
    with pytest.warns(clnet.ClnetWarning, match=r"lack a part of pert_iname, cell_id \(4\)"):
        run(annotations=LABELS.replace({"d": None}), group_by="pert_iname,cell_id")


@pytest.mark.parametrize("score", ["zhang", "wtcs"])
def test_values_that_are_no_changes_get_a_warning(score):
    with pytest.warns(clnet.ClnetWarning, match="do not look like changes"):
        run(VALUES + 2.5, annotations=None, score=score)


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({"genes": range(60)}, 60),
        ({"gene_space": "landmark", "gene_annotations": pd.DataFrame({"pr_is_lm": [1] * 40 + [0] * 80})}, 40),
        (
            {
                "gene_space": "bing",
                "gene_annotations": pd.DataFrame(
                    {"feature_space": np.repeat(["landmark", "best inferred", "inferred"], 40)}
                ),
            },
            80,
        ),
    ],
)
@pytest.mark.parametrize("score", ["zhang", "wtcs"])
def test_a_gene_space_is_a_smaller_matrix(options, count, score):
    with pytest.warns(clnet.ClnetWarning, match="1 gene outside the gene space: 119"):
        result = run(signature=FLAT | {119: 1}, score=score, **options)
    smaller = run(clnet.Matrix(VALUES[:count], samples=LABELS.index), signature=FLAT, score=score)
    pd.testing.assert_frame_equal(result["connections"], smaller["connections"])
    assert result.record["findings"]["genes"] == count


@pytest.mark.parametrize(
    "options",
    [
        {"stability": True},
        {"null": "sscmap", "stability": True},
        {"null": "monte-carlo", "draws": 300},
        {"score": "wtcs"},
    ],
)
def test_little_memory_and_small_blocks_change_nothing(device, monkeypatch, options):
    whole = run(group_by="pert_iname", **options)
    small = run(group_by="pert_iname", device=device.index, device_memory=0.05, **options)
    monkeypatch.setattr(backend, "BLOCK_CELLS", 2 * GENES)
    monkeypatch.setattr(backend, "BATCH_SETS", 4)
    for other in (small, run(group_by="pert_iname", **options)):
        for name in whole:
            pd.testing.assert_frame_equal(whole[name], other[name], rtol=1e-11, atol=0)


def test_top_keeps_both_ends_with_their_q_values():
    whole, ends = run(group_by="pert_iname"), run(group_by="pert_iname", top=2)
    positions = whole["connections"].groupby("query").cumcount()
    pd.testing.assert_frame_equal(
        ends["connections"], whole["connections"][~positions.isin([2, 3])].reset_index(drop=True)
    )
    pd.testing.assert_frame_equal(
        ends["profiles"], whole["profiles"].merge(ends["connections"][["query", "set"]])
    )


@pytest.mark.parametrize("null", ["exact", "saddlepoint", "monte-carlo"])
def test_a_self_match_and_a_profile_without_change(where, null):
    values = np.column_stack([np.arange(1.0, 301) * np.resize([1, -1], 300), np.zeros(300)])
    query = dict(zip(range(100, 300), np.sign(values[100:, 0]), strict=True))
    with pytest.warns(clnet.ClnetWarning, match=r"Some sets are flat.* \(1\)"):
        table = clnet.run("connect", values, signature=query, null=null, device=where)["connections"]
    assert table["score"].tolist() == [1, 0]
    assert table["z"][1] == 0
    assert table["pvalue"][1] == 1
    assert table["pvalue"][0] == pytest.approx(10 ** table["log10_pvalue"][0])
    if null == "monte-carlo":
        assert table["pvalue"][0] == pytest.approx(1 / 100_001)
    else:
        assert 0 < table["pvalue"][0] < 1e-60


def test_a_p_value_below_the_floats_is_their_least():
    values = np.arange(1.0, 3001)[:, None]
    table = clnet.run("connect", values, up=range(2500, 3000), null="sscmap", device="numpy")["connections"]
    assert table["pvalue"][0] == np.finfo(float).tiny
    assert -1000 < table["log10_pvalue"][0] < -308


def test_the_command_on_sscmaps_folder(command, tmp_path):
    (tmp_path / "refs").mkdir()
    ranks = {
        "a_b--1uM--X--1": [4, -3, 2.5, 1],
        "a_b--1uM--X--2": [4, 4, 0, 1],
        "c (+)--1uM--X--3": [-4, 3, 2, 1],
    }
    for name, own in ranks.items():
        lines = "".join(f"g{gene}\t{rank}\n" for gene, rank in enumerate(own))
        (tmp_path / "refs" / f"{name}.ref.tab").write_text("id\trank\n" + lines)
    (tmp_path / "q.sig").write_text("g0\t1\ng1\t-1\n")

    def scores(*options):
        status, _, messages = command("run", "connect", "refs", "-s", "q.sig", "--force", *options)
        assert status == 0, messages
        return dict(pd.read_table("refs.connect/connections.tsv")[["set", "score"]].to_numpy())

    assert scores() == {"a_b--1uM--X": 0.5, "c (+)--1uM--X": -1}
    assert scores("--group-by", "2", "--where", "drug=a_b") == {"X": 0.5}
    assert scores("--group-by", "none") == dict(zip(ranks, [1, 0, -1], strict=True))
    record = json.loads((tmp_path / "refs.connect/run.json").read_text())
    assert record["inputs"]["signature[0]"]["path"] == "q.sig"
    assert record["options"]["signature"] == ["q.sig"]
    assert "too small for a test" in " ".join(record["summary"])


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"signature": None}, "Give a signature"),
        ({"score": "ks", "stability": True}, "--stability belongs to --score zhang"),
        ({"score": "ks", "null": "sscmap"}, "--null sscmap belongs to --score zhang"),
        ({"draws": 10}, "--draws belongs to --null monte-carlo"),
        ({"background": FLAT}, "--background belongs to --score wtcs"),
        ({"group_by": "cellid"}, "--group-by names 'cellid', .* They have: cell_id, "),
        ({"where": "MCF7"}, "Write it as COLUMN=VALUE"),
        ({"where": "cell_id=pc3"}, "no profile has the value 'pc3'. Choose among: PC3, "),
        ({"where": "cell_id>3"}, "compares numbers, and these are none: 'MCF7'"),
        ({"where": ["profile=p0", "dose<1"]}, "of 30, profile keeps 1, dose<1 keeps 15"),
        ({"gene_space": "landmark"}, "does not say which genes are landmark"),
        ({"genes": [0]}, "nothing to rank in a space of 1 gene"),
        ({"genes": [50, 51]}, "is in the gene space. Widen"),
        ({"ranked": True}, "gene 0 of p0 is -1.1, which is no signed rank"),
        ({"annotations": pd.DataFrame({"inst_id": ["x"], "a": [1]}, ["y"])}, "inst_info levels 3 and 4"),
    ],
)
def test_refusals(options, said):
    with pytest.raises(clnet.InputError, match=said):
        run(**options)


def test_a_set_too_large_for_its_sums_is_refused():
    from scipy.sparse import csc_array

    matrix = clnet.Matrix(csc_array((40_000, 30_000)), sample_annotations={"all": np.zeros(30_000)})
    with pytest.raises(
        clnet.InputError, match="has 30,000 profiles, and with 40,000 genes the limit is 26,843"
    ):
        run(matrix, annotations=None, group_by="all")


@pytest.mark.parametrize(("null", "measure"), [("sscmap", "score"), ("reference", "z")])
def test_tied_sets_keep_the_references_order_in_the_table_and_the_summary(null, measure):
    kinds = np.random.default_rng(0).choice(4, 300, p=[0.1, 0.4, 0.4, 0.1])
    values = np.random.default_rng(1).normal(size=(60, 4))
    values[:15] += [9, 0.1, -0.1, -9]
    result = clnet.run("connect", values[:, kinds], up=range(15), null=null, device="numpy")
    table = result["connections"].astype({"set": int})
    assert (
        table["set"].tolist() == table.sort_values([measure, "set"], ascending=[False, True])["set"].tolist()
    )
    assert table[measure].nunique() in (3, 4)  # both kinds of background may have a z of 0
    ends = re.findall(r"(\d+), (\d+), (\d+) and (\d+) more \(tied at ", result.record["summary"][-2])
    tied = [np.flatnonzero(kinds == kind).tolist() for kind in (0, 3)]
    assert [list(map(int, end)) for end in ends] == [[*sets[:3], len(sets) - 3] for sets in tied]
