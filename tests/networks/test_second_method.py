"""The method in examples/, as a plugin: a score without MI or votes gets all that ARACNe has."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import clnet
from clnet import networks
from clnet.api import registry
from docs import pages
from support import needs, new_context, text_of, write_matrix

FORMATS = "aracne-ap,aracne3,viper,pyviper,decoupler,sif,graphml"
REGULATORS = ["tf0", "tf1"]


def planted():
    """Each regulator raises 20 genes and lowers 20. The regulators come last, and 20 genes are noise."""
    values = np.random.default_rng(0).normal(size=(102, 120))
    values[:80] += np.repeat([1, -1, 1, -1], 20)[:, None] * values[np.repeat([100, 101], 40)]
    return clnet.Matrix(values, [*(f"g{row:02}" for row in range(100)), *REGULATORS])


DATA = planted()


@pytest.fixture(scope="module", autouse=True)
def plugin(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    (site / "clnet_examples").symlink_to(pages.ROOT / "examples/clnet_examples")
    (info := site / "clnet_examples-0.1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: clnet-examples\nVersion: 0.1\n")
    (info / "entry_points.txt").write_text("[clnet]\nexamples = clnet_examples\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        patch.setenv("CLNET_DEVICE", "numpy")
        registry.installed.cache_clear()
        yield
    for name in [name for name in sys.modules if name.startswith("clnet_examples")]:
        del sys.modules[name]
    registry.installed.cache_clear()


@pytest.fixture(scope="module")
def result(plugin):
    return clnet.run("coexpression", DATA, regulators=REGULATORS, ranking=True, export=FORMATS)


def test_the_network_and_the_regulon(result):
    network, regulon = result["network"], result["regulon"]
    assert list(network) == ["regulator", "target", "score", "rho", "pvalue", "qvalue"]
    assert network.equals(network.sort_values(["regulator", "score"], ascending=[True, False]))
    values = dict(zip(DATA.genes, DATA.values, strict=True))
    rho = [stats.spearmanr(values[a], values[b]).statistic for a, b in network.values[:, :2]]
    assert_allclose(network["rho"], rho)
    assert_allclose(network["score"], np.abs(rho))
    assert regulon.iloc[:, :2].equals(network.iloc[:, :2])
    assert_allclose(regulon["likelihood"], network["score"] / network["score"].max())
    assert result.record["summary"][0].startswith(f"{len(network)} edges join 2 of 2 regulators to ")


def test_the_ranking_has_every_pair_best_first(result):
    ranking = result["ranking"]
    assert len(ranking.drop_duplicates(["regulator", "target"])) == len(ranking) == 2 * 101
    assert (ranking["regulator"] != ranking["target"]).all()
    assert ranking["score"].is_monotonic_decreasing
    assert len(ranking.merge(result["network"])) == len(result["network"])


def test_the_commands_write_every_export_and_activity_reads_the_folder(command):
    write_matrix(Path("expr.tsv"), DATA)
    Path("regulators.txt").write_text("\n".join(REGULATORS))
    assert command("run", "coexpression", "expr.tsv", "-r", "regulators.txt", "--export", FORMATS)[0] == 0
    folder = Path("expr.coexpression")
    assert len(json.loads((folder / "run.json").read_text())["files"]) == 2 + 7
    network = pd.read_table(folder / "network.tsv")
    assert pd.read_table(folder / "network_aracne-ap.tsv")["MI"].equals(network["score"])
    assert set(pd.read_table(folder / "network_aracne3.tsv")["count.values"]) == {1}
    assert pd.read_table(folder / "network_viper.tsv", header=None)[2].equals(network["score"])
    assert pd.read_table(folder / "regulon_pyviper.tsv")["mor"].equals(network["rho"])
    graph = needs("networkx").read_graphml(folder / "network.graphml")
    assert set(graph.edges["tf0", "g00"]) == {"score", "rho", "pvalue", "qvalue", "mor", "likelihood"}

    assert command("run", "activity", "expr.tsv", "--regulon", folder)[0] == 0
    activity = pd.read_table("expr.activity/activity.tsv", index_col=0)
    for name, values in zip(REGULATORS, DATA.values[100:], strict=True):
        assert np.corrcoef(activity.loc[name], values)[0, 1] > 0.9


def test_the_page_speaks_of_the_score_and_not_of_mi(result, without_pdf):
    text = text_of(result.report(focus="tf1"))
    assert "2 regulators and 102 genes was inferred from 120 samples with Spearman's correlation." in text
    for part in ("Regulon sizes", "Score with tf1", "as long as the score", "The size of Spearman's"):
        assert part in text
    for word in (" MI ", "nats", "resample", "could not be made"):
        assert word not in text


def test_a_network_without_edges_has_its_tables_and_a_page(without_pdf):
    noise = clnet.run("coexpression", DATA.values[80:100], regulators=[0], export=FORMATS)
    assert {len(noise[name]) for name in noise} == {0}
    assert "No edge is significant." in noise.report().html


@pytest.mark.parametrize("columns", [{"score": [-1.0], "pvalue": [0.1]}, {"score": [1.0]}, {"pvalue": [0.1]}])
def test_edges_that_would_give_a_wrong_regulon_are_refused(columns):
    context = new_context()
    genes = networks.choose_genes(clnet.prepare(DATA, context), None, context)
    with pytest.raises(ValueError, match="needs the columns pvalue and score, and scores of at least 0"):
        networks.network_table(
            genes, np.array([0]), np.array([1]), {k: np.array(v) for k, v in columns.items()}
        )


def test_graphml_holds_a_column_of_any_name():
    name, files = '% of "trees" with p<0.05 & rho>0', {}
    context = new_context()
    context.add_file = files.__setitem__
    genes = networks.choose_genes(clnet.prepare(DATA, context), None, context)
    columns = {"score": np.ones(1), "pvalue": np.ones(1), name: np.array([25.0])}
    network = networks.network_table(genes, np.array([0]), np.array([1]), columns)
    networks.result_tables(genes, network, context, ["graphml"])
    graph = needs("networkx").parse_graphml("".join(files["network.graphml"]()))
    assert graph.edges["g00", "g01"][name] == 25
