"""forest as users meet it: its tables, its messages, its limits, and what takes its folder."""

import json
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csc_array

import clnet
from clnet.engine.core import Engine
from clnet.ops.networks.exports import ExportFormat
from clnet_forest.backend import MAX_TREE_SAMPLES
from controls import cascade, frame, marked
from jobs import as_arguments, assert_same, run
from support import dependent_values, text_of


def test_the_folder_has_the_tables_of_a_network_and_feeds_activity_and_cmi(command, tmp_path, small_nulls):
    arguments = as_arguments("forest", tmp_path)
    exports = [word for name in get_args(ExportFormat) for word in ("--export", name)]
    status, _, messages = command(*arguments, *exports, "-o", "net")
    assert status == 0, messages
    network, regulon, ranking = (
        pd.read_table(f"net/{name}.tsv") for name in ("network", "regulon", "ranking")
    )
    assert list(network) == ["regulator", "target", "score", "rho", "pvalue", "qvalue"]
    assert list(regulon) == ["regulator", "target", "mor", "likelihood"]
    assert list(ranking) == ["regulator", "target", "score"]
    assert len(ranking) == 20 * 59
    assert ranking.score.is_monotonic_decreasing
    assert len(network.merge(ranking)) == len(network) == len(regulon) > 50
    adjacencies = pd.read_table("net/network_pyscenic.tsv")
    assert list(adjacencies) == ["TF", "target", "importance"]
    assert sorted(adjacencies.values.tolist()) == sorted(network.values[:, :3].tolist())

    assert command("run", "activity", "data.tsv", "--regulon", "net", "--min-targets", 3, "-o", "act")[0] == 0
    assert set(pd.read_table("act/activity.tsv", index_col=0).index) == set(network.regulator)
    assert command("run", "cmi", "data.tsv", "--network", "net", "--fdr", 1, "-o", "mod")[0] == 0
    pairs = pd.read_table("mod/triplets.tsv")[["regulator", "target"]].drop_duplicates()
    assert len(pairs.merge(network)) == len(pairs) > 0


def test_a_gpus_kernels_give_numpys_bytes_in_little_memory(device):
    as_gpu = Engine(replace(device, kind="gpu"), megabytes=0.05, work_group_size=5)
    assert_same(run("forest", [as_gpu], trees=3), run("forest", trees=3))


def test_blocks_of_genes_change_nothing(monkeypatch):
    whole = run("forest", trees=3)
    for constant in ("measuring.BLOCK_CELLS", "products._BLOCK_CELLS"):
        monkeypatch.setattr(f"clnet_forest.{constant}", 1200)
    monkeypatch.setattr("clnet.util.threads._CACHED_CELLS", 400)
    assert_same(run("forest", trees=3), whole)


@pytest.mark.parametrize("scale", [1e-200, 1e150])
def test_a_genes_unit_does_not_matter(forest, scale):
    values = dependent_values(20, 100)
    scaled = values * np.where(np.arange(20) % 2, scale, 1)[:, None]
    assert_same(*(forest(each, 8, normalise=False, fdr=1) for each in (values, scaled)))


@pytest.mark.parametrize("method", ["blend", "trees", "ridge"])
def test_the_smallest_run_has_finite_scores(forest, method):
    values = dependent_values(3, 30)
    values[1] = values[0]
    result = forest(values, 3, method=method, trees=1, ranking=True, fdr=1, normalise=False)
    assert len(result["ranking"]) == 6
    assert np.isfinite(result["network"].iloc[:, 2:]).all(axis=None)
    assert result["ranking"].iloc[0, :2].isin(["g0000", "g0001"]).all()


def test_many_sparse_cells_are_subsampled_and_keep_their_edges(device, blank_figures):
    random = np.random.default_rng(0)
    values, edges, independent = cascade(10, 60, 3 * MAX_TREE_SAMPLES, random)
    counts = random.poisson(0.3 * np.exp(0.6 * values.clip(-3, 3)))
    data = clnet.Matrix(csc_array(counts), list(frame(counts).index))
    options = {"regulators": data.genes[:10], "normalise": False, "device": device.index}
    result = clnet.run("forest", data, trees=9, **options)
    unpruned = clnet.run("aracne", data, resampling="none", dpi=False, **options)["network"]
    assert marked(result["network"], edges).sum() > marked(unpruned, edges).sum() > 20
    assert marked(result["network"], independent).mean() <= 0.05
    assert "each on 3,840 of the samples" in text_of(result.report())


def test_without_regulators_it_states_the_cost(command, tmp_path):
    arguments = as_arguments("forest", tmp_path, trees=2)
    cost = "All 60 genes are regulators. That costs 3,540 pairs"
    assert cost not in command(*arguments, "-o", "listed")[2]
    status, _, messages = command(*as_arguments("forest", tmp_path, trees=2, regulators=False), "-o", "all")
    assert status == 0
    assert cost in " ".join(messages.split())
    assert json.loads((tmp_path / "all/run.json").read_text())["findings"]["regulators"] == 60


@pytest.mark.parametrize(
    ("shape", "regulators", "options", "message"),
    [
        ((20, 29), 5, {}, r"too few samples \(29\). forest needs at least 30"),
        ((20, 40), 2, {}, r"too few regulators vary in it \(.*g0001.*needs at least 3. List more with -r"),
        ((2, 40), None, {}, "too few regulators .* Check that genes are in rows"),
        ((20, 40), 5, {"trees": 0}, "trees.* 1"),
        ((20, 40), 5, {"method": "boost"}, "blend.*trees.*ridge"),
    ],
)
def test_what_cannot_work_is_refused_with_a_remedy(forest, shape, regulators, options, message):
    with pytest.raises(clnet.ClnetError, match=message):
        forest(dependent_values(*shape), regulators, **options)


def test_a_constant_regulator_does_not_count(forest):
    values = dependent_values(20, 40)
    values[0] = 1
    with pytest.raises(clnet.InputError, match="too few regulators"):
        forest(values, 3)


def test_a_run_beyond_the_machines_memory_is_refused_before_it_starts(forest, monkeypatch):
    monkeypatch.setattr("clnet.api.context.machine_memory", lambda: 10**9)
    with pytest.raises(clnet.InputError, match=r"6,000 regulators.* GB .* Leave out --ranking, list fewer"):
        forest(dependent_values(6000, 30), None, ranking=True)
    with pytest.raises(clnet.InputError, match="lower --fdr"):
        forest(dependent_values(3000, 30), None, fdr=1)
    with pytest.raises(clnet.InputError, match="4 regulators, 5 genes"):  # for their 2,500 shuffled targets
        clnet.run("forest", dependent_values(5, 120_000), regulators=range(4), device="numpy")
