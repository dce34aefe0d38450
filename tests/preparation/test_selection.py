"""--annotations, --where, --gene-annotations and --batch, in every algorithm that takes them."""

import numpy as np
import pandas as pd
import pytest

import clnet
from controls import frame, simulated_bulk
from jobs import JOBS, assert_same, run
from support import sweep, write_matrix

OWN_SAMPLES = "aracne", "forest", "cmi", "activity", "nmf", "programs"
ADJUSTED = OWN_SAMPLES[:4]


def about(data):
    places = np.arange(len(data.samples))
    return pd.DataFrame({"tissue": np.where(places % 4, "liver", "lung"), "age": places}, list(data.samples))


@pytest.mark.parametrize("job", sweep(OWN_SAMPLES, "aracne", "activity", "nmf"))
def test_where_gives_what_a_file_of_those_samples_gives(job):
    data = JOBS[job][0]
    samples = about(data)
    kept = np.flatnonzero((samples.tissue == "liver") & (samples.age > 1))
    alone = clnet.Matrix(data.values[:, kept], data.genes, [data.samples[place] for place in kept])
    assert_same(run(job, annotations=samples[::-1], where=["tissue=liver", "age>1"]), run(job, data=alone))


@pytest.mark.parametrize("job", sweep(ADJUSTED, "cmi", "activity"))
def test_lists_may_use_the_names_in_a_gene_table(job, small_nulls):
    data = JOBS[job][0]
    identifiers = [f"ENSG{row:011}" for row in range(len(data.genes))]
    table = pd.DataFrame({"symbol": data.genes}, identifiers)
    assert_same(run(job, data=clnet.Matrix(data.values, identifiers), gene_annotations=table), run(job))


def test_so_may_the_gene_list_of_programs():
    data = JOBS["programs"][0]
    table = pd.DataFrame({"symbol": data.genes}, [f"ENSG{row:011}" for row in range(len(data.genes))])
    options = {"gene_list": list(data.genes[:20]), "iterations": 30}
    renamed = run(
        "programs", data=clnet.Matrix(data.values, list(table.index)), gene_annotations=table, **options
    )
    assert_same(renamed, run("programs", **options))


def test_known_classes_follow_the_samples_that_are_kept():
    samples = about(JOBS["nmf"][0])
    options = {"annotations": samples, "where": ["age>2"], "k": 2}
    assert_same(
        run("nmf", classes=list(samples.tissue), **options), run("nmf", class_column="tissue", **options)
    )


@pytest.mark.parametrize("job", ADJUSTED)
@pytest.mark.parametrize(
    ("change", "options", "said"),
    [
        ("skin", {"batch": "tissue"}, r"too small: skin \(1\). Merge each .* --where 'tissue!=skin'"),
        ("", {"batch": "tissue"}, r"no value for some samples \(1\).* --where 'tissue!='"),
        ("lung", {"batch": "age"}, "Name a column in which many samples share each value"),
        ("lung", {"batch": "tisue"}, r"--batch names 'tisue'.*They have: tissue.*--annotations"),
        ("lung", {"where": ["tissue=lugn"]}, "no sample has the value 'lugn'. Choose among: lung"),
        ("lung", {"where": ["age<2"]}, r"\b2\b"),
    ],
)
def test_a_batch_or_condition_that_cannot_serve_is_an_error(job, change, options, said):
    samples = about(JOBS[job][0])
    samples.iloc[0, 0] = change
    with pytest.raises(clnet.InputError, match=said):
        run(job, annotations=samples, **options)


@pytest.mark.parametrize(("change", "remedy"), [("skin", "tissue!=skin"), ("", "tissue!=")])
def test_the_remedy_for_a_small_batch_works(change, remedy):
    samples = about(JOBS["activity"][0])
    samples.iloc[0, 0] = change
    result = run("activity", annotations=samples, batch="tissue", where=[remedy])
    assert result.record["preparation"]["batch_sizes"] == {"liver": 67, "lung": 22}


def test_the_command_says_in_one_line_what_was_done(command, tmp_path):
    data = clnet.read_matrix(frame(simulated_bulk()))
    write_matrix(tmp_path / "counts.tsv", data)
    about(data).to_csv(tmp_path / "samples.csv", index_label="sample")
    options = "--annotations", "samples.csv", "--batch", "tissue", "--resampling", "none", "--device", "numpy"
    status, output, messages = command("run", "aracne", "counts.tsv", "-o", "out", *options)
    totals = simulated_bulk().sum(axis=0)
    line = (
        f"The values are counts, so sequencing depth was removed from them (total count: {totals.min():,.0f} "
        f"to {totals.max():,.0f}); samples are compared only with those of the same tissue (2 in all)."
    )
    assert status == 0, messages
    assert (output + messages).count(line) == 1
    result = clnet.read_result(tmp_path / "out")
    assert result.record["preparation"]["message"] == line
    assert result["figure_data/depths"].depth.tolist() == totals.tolist()
