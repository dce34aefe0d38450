"""The moderated tests against R's limma."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import clnet
from activity_cases import regulon
from controls import simulated_bulk
from support import missing

pytestmark = pytest.mark.filterwarnings("ignore::clnet.ClnetWarning")
SCRIPT = """
for (name in commandArgs(TRUE)) {
    values <- as.matrix(read.delim(paste0(name, ".values"), row.names = 1, quote = ""))
    design <- as.matrix(read.delim(paste0(name, ".design")))
    fit <- limma::contrasts.fit(limma::lmFit(values, design), scan(paste0(name, ".contrast"), quiet = TRUE))
    fit <- limma::eBayes(fit, trend = grepl("trend", name))
    write.table(limma::topTable(fit, number = Inf), paste0(name, ".tsv"), sep = "\\t", quote = FALSE)
}
"""
COLUMNS = {"logFC": "logFC", "t": "t", "P.Value": "pvalue", "adj.P.Val": "qvalue"}


def limma(folder, **cases):
    """Each case is the values, the sheet of groups and batches, and the contrast's weight for some groups."""
    if not shutil.which("Rscript"):
        missing("Rscript with limma is not installed")
    for name, (values, sheet, weights) in cases.items():
        design = pd.get_dummies(sheet.group).join(
            pd.get_dummies(sheet.batch, drop_first=True, prefix="batch")
        )
        values.to_csv(folder / f"{name}.values", sep="\t")
        design.astype(int).to_csv(folder / f"{name}.design", sep="\t", index=False)
        (folder / f"{name}.contrast").write_text(" ".join(str(weights.get(each, 0)) for each in design))
    (folder / "fit.R").write_text(SCRIPT)
    subprocess.run(["Rscript", "fit.R", *cases], cwd=folder, check=True)
    return {name: pd.read_table(folder / f"{name}.tsv").rename(columns=COLUMNS) for name in cases}


def compare(data, sheet, network=None, **options):
    options = {"regulon": regulon() if network is None else network, "permutations": 0} | options
    return clnet.run("activity", data, annotations=sheet, group_by="group", batch="batch", **options)


def assert_same(result, group, expected):
    found = result["signatures"].query("group == @group").set_index("gene")
    assert sorted(found.index) == sorted(expected.index)
    for column in COLUMNS.values():
        np.testing.assert_allclose(found.loc[expected.index, column], expected[column], rtol=1e-6, atol=1e-9)


def test_the_genes_tests_are_limmas(tmp_path):
    random = np.random.default_rng(0)
    sheet = pd.DataFrame({"group": list("aaaabbbbbccc"), "batch": list("xxxyxyyzzzzy")}, list("ABCDEFGHIJKL"))

    def frame(values):
        return pd.DataFrame(values, [f"g{row:03}" for row in range(len(values))], sheet.index)

    noise = random.normal(size=(400, 12))
    logs = frame(
        8 + noise * random.lognormal(0, 0.5, (400, 1)) + np.outer(np.arange(400) < 40, sheet.group == "b")
    )
    alike = frame(8 + noise / noise.std(axis=1, keepdims=True))  # whose prior has infinite weight
    counts = frame(simulated_bulk(1400, 12))
    results = {
        "control": compare(logs, sheet, control="a"),
        "rest": compare(logs, sheet),
        "alike": compare(alike, sheet, control="a"),
        "trend_of_counts": compare(counts, sheet, control="a", normalise=True),
        "trend_of_levels": compare(2 ** logs.abs() - 1, sheet, control="a", normalise=False),
    }
    factors = results["trend_of_counts"].columns("figure_data/depths")["size_factor"]
    counted = counts[(counts / factors >= 10).sum(axis=1) >= 3]
    assert 1000 < len(counted) < 1400
    of_counts = np.log2((counted + 0.5) / factors)
    of_counts -= of_counts.sub(of_counts.mean(axis=1), axis=0).median()
    control = {"b": 1, "a": -1}
    expected = limma(
        tmp_path,
        control=(logs, sheet, control),
        rest=(logs, sheet, {"b": 1, "a": -4 / 7, "c": -3 / 7}),
        alike=(alike, sheet, control),
        trend_of_counts=(of_counts, sheet, control),
        trend_of_levels=(logs.abs(), sheet, control),
    )
    for name, result in results.items():
        assert_same(result, "b", expected[name])


def test_so_are_those_of_real_tumours_and_of_their_regulators(reference, tmp_path):
    folder = reference / "controls"
    data = pd.read_table(folder / "bladder.tsv.gz", index_col=0)
    sheet = pd.read_table(folder / "bladder_samples.tsv", index_col=0).rename(columns={"cancer": "group"})
    result = compare(data, sheet, folder / "dorothea_abc.csv.gz", control="Normal")
    weights = {"Cancer": 1, "Normal": -1}
    expected = limma(tmp_path, genes=(data, sheet, weights), regulators=(result["activity"], sheet, weights))
    assert_same(result, "Cancer", expected["genes"])
    regulators = result["contrasts"].query("group == 'Cancer'").set_index("regulator")
    found = regulators.loc[expected["regulators"].index, ["difference", "pvalue", "qvalue"]]
    np.testing.assert_allclose(found, expected["regulators"][["logFC", "pvalue", "qvalue"]], rtol=1e-6)
