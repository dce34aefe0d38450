"""The plugin in examples/, which docs/plugins.md names. Its network method has tests in tests/networks/."""

import gzip
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import clnet
from docs.pages import ROOT, text_of, unnamed
from oracles import mutual_information
from support import dependent_matrix, new_context

EXAMPLES = ROOT / "examples/clnet_examples"
HOOK = """
import clnet
@clnet.hookimpl
def clnet_algorithms():
    return [clnet.Algorithm(name="shuffles", summary="Test.", function="theirs:shuffles")]
"""


@pytest.fixture
def examples(install_project, monkeypatch):
    monkeypatch.setenv("CLNET_DEVICE", "numpy")
    install_project(EXAMPLES.parent)


def test_the_page_names_each_example_and_no_other():
    page = text_of(ROOT / "docs/plugins.md")
    files = {file.name for file in EXAMPLES.glob("*.*")}
    assert unnamed(files, page) == []
    assert set(re.findall(r"`(\w+\.(?:py|cl))`", page)) == files


def median_rho(values, **options):
    return clnet.run("follows", values, **options)["correlations"]["rho"].median()


@pytest.mark.filterwarnings("ignore::clnet.ClnetWarning")
def test_the_example_of_preparation_removes_depth(examples):
    random = np.random.default_rng(0)
    counts = random.poisson(random.uniform(20, 200, (300, 1)) * random.lognormal(0, 0.5, 200))
    assert median_rho(counts, normalise=False) > 0.8
    assert abs(median_rho(counts)) < 0.05


def test_it_removes_batches_and_chooses_samples(examples):
    study = np.arange(200) % 2
    values = np.random.default_rng(0).normal(size=(50, 200)) + 3 * study
    annotations = pd.DataFrame({"study": study})
    assert median_rho(values) > 0.5
    assert abs(median_rho(values, annotations=annotations, batch="study")) < 0.05
    assert abs(median_rho(values, annotations=annotations, where=["study=0"])) < 0.05


def test_the_example_of_mi_is_right(examples, backend_engine):
    from clnet_examples.pairs import edge_mi

    data, context, edges = dependent_matrix(5, 200), new_context(), {"g001": ["g000", "g004"]}
    context.engine = backend_engine
    found = edge_mi(data, context, network=clnet.Network(edges))["edges"]["mi"]
    assert found == pytest.approx(
        [mutual_information(*data.values[[1, t]], "aracne-ap") for t in (0, 4)], abs=1e-7
    )
    assert clnet.run("edge-mi", data, network=edges)["edges"]["mi"].tolist() == found.tolist()


def test_the_example_of_sharing_is_right(examples):
    data = np.arange(30.0) * [[1], [2], [-1]]
    assert clnet.run("shuffles", data, count=99)["tests"]["pvalue"].tolist() == [0.01, 0.01, 1]
    clnet.testing.check_sharing("shuffles", dependent_matrix(20, 30))


@pytest.mark.parametrize(
    ("sound", "faulty", "message"),
    [
        ("{number}", "{number - piece.items.start}", "with 3 workers differ"),
        ("Shuffler.count,", "lambda *both: Shuffler.count(*both),", "fit to pickle"),
    ],
)
def test_faults_of_sharing_are_found(install, sound, faulty, message):
    install(text_of(EXAMPLES / "shuffles.py").replace(sound, faulty) + HOOK)
    with pytest.raises((AssertionError, TypeError), match=message):
        clnet.testing.check_sharing("shuffles", dependent_matrix(20, 30))


def test_the_example_of_a_format_reads_a_compressed_file(examples, command):
    lines = '{"sample": "a", "MYC": 3, "TP53": 0}\n{"sample": "b", "MYC": 4, "TP53": 7}\n'
    Path("two.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
    assert command("convert", "two.jsonl.gz", "two.tsv")[0] == 0
    assert Path("two.tsv").read_text() == "gene\ta\tb\nMYC\t3\t4\nTP53\t0\t7\n"
