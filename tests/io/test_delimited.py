import csv
import gzip
import hashlib
import io
import os
import threading
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

import clnet
from clnet.io import delimited

CLEAN = "gene\tS1\tS2\tS3\nNA\t1\t2.5\t-3\n007\t4e2\t0\t6\n#x\t7\t8\t9\n"
pytestmark = pytest.mark.filterwarnings("error::clnet.ClnetWarning")


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "m.txt").write_bytes(content.encode() if isinstance(content, str) else content)
        return clnet.read_matrix(tmp_path / "m.txt")

    return read


FORMS = {
    "tsv": CLEAN,
    "csv": CLEAN.replace("\t", ","),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.encode("utf-16"),
    "no corner": CLEAN.removeprefix("gene\t"),
    "empty corner": CLEAN.removeprefix("gene"),
    "no last newline": CLEAN.rstrip(),
    "trailing tabs": CLEAN.replace("\n", "\t\n"),
    "trailing tabs, no corner": CLEAN.removeprefix("gene\t").replace("\n", "\t\n"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\t\t\n\n"),
    "padded": CLEAN.replace("\t", " \t "),
    "all quoted": '"' + CLEAN.rstrip().replace("\t", '","').replace("\n", '"\n"') + '"',
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_matrix(read, form):
    matrix = read(FORMS[form])
    assert (matrix.genes, matrix.samples) == (("NA", "007", "#x"), ("S1", "S2", "S3"))
    assert matrix.values.tolist() == [[1, 2.5, -3], [400, 0, 6], [7, 8, 9]]


FAULTS = {
    "line 3: 007 has 2 values, but the header names 3": CLEAN.replace("\t6", ""),
    "line 2: NA has 4 values": CLEAN.replace("-3", "-3\t5"),
    "line 3: gene 007, sample S2 is 'low', not a number": CLEAN.replace("\t0", "\tlow"),
    "line 3: gene 007, sample S2 is '1_0'": CLEAN.replace("\t0", "\t1_0"),
    r"line 3: gene 007, sample S3 has no value \(missing cells in all: 2\)": CLEAN.replace("6", "").replace(
        "8", "NA"
    ),
    "line 4: gene #x, sample S1 has no value": CLEAN.replace("\t7", "\tnan"),
    "line 2: gene NA, sample S3 is '-Inf', which is infinite": CLEAN.replace("-3", "-Inf"),
    "sample S1 is '4e999', which is infinite": CLEAN.replace("4e2", "4e999"),
    "line 2: gene NA, sample S2 is '2,5'. Write numbers with a decimal point": CLEAN.replace(".", ","),
    "line 4: NA is also on line 2": CLEAN.replace("#x", "NA"),
    "line 3: the gene has no name": CLEAN.replace("007", ""),
    "line 3: a quotation mark": CLEAN.replace("007", '"007'),
    "line 4: a quotation mark": CLEAN.replace("\t9", '\t"9'),
    "line 4: __no_feature is a read counter's total": CLEAN.replace("#x", "__no_feature"),
    "line 5: Total sums up the table": CLEAN + "Total\t408\t10.5\t12\n",
    "line 1: the column Mean is an annotation": CLEAN.replace("S3", "Mean"),
    "line 2: the gene has no name": CLEAN.replace("S3\n", "S3\n\tTPM\tTPM\tTPM\n"),
    "line 1: this is a title": "# made today\n# by hand\n" + CLEAN,
    "line 1: 2 samples are named, but rows have 3": CLEAN.replace("\tS2", ""),
    "line 1: the column ID_REF holds names": ",ID_REF,S1\n0,7157,1\n1,4609,2\n",
    "line 2: 10, 7 look like values": "S1,S2\n10,2\n7,5\n",
    "line 2: 1.5, 1.5 look like values": "A,B\n1.5,2\n1.5,5\n",
    "line 1: the columns of .* are not separated by tabs": '"";"S1";"S2"\n"A";1,5;2\n',
    "line 1: column 3 has no name": CLEAN.replace("S2", ""),
    "line 1: column 4 has no name": CLEAN.replace("S3", ""),
    "line 1: the column Length is an annotation": CLEAN.replace("S1", "Length"),
    "line 1: this is a title or a comment": "# made today\n" + CLEAN,
    "line 1: 1, 2.5, -3 look like values": CLEAN.split("\n", 1)[1],
    "line 2: 1.5, 4.5 look like values. Add a first column": "A,B,C\n1.5,2,3\n4.5,5,6\n",
    "line 1: the columns of 'gene;S1;S2;S3' are not separated": CLEAN.replace("\t", ";").replace(".", ","),
    "line 1: the columns of 'gene S1 S2 S3' are not separated": CLEAN.replace("\t", " "),
    "line 1: nothing follows": "gene\tS1\n",
    "the file is empty": " \n",
    "truncated or damaged": FORMS["gzip"][:-9],
    "line 3: this is not UTF-8": CLEAN.replace("007", "é").encode("latin-1"),
    "line 1: a zero byte": CLEAN.encode("utf-16-le"),
    "an Excel workbook": b"PK\x03\x04",
}


@pytest.mark.parametrize("chunk_cells", [1, 1000])
@pytest.mark.parametrize("message", FAULTS)
def test_faults_are_named(read, message, chunk_cells, monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNK_CELLS", chunk_cells)
    with pytest.raises(clnet.InputError, match=r"m\.txt.*" + message):
        read(FAULTS[message])


def test_numbered_samples_are_names_but_counts_raise_doubt(read):
    assert read("gene\t001\t002\nA\t1\t2\n").samples == ("001", "002")
    assert read("\t0.5\t1.5\nA\t1\t2\n").samples == ("0.5", "1.5")
    with pytest.warns(clnet.ClnetWarning, match="If they are a gene's counts, add a header"):
        read("TP53\t120\t37\nMYC\t1\t2\n")


def test_numbered_rows_before_identifiers_raise_doubt(read):
    assert read(",S1\n0,1.5\n1,2\n").genes == ("0", "1")
    with pytest.warns(clnet.ClnetWarning, match="the first column numbers the rows, and ncbi is taken"):
        read(",ncbi,S1\n0,7157,1\n1,4609,2\n")


def test_paths_that_are_no_file(tmp_path):
    with pytest.raises(clnet.InputError, match="this is a folder"):
        clnet.read_matrix(tmp_path)
    with pytest.raises(clnet.InputError, match="no such file"):
        clnet.read_matrix(tmp_path / "absent")


def test_a_pipe_is_read_and_checksummed(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[CLEAN], daemon=True).start()
    assert clnet.read_matrix(pipe)._provenance()["sha256"] == hashlib.sha256(CLEAN.encode()).hexdigest()


labels = st.text("aZ é,;'\"#|1", max_size=5).map(lambda text: f"g{text}x")


@given(
    st.lists(labels, min_size=3, max_size=3, unique=True),
    st.lists(labels.filter(lambda label: ";" not in label), min_size=4, max_size=4),
    arrays(float, (3, 4), elements=st.floats(allow_nan=False, allow_infinity=False)),
    st.sampled_from("\t,"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read_back(read, genes, samples, values, separator, quoting):
    rows = [["gene", *samples], *([gene, *row] for gene, row in zip(genes, values.tolist(), strict=True))]
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting).writerows(rows)
    matrix = read(text.getvalue())
    assert (list(matrix.genes), list(matrix.samples)) == (genes, samples)
    assert_array_equal(matrix.values, values)


@given(st.sampled_from(sorted(FORMS)), st.integers(0, 60), st.integers(0, 5), st.binary(max_size=3))
def test_damage_gives_a_matrix_or_a_clear_error(read, form, place, cut, noise):
    content = FORMS[form].encode() if isinstance(FORMS[form], str) else FORMS[form]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", clnet.ClnetWarning)
        try:
            outcome = bool(np.isfinite(read(content[:place] + noise + content[place + cut :]).values).all())
        except clnet.InputError as error:
            outcome = "m.txt" in str(error)
    assert outcome


@pytest.mark.parametrize(
    "name",
    [
        *(
            "r_write_table.txt",
            "r_write_csv.csv",
            "excel_utf8_bom.csv",
            "excel_utf16.txt",
            "trailing_tabs.tsv",
        ),
        *("genes_named_na.tsv", "entrez_ids.tsv", "numeric_sample_names.tsv"),
    ],
)
def test_files_from_other_programs(reference, name):
    clean, matrix = (clnet.read_matrix(reference / "inputs" / each) for each in ("clean.tsv", name))
    assert_array_equal(matrix.values, clean.values)
    assert matrix.genes == clean.genes or matrix.samples == clean.samples
