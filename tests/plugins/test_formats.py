"""Input formats from plugins."""

import gzip
import hashlib
import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import clnet
from support import contents, hdf5

PLUGIN = """
import json
import clnet

@clnet.hookimpl
def clnet_formats():
    return [clnet.Format(name="rows", summary="Rows in JSON.", function=__name__ + ":read", {claim})]

def read(path):
    {body}
"""
READER = """print("reading")
    import pandas as pd
    files = sorted(path.rglob("*.part")) if path.is_dir() else [path]
    rows = {gene: row for file in files for gene, row in json.loads(file.read_text()[4:]).items()}
    return pd.DataFrame.from_dict(rows, orient="index", columns=["a", "b"])"""
FILE = b'ROWS{"TP53": [1, 2], "MYC": [3, 5]}'
MATRIX = ["TP53", "MYC"], ["a", "b"], [[1, 2], [3, 5]]
ENDING, SIGNATURE = "endings=['.rows']", "signature=b'ROWS'"


@pytest.fixture
def plug(install, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("x.rows").write_bytes(FILE)
    Path("x.rows.gz").write_bytes(gzip.compress(FILE))
    return lambda claim, body=READER, package="theirs": install(
        PLUGIN.format(claim=claim, body=body), package
    )


@pytest.mark.parametrize("claim", [ENDING, SIGNATURE, f"{ENDING}, {SIGNATURE}"])
def test_plain_and_compressed_files_are_read(plug, claim):
    plug(claim)
    Path("X.ROWS").write_bytes(FILE)
    with zipfile.ZipFile("x.zip", "w") as archive:
        archive.write("x.rows.gz", "inner/x.rows.gz")
    for name in ("x.rows", "X.ROWS", "x.rows.gz", "x.zip"):
        matrix = clnet.read_matrix(name)
        assert contents(matrix) == MATRIX
        assert matrix.format == "rows"
        assert matrix.provenance()["sha256"] == hashlib.sha256(Path(name).read_bytes()).hexdigest()


@pytest.mark.parametrize(
    ("claim", "name"), [(ENDING, "t.tsv"), (SIGNATURE, "t.rows"), (f"{ENDING}, {SIGNATURE}", "t.rows")]
)
def test_other_files_are_left_to_clnet(plug, claim, name):
    plug(claim)
    Path(name).write_text("gene\ta\tb\nTP53\t1\t2\nMYC\t3\t5\n")
    assert contents(clnet.read_matrix(name)) == MATRIX


def test_the_reader_sees_the_files_ending(plug):
    plug(ENDING, "return clnet.Matrix([[1]], [path.name])")
    assert clnet.read_matrix("x.rows.gz").genes == ("x.rows",)


def test_standard_input_is_known_by_its_signature(plug):
    plug(SIGNATURE)
    command = sys.executable, "-m", "clnet", "convert", "-", "-"
    run = subprocess.run(command, input=gzip.compress(FILE), capture_output=True, check=True)
    assert [line.split()[1:] for line in run.stdout.splitlines()] == [
        [b"a", b"b"],
        [b"1", b"2"],
        [b"3", b"5"],
    ]


def test_every_command_reads_it_with_the_reading_options(plug, command):
    plug(ENDING)
    Path("gaps.rows").write_text('ROWS{"TP53": [1, 2], "GAP": [null, 1], "MYC": [3, 5]}')
    assert "rows  " in command("list-algorithms")[1].partition("Input formats")[2]
    assert "--missing" in command("inspect", "gaps.rows")[2]
    facts = json.loads(command("inspect", "gaps.rows", "--missing", "drop", "--json")[1])
    assert facts["format"] == "rows"
    assert facts["details"] == {"package": "theirs 1.2"}
    assert facts["genes"] == MATRIX[0]
    assert command("convert", "x.rows", "x.csv", "--transpose")[0] == 0
    assert contents(clnet.read_matrix("x.csv")) == (MATRIX[1], MATRIX[0], [[1, 3], [2, 5]])
    assert command("run", "nmf", "x.rows.gz")[0] == 0
    record = json.loads(Path("x.nmf/run.json").read_text())["inputs"]["data"]
    assert record["format"] == "rows"
    assert record["package"] == "theirs 1.2"


def test_a_folders_checksum_covers_every_file_by_its_path(plug):
    plug(ENDING)
    parts = {"1/m.part": b'ROWS{"TP53": [1, 2]}', "2/m.part": b'ROWS{"MYC": [3, 5]}'}
    for name, content in parts.items():
        Path("d.rows", name).parent.mkdir(parents=True)
        Path("d.rows", name).write_bytes(content)
    matrix = clnet.read_matrix("d.rows")
    listing = "".join(f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in parts.items())
    assert contents(matrix) == MATRIX
    assert matrix.provenance()["sha256"] == hashlib.sha256(listing.encode()).hexdigest()


def test_a_result_inside_an_input_folder_is_no_part_of_its_checksum(plug, command):
    plug(ENDING, "return clnet.Matrix([[1, 2, 4], [3, 1, 2], [5, 1, 1]])")
    Path("d.rows").mkdir()
    Path("d.rows/m.part").write_text("values")
    expected = clnet.read_matrix("d.rows").provenance()["sha256"]
    run = "run", "nmf", "d.rows", "-k", 2, "--runs", 1, "--device", "numpy", "-o", "d.rows/result"
    assert command(*run)[0] == 0
    assert expected in Path("d.rows/result/run.json").read_text()
    assert command(*run, "--resume")[0] == 0


def test_an_empty_folder_is_the_readers_affair(plug):
    plug(ENDING, "return clnet.Matrix([[1]])")
    Path("d.rows").mkdir()
    assert clnet.read_matrix("d.rows").provenance()["sha256"] == hashlib.sha256().hexdigest()


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("raise clnet.InputError(f'{path}, line 3: odd.')", 2, "Error: x.rows.gz, line 3: odd."),
        ("raise clnet.InputError('it is odd.')", 2, "Error: x.rows.gz: it is odd."),
        ("return {}['k']", 2, "x.rows.gz: the package theirs cannot read this as rows (KeyError: 'k')"),
        ("raise SystemExit(0)", 2, "cannot read this as rows (SystemExit"),
        ("pass", 1, "returned a NoneType, which is no matrix. Report this to the authors of theirs"),
        ("return [[1], [1, 2]]", 1, "returned a list, which is no matrix"),
        ("pass\ndel read", 1, "cannot load theirs:read"),
    ],
)
def test_a_reader_that_fails(plug, command, body, status, message):
    plug(ENDING, body)
    ending, _, messages = command("inspect", "x.rows.gz")
    assert ending == status, messages
    assert message in messages, messages
    assert "Traceback" not in messages, messages


def test_a_matrix_on_disk_can_go_to_another_rank_while_a_format_is_installed(plug, monkeypatch, no_probe):
    plug(ENDING)
    monkeypatch.setattr("clnet.data.storage.MOST_LOADED_CELLS", 1)
    genes, samples, values = MATRIX
    path = hdf5(Path("x.h5"), {"assay": np.transpose(values), "rownames": genes, "colnames": samples})
    reopen = pickle.loads(pickle.dumps(clnet.read_matrix(path).origin.reopen))
    assert contents(reopen()) == MATRIX


def test_two_claimants(plug):
    plug(ENDING, package="one")
    plug(SIGNATURE, package="two")
    with pytest.raises(clnet.InputError, match=r"x.rows: the formats rows \(of one\) and rows \(of two\)"):
        clnet.read_matrix("x.rows")
    assert contents(clnet.read_matrix(Path("x.rows").rename("x.other"))) == MATRIX


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ("", "needs endings or a signature"),
        *((f"endings={odd}", "must be a list") for odd in ("'.rows'", "['rows']", "iter(['.rows'])")),
        ("endings=['.TSV']", "clnet reads .TSV files itself"),
        ("endings=['.rows.gz']", "clnet unpacks .rows.gz files itself"),
        *((f"signature={odd}", "at most 4096 bytes") for odd in ("'ROWS'", "bytes(4097)")),
    ],
)
def test_a_bad_claim_is_reported_where_the_file_is_read(plug, command, claim, message):
    plug(claim)
    assert message in command("inspect", "x.rows")[2]
