"""Comparing groups as users see it: designs, pools, tables, the page, and going on to connect."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.sparse import csc_array

import activity_oracles as oracles
import clnet
from activity_cases import regulon
from clnet_activity.groups.linear_model import Design, Fit, Prior, moderated_tests
from support import text_of

pytestmark = pytest.mark.filterwarnings("ignore::clnet.ClnetWarning")
NETWORK = regulon(300, (40, 25, 24, 60, 30, 12)).query("regulator != 'g001'")
MODES = NETWORK.query("regulator == 'g000'").set_index("target").mor
GENES = [f"g{row:03}" for row in range(300)]


def sheet_of(groups, **columns):
    columns = {name: list(values) for name, values in {"status": groups, **columns}.items()}
    return pd.DataFrame(columns, [f"s{number}" for number in range(len(groups))])


def logs_for(sheet, shift=2):
    """Values in which g000 is more active in the group b."""
    random = np.random.default_rng(0)
    noise = random.normal(size=(300, len(sheet))) * random.lognormal(0, 0.3, (300, 1))
    data = pd.DataFrame(8 + noise, GENES, sheet.index)
    data.loc[MODES.index] += shift * np.outer(MODES, sheet.status == "b")
    return data


def compare(sheet, data=None, **options):
    options = {"regulon": NETWORK, "annotations": sheet, "group_by": "status", "permutations": 200} | options
    return clnet.run("activity", logs_for(sheet) if data is None else data, **options)


@cache
def usual():
    return compare(sheet_of("aaaaaabbbbbbcccccc"), control="a")


def warning_of(result, words):
    (found,) = [each for each in result.record["warnings"] if words in each]
    return found


def test_the_tables_have_the_planted_regulator_first():
    result, scores = usual(), usual()["activity"]
    contrasts = result["contrasts"]
    columns = "group regulator targets difference z pvalue qvalue enrichment enrichment_pvalue"
    assert list(contrasts) == columns.split()
    assert contrasts.group.tolist() == ["b"] * 5 + ["c"] * 5
    first = contrasts.iloc[0]
    assert (first.regulator, first.targets) == ("g000", 40)
    assert first.qvalue < 1e-6 < 0.05 < contrasts.query("group == 'c'").qvalue.min()
    assert first.enrichment > 2
    assert first.enrichment_pvalue < 0.02
    assert first.difference == pytest.approx(scores.iloc[0, 6:12].mean() - scores.iloc[0, :6].mean())
    np.testing.assert_allclose(2 * stats.norm.sf(contrasts.z.abs()), contrasts.pvalue)
    assert (np.sign(contrasts.z) == np.sign(contrasts.difference)).all()
    assert re.match(r"b vs a \(6 and 6\): \d of 5 .* More active: g000", result.record["summary"][0])
    plain = clnet.run("activity", logs_for(sheet_of("aaaaaabbbbbbcccccc")), regulon=NETWORK, min_targets=10)
    assert plain["activity"].equals(scores)


def test_the_leading_edge_ends_at_the_peak_of_the_running_sum():
    result = usual()
    assert list(result["leading_edge"]) == ["group", "regulator", "target", "mode", "t"]
    for row in result["contrasts"].itertuples():
        t = result["signatures"].query("group == @row.group").set_index("gene").t
        found = result["leading_edge"].query("group == @row.group and regulator == @row.regulator")
        expected = oracles.leading_edge(t, NETWORK.query("regulator == @row.regulator"), np.sign(row.z))
        assert sorted(found.target) == sorted(expected)
        assert found.t.tolist() == t[found.target].tolist()
    leading = result["leading_edge"].query("group == 'b' and regulator == 'g000'").target
    assert MODES[MODES.abs() == 1].index.isin(leading).mean() > 0.8


def test_targets_without_a_mode_lead_from_both_ends():
    network = NETWORK.assign(mor=NETWORK.mor.where(NETWORK.index % 2 == 0, 0))
    edges = compare(sheet_of("aaaaaabbbbbb"), regulon=network, control="a")["leading_edge"]
    unsigned = edges.query("regulator == 'g000' and mode == 0").t
    assert unsigned.min() < -2 < 2 < unsigned.max()


def test_without_a_control_each_group_meets_the_rest():
    result = compare(sheet_of(["10"] * 3 + ["2"] * 4 + ["b"] * 5), permutations=0)
    assert list(dict.fromkeys(result["signatures"].contrast)) == [
        f"{g} vs the rest" for g in ("2", "10", "b")
    ]
    found = result["contrasts"].query("group == 'b'").set_index("regulator").sort_index()
    scores = result["activity"]
    np.testing.assert_allclose(
        found.difference, scores.iloc[:, 7:].mean(axis=1) - scores.iloc[:, :7].mean(axis=1)
    )
    assert found.enrichment.isna().all()
    assert not any("permuted" in each for each in result.record["warnings"])


def test_three_a_group_are_tested_and_fewer_are_named():
    result = compare(sheet_of("aaabbbcc"), control="a")
    of_b, of_c = (result["contrasts"].query("group == @group") for group in "bc")
    assert of_b.iloc[0].regulator == "g000"
    assert of_b.iloc[0].qvalue < 0.01
    assert of_c.difference.notna().all()
    assert of_c[["z", "pvalue", "qvalue"]].isna().all(axis=None)
    assert result["contrasts"].enrichment_pvalue.isna().all()
    assert warning_of(result, "at least 3 samples on each side").endswith("c vs a (2 and 3).")
    assert "labels of b vs a can be permuted in fewer than 100" in warning_of(result, "permuted")
    assert result["signatures"].query("group == 'c'").t.isna().all()
    assert set(result["leading_edge"].group) == {"b"}


@pytest.mark.parametrize("groups", ["abb", "abc"])
def test_a_study_that_allows_no_test_still_has_its_differences_and_its_page(groups, without_pdf):
    result = compare(sheet_of(groups), control="a")
    assert result["contrasts"].iloc[0].regulator == "g000"
    assert result["contrasts"].pvalue.isna().all()
    page = result.report()
    assert "not tested" in text_of(page)
    assert 'class="failure"' not in page.html


def test_pairs_are_batches_of_two():
    sheet = sheet_of("ab" * 8, patient=np.arange(16) // 2)
    patients = np.random.default_rng(1).normal(0, 6, (300, 8)).repeat(2, axis=1)
    data = logs_for(sheet, 1) + patients + 30
    paired, unpaired = (compare(sheet, data, control="a", batch=batch) for batch in ("patient", None))
    assert paired["contrasts"].iloc[0].regulator == "g000"
    assert paired["contrasts"].iloc[0].qvalue < 0.01 < 0.2 < unpaired["contrasts"].qvalue.min()
    assert paired["contrasts"].iloc[0].enrichment_pvalue < 0.05
    drawn = pd.DataFrame(paired.columns("figure_data/activity_by_group")).query("regulator == 'g000'")
    a, b = (own.activity.to_numpy() for _, own in drawn.groupby("group"))
    assert np.ptp(a + b) < 1e-9  # each patient's mean is taken off
    assert (b - a).mean() == pytest.approx(paired["contrasts"].iloc[0].difference)


def test_a_group_that_no_batch_links_to_the_control_is_left_out():
    sheet = sheet_of("aaabbbbbbcccddd", batch="xxxxxxyyyyyyzzz")
    result = compare(sheet, control="a", batch="batch")
    assert set(result["contrasts"].group) == {"b", "c"}  # c is linked through b
    assert "between d and a cannot be told from that in batch" in warning_of(result, "cannot be told")
    assert set(compare(sheet, batch="batch")["signatures"].contrast) == {
        "a vs b, c",
        "b vs a, c",
        "c vs a, b",
    }


def test_only_samples_that_share_a_batch_with_another_group_are_replicates():
    result = compare(sheet_of("aaaaaabbbbbb", batch="111112233333"), control="a", batch="batch")
    assert result["contrasts"].pvalue.isna().all()
    assert "10 of the 12 samples" in warning_of(result, "say nothing of a difference")
    assert "b vs a (1 and 1)" in warning_of(result, "a test takes")


def test_donors_and_batches_are_terms_side_by_side():
    sheet = sheet_of("ab" * 8, patient=np.arange(16) // 2, run="1221" * 4)
    effects = np.random.default_rng(1).normal(0, 3, (300, 10))
    data = logs_for(sheet) + 15 + effects[:, sheet.patient] + effects[:, 8 + (sheet.run == "2")]
    result = compare(sheet, data, control="a", pool_by="patient", batch="run")
    terms = pd.get_dummies(sheet.astype(str), drop_first=True, dtype=float).assign(mean=1.0)
    found = result["signatures"].set_index("gene")
    np.testing.assert_allclose(found.logFC[data.index], np.linalg.lstsq(terms, data.T)[0][0])
    assert result.record["findings"]["blocks"] == "patient and run"
    assert result["contrasts"].iloc[0].regulator == "g000"
    assert result["contrasts"].iloc[0].enrichment_pvalue < 0.05


def test_a_regulators_prior_weighs_no_more_than_its_own_variance():
    result = compare(sheet_of("aaabbb"), control="a", regulon=regulon(300, (20,) * 100))
    scores = result["activity"].to_numpy()
    variances = (scores[:, :3].var(axis=1, ddof=1) + scores[:, 3:].var(axis=1, ddof=1)) / 2
    prior = Prior.of(variances, 4)
    assert prior.df > 8
    t = (scores[:, 3:].mean(axis=1) - scores[:, :3].mean(axis=1)) / np.sqrt((variances + prior.variances) / 3)
    np.testing.assert_allclose(
        result["contrasts"].sort_values("regulator").pvalue, 2 * stats.t.sf(np.abs(t), 8)
    )


def test_aucells_test_is_of_its_square_roots_and_its_difference_of_the_scores():
    result = compare(
        sheet_of("aaaabbbb"), control="a", method="aucell", regulon=NETWORK.query("regulator == 'g003'")
    )
    (scores,), (row,) = result["activity"].to_numpy(), result["contrasts"].itertuples()
    assert row.difference == pytest.approx(scores[4:].mean() - scores[:4].mean())
    assert row.pvalue == pytest.approx(stats.ttest_ind(*np.sqrt(scores).reshape(2, 4)).pvalue)


def test_copies_of_a_sample_are_no_replicates():
    sheet = sheet_of("aaabbb")
    result = compare(
        sheet, logs_for(sheet).iloc[:, [0, 0, 1, 3, 3, 4]].set_axis(sheet.index, axis=1), control="a"
    )
    assert "b vs a (2 and 2)" in warning_of(result, "a test takes")


def test_two_groups_are_named_and_a_control_may_lack_its_decimal_point():
    sheet = sheet_of(["0.0"] * 3 + ["1.0"] * 3)
    assert set(compare(sheet)["signatures"].contrast) == {"0.0 vs 1.0", "1.0 vs 0.0"}
    assert set(compare(sheet, control="0")["signatures"].contrast) == {"1.0 vs 0.0"}


def test_a_long_name_is_whole_in_the_tables():
    control = "adjacent normal urothelium, " * 5 + "frozen"
    assert set(compare(sheet_of([control] * 3 + ["b"] * 3), control=control)["signatures"].contrast) == {
        f"b vs {control}"
    }


def test_groups_of_one_shallow_cell_lose_only_their_own_tests():
    sheet = sheet_of([*"ab", *"c" * 100], donor="A" * 102)
    counts = cells_of(sheet)
    counts.iloc[30:, :2] = 0
    result = compare(sheet, counts, control="a", normalise=True)
    assert "b vs a" in warning_of(result, "no gene can be tested")
    assert len(result["contrasts"]) == 10


def test_samples_without_a_group_are_scored_and_not_tested():
    result = compare(sheet_of([*"aaaabbbb", "", "NA"]), control="a")
    assert result["activity"].shape[1] == 10
    assert result.record["findings"]["replicates"] == 8
    assert "(2): s8, s9" in warning_of(result, "no value for some samples")


def cells_of(sheet):
    """Sparse counts of cells of unequal depth, in which each donor has levels of its own."""
    random = np.random.default_rng(0)
    donors = random.normal(0, 0.3, (300, 26))[:, [ord(each) - ord("A") for each in sheet.donor]]
    rates = random.lognormal(-1, 1, (300, 1)) * np.exp(donors) * random.lognormal(0, 0.4, len(sheet))
    rates[[GENES.index(each) for each in MODES.index]] *= np.exp(np.outer(MODES, sheet.status == "b"))
    return pd.DataFrame(random.poisson(rates), GENES, sheet.index)


@pytest.mark.parametrize(("donors", "blocks"), [("ABCDEFGH", ""), ("ABCDABCD", "donor")])
def test_a_donors_cells_are_one_replicate_in_each_group(donors, blocks):
    sheet = sheet_of(np.repeat(list("ab"), 160), donor=np.repeat(list(donors), 40))
    counts = cells_of(sheet)
    options = {"control": "a", "pool_by": "donor", "normalise": True}
    result = compare(sheet, clnet.Matrix(csc_array(counts.to_numpy()), GENES, sheet.index), **options)
    assert result.record["findings"]["replicates"] == 8
    assert result.record["findings"]["blocks"] == blocks
    assert not any("each cell counts" in each for each in result.record["warnings"])
    assert result["activity"].shape[1] == 320
    assert result["contrasts"].iloc[0].regulator == "g000"

    # The genes' tests are those of the summed counts.
    pools = np.arange(320) // 40
    sums = counts.T.groupby(pools).sum().T
    depths = pd.Series(result.columns("figure_data/depths")["size_factor"]).groupby(pools).sum()
    logs = np.log2((sums + 0.5) / depths)
    found = result["signatures"].set_index("gene")
    np.testing.assert_allclose(
        found.logFC, (logs.iloc[:, 4:].mean(axis=1) - logs.iloc[:, :4].mean(axis=1))[found.index]
    )
    assert np.corrcoef(found.logFC.reindex(MODES.index).fillna(MODES), MODES)[0, 1] > 0.8


def test_technical_replicates_are_averaged_whether_the_values_are_dense_or_sparse():
    sheet = sheet_of("aaaaaabbbbbb", donor="AABBCCDDEEFF")
    data = logs_for(sheet)
    means = data.T.groupby(np.arange(12) // 2).mean().T.set_axis(sheet.index[:6], axis=1)
    expected = compare(sheet_of("aaabbb"), means, control="a")["signatures"]
    for given in (data, clnet.Matrix(csc_array(data.to_numpy()), GENES, sheet.index)):
        pd.testing.assert_frame_equal(
            compare(sheet, given, control="a", pool_by="donor")["signatures"], expected
        )


def test_cells_without_donors_are_tested_with_a_warning_and_a_tiny_pool_gets_one():
    sheet = sheet_of(np.repeat(list("ab"), [200, 205]), donor=np.repeat(list("ABCDEFGHI"), [50] * 8 + [5]))
    lone = compare(sheet, cells_of(sheet), control="a", normalise=True)
    assert "--pool-by" in warning_of(lone, "each cell counts as a replicate")
    assert lone["contrasts"].iloc[0].regulator == "g000"
    assert lone["contrasts"].iloc[0].enrichment_pvalue < 0.05
    pooled = compare(sheet, cells_of(sheet), control="a", normalise=True, pool_by="donor")
    assert "I in b (5)" in warning_of(pooled, "fewer than 10 cells")


@pytest.mark.parametrize("pool_by", [None, "donor"])
def test_a_change_is_still_found_among_cells_of_unequal_depth(pool_by):
    sheet = sheet_of(np.repeat(list("ab"), 200), donor=np.repeat(list("ABCDEFGHIJ"), 40))
    counts = cells_of(sheet) * 0 + np.random.default_rng(0).binomial(
        cells_of(sheet), np.repeat([1, 0.4], 200)
    )
    network = NETWORK.assign(mor=NETWORK.mor.where(NETWORK.regulator != "g004", 0))
    result = compare(sheet, counts, regulon=network, control="a", normalise=True, pool_by=pool_by)
    assert result.record["findings"]["unequal_depths"] == 1
    found = result["contrasts"].set_index("regulator")
    assert found.index[0] == "g000"
    assert found.qvalue.iloc[0] < 0.01
    assert found.z["g004"] != 0  # it has no signs, and so no second test
    np.testing.assert_allclose(2 * stats.norm.sf(found.z.abs()), found.pvalue)


def test_z_keeps_rising_where_p_values_no_longer_fall():
    design = Design(np.arange(5000) % 2, np.zeros(5000, int), 2)
    effects = np.stack([np.zeros(400), np.geomspace(0.5, 20, 400)])
    tests = moderated_tests(design, Fit(effects, np.ones(400)), Prior(np.ones(400), 0), np.array([-1, 1]))
    assert (tests.pvalue == 1e-300).sum() > 200
    assert (np.diff(tests.z) > 0).all()
    exact = -stats.norm.ppf(stats.t.sf(tests.t[:50], 4998))
    np.testing.assert_allclose(tests.z[:50], exact)
    assert np.abs(np.diff(np.log(tests.z), 2)).max() < 1e-3  # no step where the approximation takes over


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch": "status"}, "between b and a.*The batch is the same as the group"),
        ({"batch": "lab"}, "cannot be told from that in lab"),
        ({"batch": "lab", "control": None}, "between a, b and the other groups"),
        ({"batch": "status", "pool_by": "pair"}, "The pools' batches follow their groups"),
        ({"batch": "gaps"}, r"--batch gaps has no value for some samples \(1\): s7"),
        ({"pool_by": "gaps"}, r"--pool-by gaps has no value.*--where 'gaps!='"),
        ({"group_by": "statsu"}, "no annotation of the samples.*They have: status"),
        ({"group_by": "age", "control": None}, r"has 8 values for 8 samples.*many samples share"),
        ({"where": ["status=a"]}, "only the value 'a'"),
        ({"control": "A"}, "no value 'A', which --control names. Choose among: a, b"),
        ({"group_by": None}, "--control is for comparing groups"),
        ({"group_by": None, "control": None}, "--permutations is for comparing groups"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_design_that_cannot_be_tested_is_refused(options, message):
    sheet = sheet_of("aaaabbbb", lab="wwxxyyzz", pair="ABCDABCD", age=range(30, 38), gaps=[*"xyxyxyx", ""])
    with pytest.raises(clnet.InputError, match=message):
        compare(sheet, **{"control": "a"} | options)


def test_depth_is_never_left_in_the_scores_that_are_tested():
    sheet = sheet_of(np.repeat(list("ab"), 60), donor="A" * 120)
    with pytest.raises(clnet.InputError, match="Leave --signature out"):
        compare(sheet, cells_of(sheet), signature="none", normalise=True)


def test_connect_takes_the_result_or_its_folder(command):
    changes = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 40)), GENES).add_prefix("drug")
    changes.loc[MODES.index, "drug7"] -= 3 * MODES
    changes.to_csv("reference.tsv", sep="\t")
    usual().save("study")
    status, _, said = command("run", "connect", "reference.tsv", "-s", "study", "--no-report")
    assert status == 0
    assert "told apart" not in said
    for found in (clnet.read_result("reference.connect"), clnet.run("connect", changes, signature=usual())):
        last = found["connections"].query("query == 'b vs a'").iloc[-1]
        assert (last.set, last.significant) == ("drug7", True)
    assert (
        "would replace"
        in command("run", "connect", "reference.tsv", "-s", "study", "-o", "study", "--force")[2]
    )
    status, _, said = command("run", "connect", "reference.tsv", "-s", "reference.connect", "-o", "other")
    assert "has no signatures.tsv" in said


def test_the_signatures_are_also_a_matrix_of_contrasts():
    scores = clnet.run("activity", usual()["signatures"], regulon=NETWORK)["activity"]
    assert scores["b vs a"].idxmax() == "g000"


def test_the_page_has_the_contrasts_and_can_be_drawn_from_the_folder(tmp_path, without_pdf):
    result = compare(sheet_of(["a"] * 5 + ["b"] * 5 + ["007"] * 3 + ["<i>"] * 3 + ["None"] * 3))
    result.save(tmp_path / "study", report=False)
    page = clnet.read_result(tmp_path / "study").report(focus="007")
    assert 'class="failure"' not in page.html
    parts = "007 vs the rest: the most significant", "Activity by group", "The regulators of each group"
    parts += "Browse the leading edges", "Regulators by significance", "200 permutations", "Smyth"
    assert [part for part in parts if part not in text_of(page)] == []
    assert "b vs the rest: the most significant" not in text_of(page)


def test_symbols_are_shown_for_ids():
    ids = {gene: f"ENSG{number:011}" for number, gene in enumerate(GENES)}
    sheet, symbols = (
        sheet_of("aaaabbbb"),
        pd.Series({id_: gene.upper() for gene, id_ in ids.items()}, name="symbol"),
    )
    network = NETWORK.assign(regulator=NETWORK.regulator.map(ids), target=NETWORK.target.map(ids))
    data = logs_for(sheet).rename(index=ids)
    result = compare(sheet, data, regulon=network, control="a", gene_annotations=symbols, min_targets=20)
    assert result["contrasts"].iloc[0][["regulator", "regulator_symbol"]].tolist() == [ids["g000"], "G000"]
    for table, column in (("signatures", "gene"), ("leading_edge", "target")):
        assert result[table][f"{column}_symbol"].tolist() == symbols[result[table][column]].tolist()
    assert "More active: G000" in result.record["summary"][0]
    assert warning_of(result, "not scored").endswith("G005.")
    changes = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 12)), list(symbols))
    assert len(clnet.run("connect", changes, signature=result)["connections"]) == 12
