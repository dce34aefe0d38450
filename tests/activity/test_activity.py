"""aREA against its oracle and R's viper, and as its users see it."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import clnet
from activity_cases import assert_near, counts, expression, regulon
from activity_oracles import area
from clnet import testing
from clnet_activity.demo import planted_activity
from support import needs, new_context, run_on, sweep

pytestmark = pytest.mark.filterwarnings("ignore::clnet.ClnetWarning")


def run(data=None, network=None, gene_filter=True, **options):
    """Ranks the network's own genes, as viper and the oracle do."""
    data, network = expression() if data is None else data, regulon() if network is None else network
    return clnet.run("activity", data, regulon=network, gene_filter=gene_filter, **options)


@pytest.mark.kernel
@pytest.mark.parametrize("samples", [1, 8, 11])
def test_the_kernels_and_their_twin_equal_the_oracle(backend_engine, samples):
    data, network = expression(30, samples).round(), regulon(30, (9, 1, 30))
    options = {"regulon": network, "min_targets": 1, "signature": "none", "gene_filter": True}
    result = run_on([backend_engine], "activity", data, options)
    assert_near(result, area(data, network, 1, scale=False))


@pytest.mark.parametrize("gene_filter", [True, False])
@pytest.mark.parametrize("signature", ["scale", "none"])
def test_the_options_follow_the_oracle(where, signature, gene_filter):
    data = expression().drop(["g003", "g050"])
    result = run(data, signature=signature, gene_filter=gene_filter, min_targets=24, device=where)
    assert_near(result, area(data, regulon(), 24, signature == "scale", gene_filter))


@pytest.mark.parametrize("gene_filter", sweep([True, None], None))  # the network has nearly all the genes
def test_it_equals_r_viper(reference, where, gene_filter):
    folder = reference / "aracne"
    result = run(
        folder / "ecoli/expression.tsv.gz", folder / "viper/regulon_r.tsv.gz", gene_filter, device=where
    )
    expected = pd.read_csv(folder / "viper/nes.tsv.gz", sep="\t", index_col=0)
    assert result["activity"].shape == (81, 177)
    assert_near(result, expected.sort_index(), 1e-5)


def test_it_equals_decoupler():
    data = expression()
    net = (
        regulon().rename(columns={"regulator": "source"}).assign(weight=lambda t: np.where(t.mor < 0, -1, 1))
    )
    net = net[["source", "target", "weight"]]
    expected = needs("decoupler").mt.viper(data.T, net, tmin=25, pleiotropy=False)[0].T
    assert_near(run(data, net, signature="none", gene_filter=False), expected, 1e-5)


def test_matrix_to_network_to_activity_in_two_commands(command, reference):
    ecoli = reference / "aracne/ecoli"
    matrix = ecoli / "expression.tsv.gz"
    assert command("run", "aracne", matrix, "-r", ecoli / "regulators.txt", "--resamples", 20)[0] == 0
    assert command("run", "activity", matrix, "--regulon", "expression.aracne")[0] == 0
    found = pd.read_csv("expression.activity/activity.tsv", sep="\t", index_col="regulator")
    expected = area(
        pd.read_csv(matrix, sep="\t", index_col=0), pd.read_csv("expression.aracne/regulon.tsv", sep="\t")
    )
    assert len(found) > 20
    assert_near({"activity": found}, expected, 1e-4)


def test_a_result_is_a_regulon_in_python():
    values = np.random.default_rng(0).normal(size=(90, 120))
    values[3:] += np.repeat(values[:3], 29, axis=0)
    network = clnet.run("aracne", values, regulators=["0", "1", "2"], resampling="none")
    found = run(values, network)["activity"].to_numpy()
    assert np.diag(np.corrcoef(found, values[:3]), 3).min() > 0.6


@pytest.mark.full  # every algorithm gets these checks on another job, in tests/plugins
def test_devices_work_groups_and_seeds_agree():
    testing.check_algorithm("activity", device_memory=0.5)


def area_of_residuals(data, network):
    """The oracle's mean over both draws of the residuals, without the genes that have no count."""
    prepared = clnet.prepare(clnet.read_matrix(data), new_context(), normalise=True)
    rows = np.flatnonzero(data.any(axis=1))
    draws = prepared.residuals(np.arange(data.shape[1]), rows)
    signatures = [pd.DataFrame(draw.T, data.index[rows], data.columns) for draw in draws]
    return sum(area(each, network, 5, scale=False) for each in signatures) / 2


@pytest.mark.kernel
@pytest.mark.parametrize("is_signed", [False, True])
def test_the_draws_of_sparse_counts_are_averaged(backend_engine, is_signed):
    data, network = counts().iloc[:24, :18] + np.eye(24, 18), regulon(24, (9, 5, 20))
    data["s0"] += 1
    network = network.assign(mor=np.where(network.mor < 0, -1, 1)) if is_signed else network
    sparse = clnet.Matrix(csr_array(data.to_numpy()), data.index, data.columns)
    options = {"regulon": network, "min_targets": 5, "gene_filter": True, "normalise": True}
    assert_near(run_on([backend_engine], "activity", sparse, options), area_of_residuals(data, network))


def test_sparse_counts_in_blocks_are_normalised_or_else_keep_their_ties(monkeypatch, where):
    data = counts()
    sparse = clnet.Matrix(csr_array(data.to_numpy()), data.index, data.columns)
    monkeypatch.setattr("clnet_activity.signature.BLOCK_CELLS", 120 * 16)
    result = run(sparse, min_targets=5, device=where)
    assert_near(result, area_of_residuals(data, regulon()))
    assert any("constant genes" in each for each in result.record["warnings"])
    assert not any("raw counts" in each for each in result.record["warnings"])
    assert result["activity"].equals(run(data[::-1], normalise=True, min_targets=5)["activity"])
    assert "sequencing depth was removed" in result.record["summary"][0]
    raw = run(sparse, normalise=False, min_targets=5, device=where)
    assert_near(raw, area(data, regulon(), 5))
    assert not raw.record["preparation"]["depth_removed"]


def test_a_large_mean_costs_no_accuracy():
    data = (expression() * 10).round()
    assert_near(run(data + 1e12), area(data, regulon()))


def test_networks_are_combined_as_in_metaviper():
    networks = [regulon(), regulon(120, (30, 1, 1, 1, 1, 50), seed=1)]
    first, second = (area(expression(), each) for each in networks)
    expected = (first * first.abs()).add(second * second.abs(), fill_value=0)
    assert_near(run(network=networks), expected / first.abs().add(second.abs(), fill_value=0).clip(1e-99))


def test_max_targets_keeps_the_strongest():
    strongest = regulon().sort_values("likelihood", ascending=False).groupby("regulator").head(25)
    assert_near(run(max_targets=25), area(expression(), strongest))


def test_small_regulons_are_named():
    result = run()
    assert list(result["activity"].index) == ["g000", "g001", "g003", "g004"]
    assert result.record["warnings"][0].endswith("are not scored: g002.")


def test_missing_modes_are_filled_in_with_a_warning(monkeypatch):
    pairs = run(network=regulon()[["regulator", "target"]])
    assert_near(pairs, area(expression(), regulon().assign(mor=1, likelihood=1)))
    assert "each is taken as activation" in pairs.record["warnings"][-1]

    data, known = expression(120, 60).drop("g004"), regulon().query("regulator != 'g004'")
    monkeypatch.setattr("clnet_activity.signature.MOST_TO_CORRELATE", 30)
    rho = data.T[::2].corr("spearman").stack()
    modes = [rho.get(edge, 0) for edge in zip(known.regulator, known.target, strict=True)]
    weighted = run(data, regulon().drop(columns="mor"), min_targets=20)
    assert_near(weighted, area(data, known.assign(mor=modes), 20))
    assert re.search(
        "gets its rank correlation.*absent or constant there: g004", weighted.record["warnings"][1]
    )


def test_a_regulon_that_is_ranked_against_itself_gets_a_warning():
    data, network = expression(), regulon().query("regulator == 'g000'")
    assert "Leave out --gene-filter" in run(data, network).record["warnings"][0]
    assert "matrix of all the genes" in run(data.loc[network.target], network, None).record["warnings"][-1]
    assert run(data, network, gene_filter=None).record["warnings"] == []
    assert clnet.run("activity", (demo := planted_activity(0)).data, **demo.options).record["warnings"] == []


def test_a_list_of_rows_is_one_network():
    rows = [list(regulon()), *regulon().to_numpy().tolist()]
    assert run(network=rows)["activity"].equals(run()["activity"])


@pytest.mark.parametrize(
    ("data", "network", "options", "message"),
    [
        (expression(120, 2), None, {}, r"too few samples \(2\).*--signature none.*at least 3"),
        (None, None, {"min_targets": 61}, "no regulator has 61 targets.*the most is 60"),
        (None, None, {"max_targets": 10}, "Raise the one or lower the other"),
        (None, regulon()[["regulator", "target"]], {"max_targets": 30}, "weigh the same"),
        (None, regulon().assign(likelihood=1), {"max_targets": 30}, "weigh the same"),
        (expression(120, 5), regulon().drop(columns="mor"), {}, "weights but no modes.*add a column mor"),
        (expression().rename(index="x{}".format), None, {}, "same kind of identifier"),
        (expression() * 0, None, {}, "a target that varies"),
        (expression() * 1e200, None, {}, "gene g000 are too large"),
        (expression() - 9, None, {"normalise": True}, r"gene g\d+, sample s\d+ is -.*needs counts"),
        (counts().assign(s3=0), None, {"normalise": True}, r"without a count.*\(1\): s3"),
        (None, [], {}, "empty list"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_scored_is_refused(data, network, options, message):
    with pytest.raises(clnet.InputError, match=message):
        run(data, network, **options)
