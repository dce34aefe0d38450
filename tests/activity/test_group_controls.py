"""Tests between groups find nothing in depth, batches, donors or co-regulation, and do find what is known."""

from functools import cache, partial

import numpy as np
import pandas as pd
import pytest

import activity_controls as controls
import clnet
from controls import frame, log_tpm, scaled, simulated_bulk, simulated_cells
from support import dependent_values, new_context, sweep

pytestmark = pytest.mark.filterwarnings("ignore::clnet.ClnetWarning")


@cache
def network():
    """60 regulons, each of neighbouring genes."""
    edges = [(f"R{number}", f"g{6 * number + at:04}", 1) for number in range(60) for at in range(20)]
    return clnet.Network(pd.DataFrame(edges, columns=["regulator", "target", "mor"]))


def shares_with_calls(run, draws):
    """The shares of the runs that call any regulator, any gene and any enrichment."""
    return (np.array([controls.calls(run(np.random.default_rng(seed))) for seed in range(draws)]) > 0).mean(
        axis=0
    )


def test_co_regulation_gives_even_p_values():
    data = frame(
        dependent_values(400, 40) + np.random.default_rng(1).normal(size=(20, 40)).repeat(20, axis=0) + 20
    )
    runs = (
        controls.shuffled(data, network(), 8, 16, np.random.default_rng(n), permutations=99)
        for n in range(20)
    )
    tables = pd.concat([result["contrasts"] for result in runs])
    for column in ("pvalue", "enrichment_pvalue"):
        assert 0.01 < (tables[column] <= 0.05).mean() < 0.09
        assert 0.4 < tables[column].mean() < 0.6
    assert tables.enrichment.std() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("kind", ["bulk", "cells"])
def test_depth_that_follows_the_groups_is_no_finding(kind):
    counts = frame(simulated_bulk()) if kind == "bulk" else frame(simulated_cells().astype(float))
    run = partial(controls.thinned, counts, network(), counts.shape[1] // 2, counts.shape[1])
    assert shares_with_calls(partial(run, normalise=True), 6)[:2].max() < 0.2
    assert shares_with_calls(partial(run, normalise=False), 1)[1] == 1


@pytest.mark.parametrize("cases", [500, 1500])
def test_nor_is_it_where_genes_are_on_in_some_cells_and_off_in_others(monkeypatch, cases):
    random = np.random.default_rng(0)
    is_on = random.random((400, 3000)) < np.where(np.arange(400) < 100, 0.2, 1)[:, None]
    counts = frame(random.poisson(is_on * random.lognormal(0, 1, (400, 1)) * random.lognormal(0, 0.4, 3000)))
    run = partial(controls.thinned, counts, network(), cases, 3000, normalise=True)
    regulators, genes, _ = np.max(
        [controls.calls(run(np.random.default_rng(seed))) for seed in range(2)], axis=0
    )
    assert regulators == 0
    assert genes <= 2
    monkeypatch.setattr("clnet_activity.groups.depth.DepthCheck.ratio", lambda *_: 1)
    assert shares_with_calls(run, 1)[0] == 1


def test_cells_without_counts_are_tested_only_at_about_one_depth():
    counts, is_case = simulated_cells().astype(int), np.arange(600) % 2 == 0

    def run(share, **options):
        thinned = np.random.default_rng(0).binomial(counts, np.where(is_case, share, 1))
        data = frame(scaled(thinned))
        sheet = controls.labelled(data, is_case, total_counts=thinned.sum(axis=0))
        return controls.compare(data, network(), sheet, **options)

    unequal, equal = run(0.4), run(1)
    assert unequal["contrasts"].pvalue.isna().all()
    assert unequal["signatures"].pvalue.isna().all()
    assert any("differ in sequencing depth" in each for each in unequal.record["warnings"])
    assert equal["contrasts"].pvalue.notna().all()
    assert controls.calls(equal) == [0, 0, 0]
    assert controls.calls(run(0.4, normalise=False))[1] > 20


def test_the_genes_of_such_cells_are_logs_less_their_stratums_mean():
    data = frame(np.expm1(log_tpm(simulated_cells())).astype(float) * 100)
    donors = np.arange(600) % 8
    result = controls.compare(
        data, network(), controls.labelled(data, donors < 4, donor=donors), pool_by="donor"
    )
    strata = clnet.prepare(clnet.read_matrix(data), new_context()).strata
    logs = np.log2(data + 1).T
    centred = logs - logs.groupby(strata).transform("mean")
    found = result["signatures"].set_index("gene").logFC
    assert strata.max() > 3
    np.testing.assert_allclose(found, (centred[donors < 4].mean() - centred[donors >= 4].mean())[found.index])


def test_nor_is_the_low_variance_of_groups_that_are_not_compared():
    groups = np.repeat(["case", "control", "normal"], [4, 4, 30])
    data = frame(20 + dependent_values(400, 38) * np.where(groups == "normal", 0.3, 1))
    sheet = pd.DataFrame({"status": groups}, data.columns)
    among_all, alone = (controls.compare(data.iloc[:, :n], network(), sheet[:n]) for n in (38, 8))
    own = among_all["signatures"].query("group == 'case'")
    np.testing.assert_allclose(own.pvalue, alone["signatures"].pvalue)
    assert among_all["contrasts"].query("group == 'case'").qvalue.min() > 0.05


def test_nor_are_lanes_that_every_donor_has_a_different_share_of():
    donors = np.arange(640) // 80

    def run(random, **options):
        lanes = random.random(640) < np.where(donors < 4, 0.8, 0.2)
        effects = random.lognormal(0, 0.5, (20, 1)).repeat(20, axis=0) ** lanes
        counts = frame(random.poisson(random.lognormal(-1, 1, (400, 1)) * effects))
        sheet = controls.labelled(counts, donors < 4, donor=donors, lane=lanes)
        return controls.compare(counts, network(), sheet, pool_by="donor", normalise=True, **options)

    assert shares_with_calls(partial(run, batch="lane"), 5).max() <= 0.2
    assert shares_with_calls(run, 1)[:2].min() == 1


def test_nor_is_a_batch_once_it_is_named():
    batches = np.arange(60) % 3
    effects = np.random.default_rng(1).normal(size=(20, 3)).repeat(20, axis=0)[:, batches]
    run = partial(controls.lopsided, frame(dependent_values(400, 60) + effects + 20), network(), batches)
    assert shares_with_calls(partial(run, batch="batch", permutations=200), 10).max() <= 0.2
    assert shares_with_calls(run, 3)[:2].min() == 1


def test_nor_are_donors_once_their_cells_are_pooled():
    random, donors = np.random.default_rng(1), np.arange(400) // 40
    effects = random.lognormal(0, 0.4, (20, 10)).repeat(20, axis=0)[:, donors]
    rates = random.lognormal(-1, 1, (400, 1)) * random.lognormal(0, 0.4, 400) * effects
    run = partial(controls.of_donors, frame(random.poisson(rates)), network(), donors, normalise=True)
    assert shares_with_calls(partial(run, pool_by="donor"), 10).max() <= 0.2
    assert shares_with_calls(run, 2)[:2].min() == 1


@pytest.fixture(scope="module")
def bladder(reference):
    folder = reference / "controls"
    return pd.read_table(folder / "bladder.tsv.gz", index_col=0), clnet.Network(
        folder / "dorothea_abc.csv.gz"
    )


@pytest.mark.parametrize(
    ("cases", "samples", "draws"), sweep([(3, 6, 40), (3, 6, 200), (40, 57, 200)], (3, 6, 40))
)
def test_shuffled_tumours_seldom_give_a_regulator(bladder, cases, samples, draws):
    assert shares_with_calls(partial(controls.shuffled, *bladder, cases, samples), draws)[0] <= 0.1


def test_cancer_differs_from_normal_tissue(reference, bladder):
    data, dorothea = bladder
    options = {"annotations": reference / "controls/bladder_samples.tsv", "permutations": 0}
    result = clnet.run("activity", data, regulon=dorothea, group_by="cancer", control="Normal", **options)
    found = result["contrasts"].query("group == 'Cancer' and qvalue <= 0.05")
    assert len(found) >= 50
    assert {"MYC", "E2F4"} <= set(found.query("z > 0").regulator[:6])


def test_interferon_activates_its_factors(reference, bladder):
    cells = reference / "controls/pbmc_stimulated.h5ad"
    result = clnet.run("activity", cells, regulon=bladder[1], group_by="batch", control="ctrl")
    first = result["contrasts"].head(6).set_index("regulator").loc[["STAT1", "STAT2", "IRF9"]]
    assert (first.z > 10).all()
    assert (first.enrichment_pvalue < 0.05).all()
    assert {"ISG15", "IFIT1", "MX1"} <= set(result["signatures"].gene[:20])


@pytest.mark.parametrize("options", [{"method": "ulm"}, {"pleiotropy": True}], ids=str)
def test_a_deleted_factor_is_often_the_lowest(reference, options):
    assert controls.knockouts_lowest(reference / "controls", min_targets=5, **options)[0] >= 0.45


def test_three_commands_go_from_a_matrix_and_its_sheet_to_connections(command, reference):
    matrix, sheet = reference / "controls/bladder.tsv.gz", reference / "controls/bladder_samples.tsv"
    groups = "--annotations", sheet, "--group-by", "cancer", "--control", "Normal"
    for arguments in (
        ("aracne", matrix, "-r", "human-tfs"),
        ("activity", matrix, "--regulon", "bladder.aracne", *groups),
        ("connect", reference / "controls/plate_profiles.tsv.gz", "-s", "bladder.activity"),
    ):
        assert command("run", *arguments, "--no-report")[0] == 0
    contrasts = clnet.read_result("bladder.activity")["contrasts"]
    assert len(contrasts.query("group == 'Cancer' and qvalue <= 0.05")) >= 50
    connections = clnet.read_result("plate_profiles.connect")["connections"]
    assert connections.query("query == 'Cancer vs Normal'").pvalue.notna().sum() == 377
