"""Files that other programs wrote."""

import csv
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import clnet
from support import contents, read_and_listen


def cases():
    if not (folder := os.environ.get("CLNET_TEST_DATA")):
        return [pytest.param({}, id="absent")]
    with Path(folder, "inputs", "cases.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [pytest.param(row, id=row["file"]) for row in rows]


@pytest.fixture
def clean(reference):
    return pd.read_csv(reference / "inputs" / "clean.tsv", sep="\t", index_col=0)


@pytest.mark.parametrize("case", cases())
def test_each_case_has_its_outcome(reference, clean, command, case, small_nulls):
    files = [reference / "inputs" / case[name] for name in ("file", "run_with")]
    matrix, genes = files[::-1] if case["file"].startswith("reg") else files
    settings = "--device", "numpy", "--resampling", "none", "--mi-threshold", 0, "--no-dpi", "-o", "out", "-q"
    status, _, said = command("run", "aracne", matrix, "-r", genes, *settings)
    named, said = str(files[0]) in said, said.replace(str(matrix), "").replace(str(genes), "")
    if case["file"] == "bad_negative_for_nmf.tsv":  # ARACNe must take it
        assert status == 0
        shutil.rmtree("out")
        status, _, said = command("run", "nmf", matrix, "--device", "numpy")
        named, said = str(matrix) in said, said.replace(str(matrix), "")
        assert "2 values are negative" in said
    assert all(word in said for word in case["must_contain"].split(";") if word != "-"), said
    if case["expect"] in ("flag", "error"):
        assert status == 2
        assert named
        assert list(Path().iterdir()) == []
        return
    warnings = json.loads(Path("out/run.json").read_text())["warnings"]
    assert status == 0
    assert (len(warnings) > 1) == (case["expect"] == "same+warning")
    assert command("convert", matrix, "read.tsv", "-r", genes)[0] == 0
    found = pd.read_csv("read.tsv", sep="\t", dtype={"gene": str}, keep_default_na=False).set_index("gene")
    network = pd.read_csv("out/network.tsv", sep="\t", dtype=str, keep_default_na=False)
    assert set(network["regulator"]) == set(found.index[:4])
    assert len(network) == 4 * 11
    assert "OR4F5" not in set(network["target"])
    found = found.drop(index="OR4F5", errors="ignore")
    assert_array_equal(found, clean)
    assert list(found.index) == list(clean.index) or case["compare"] not in ("all", "genes+values")
    assert list(found) == list(clean) or case["compare"] not in ("all", "samples+values")


@pytest.mark.parametrize(
    ("name", "options", "dropped"),
    [
        ("samples_in_rows.csv", {"transpose": True}, []),
        *(("duplicate_genes.tsv", {"duplicates": how}, []) for how in ("first", "max-mean", "max-variance")),
        ("missing_values.tsv", {"missing": "drop"}, ["CCNB1", "SOCS3"]),
    ],
)
def test_the_named_option_decides_it(reference, clean, name, options, dropped):
    rest = clean.drop(index=dropped)
    expected = list(rest.index), list(rest), rest.to_numpy().tolist()
    assert contents(read_and_listen(reference / "inputs" / name, **options)) == expected


@pytest.mark.parametrize(
    ("name", "last"),
    [("genes_named_na.tsv", ("NA", "nan")), ("tcga_two_row_header.txt", ("?|55016", "?|4735"))],
)
def test_labels_keep_their_spelling(reference, name, last):
    assert read_and_listen(reference / "inputs" / name).genes[-2:] == last


def test_nmf_mgpu_files(reference):
    tiny = np.array([[1, 0.5, 3], [0, 2.25, 1000], [0.1, 4, 0], [7, 1e-5, 1234567]])
    narrow, rewritten = tiny.astype(np.float32), np.where(tiny == 1234567, 1234570, tiny)
    labelled, bare = (["g1", "gene two", "g3", "g4"], ["s1", "s 2", "s3"]), (list("0123"), list("012"))
    two = [[1, 2, 3], [4, 5, 6]]
    expected = {
        ("tiny.txt", "tiny_f64.native.dat", "tiny_from_f64.dat"): (*labelled, tiny.tolist()),
        ("tiny_f32.native.dat", "tiny_from_f32.dat"): (*labelled, narrow.tolist()),
        ("tiny_rewritten.txt",): (*labelled, rewritten.tolist()),
        ("bare.txt",): (*bare, tiny.tolist()),
        ("bare.dat", "bare.native.dat"): (*bare, narrow.tolist()),
        ("headers_only.txt", "headers_only.dat"): (list("01"), list("abc"), two),
        ("labels_only.txt", "labels_only.dat"): (["r1", "r2", "r3"], list("012"), [*two, two[1]]),
        ("name_only.txt", "name_only.dat"): (list("01"), list("012"), two),
    }
    found = {file.name: contents(read_and_listen(file)) for file in (reference / "nmf" / "formats").iterdir()}
    assert found == {name: value for names, value in expected.items() for name in names}
    leukaemia = clnet.read_matrix(reference / "nmf" / "ALL_AML_data.txt.gz").values
    assert leukaemia.shape == (5000, 38)
    assert leukaemia.sum() == 65006387


def test_connectivity_files(reference):
    folder = reference / "connect"
    gctx = clnet.read_matrix(folder / "formats" / "modzs_n25x50.gctx")
    assert gctx.values.shape == (50, 25)
    assert gctx.gene_annotations["pr_gene_symbol"][0] == "PSME1"
    assert_allclose(gctx.values[0, :3], [-1.14536905, 0.14181411, -0.46939829], atol=1e-8)
    with pytest.raises(clnet.InputError, match=r"promises 15 column annotations.*leaves 1 for annotations"):
        clnet.read_matrix(folder / "formats" / "modzs_n25x50.gct")

    profile = clnet.read_matrix(folder / "formats" / "parthenolide_na_na_39.ref.tab")
    ranks = clnet.read_matrix(folder / "cmap02" / "signed_ranks_n50x22283.gct.gz")
    column = ranks.samples.index("parthenolide_39")
    assert profile.genes == ranks.genes
    assert ranks.sample_annotations["drug"][column] == "parthenolide"
    assert_array_equal(profile.values[:, 0], ranks.values[:, column])

    hdf5, gct = (
        clnet.read_matrix(folder / "lincs_skb" / f) for f in ("sample_db.h5", "zscores_n100x5000.gct.gz")
    )
    assert hdf5.genes == gct.genes
    assert hdf5.samples[0] == "vorinostat__SKB__trt_cp"
    assert_allclose(hdf5.values, gct.values, atol=1e-12)
