"""human-tfs and human-kinases: what they hold, which labels they find, and what a run says of them."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import clnet
from clnet.inputs import human_genes
from clnet.inputs.built_in_lists import named_gene_list
from support import dependent_values, new_context, python, sweep, text_of, write_matrix

pytestmark = pytest.mark.filterwarnings("ignore::clnet.ClnetWarning")

ROOT = Path(__file__).parents[2]
# Symbols, Entrez ids and Ensembl ids, written down apart from the lists.
TFS = [("TP53", "7157", "ENSG00000141510"), ("MYC", "4609", "ENSG00000136997")]
TFS += [("STAT1", "6772", "ENSG00000115415"), ("NKX2-1", "7080", "ENSG00000136352")]
KINASES = [("EGFR", "1956", "ENSG00000146648"), ("AKT1", "207", "ENSG00000142208")]
OTHERS = [("ACTB", "60", "ENSG00000075624"), ("GAPDH", "2597", "ENSG00000111640")]
OTHERS += [("CCND1", "595", "ENSG00000110092"), ("PCSK9", "255738", "ENSG00000169174")]
GENES = TFS + KINASES + OTHERS
SYMBOLS = [gene[0] for gene in GENES]


def matrix_of(labels, **more):
    return clnet.Matrix(dependent_values(len(labels), 120), labels, **more)


def found(labels, name="human-tfs", **more):
    """The labels that a list finds, and its notes and warnings."""
    context, notes = new_context(), []
    context.note = notes.append
    rows = named_gene_list(name).rows_in(matrix_of(labels, **more), context)
    return [labels[row] for row in sorted(rows)], notes, context.warnings


@pytest.mark.parametrize(
    ("name", "size", "members", "others"),
    [
        (
            "human-tfs",
            range(1300, 1700),
            "TP53 MYC STAT1 STAT2 IRF9 FOXM1 ESR1 GATA3 SMAD4 CTCF SOX2 NFKB1 ZNF143",
            "EP300 CTNNB1 HDAC1 POLR2A ACTB POU5F1P3 BORCS8-MEF2B EGFR",
        ),
        (
            "human-kinases",
            range(470, 540),
            "EGFR AKT1 CDK4 MTOR ATM BRAF JAK2 SRC PRKACA GSK3B MAPK1",
            "CCND1 CCNB1 CDKN1A CCL2 EFNA3 CSNK2B HK1 PGK1 PTEN TP53",
        ),
    ],
)
def test_a_list_has_the_known_members_and_not_their_partners(name, size, members, others):
    names = set(named_gene_list(name).names)
    assert len(names) in size
    assert set(members.split()) - names == set()
    assert set(others.split()) & names == set()


def test_no_name_or_id_stands_for_two_genes():
    genes = [gene for name in human_genes.release()["lists"] for gene in human_genes.genes_in(name)]
    names = [name.upper() for each in genes for name in (each.symbol, each.entrez, *each.ensembl)]
    names += [name for each in genes for name in set(map(str.upper, each.aliases)) - {each.symbol.upper()}]
    assert len(set(names)) == len(names)


def test_the_script_makes_the_files_that_ship(tmp_path):
    description = Path("/usr/lib/R/site-library/org.Hs.eg.db/DESCRIPTION")
    version = human_genes.release()["release"].split()[-1]
    if not description.exists() or f"Version: {version}\n" not in description.read_text():
        pytest.skip(f"r-bioc-org.hs.eg.db {version} is not installed")
    assert python(ROOT / "scripts" / "make_gene_lists.py", "--output", tmp_path).returncode == 0
    made = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert made == {file.name: file.read_text() for file in (ROOT / "clnet/inputs/lists").iterdir()}


@pytest.mark.parametrize(
    "spelling", ["{0}", "{1}", "{1}.0", "{2}", "{2}.12", "{0}|{1}", "?|{1}", "{0} ({1})", "{2}.3_{0}"]
)
@pytest.mark.parametrize(("name", "members"), [("human-tfs", TFS), ("human-kinases", KINASES)])
def test_every_kind_of_label_is_found_with_one_note(spelling, name, members):
    labels, notes, warnings = found([spelling.format(*gene) for gene in GENES], name)
    assert labels == [spelling.format(*gene) for gene in members]
    assert len(notes) == 1
    assert notes[0].startswith(f"{name}: {len(members)} of its ")
    assert warnings == []


def test_mouse_symbols_are_found_by_case_with_one_note():
    labels, notes, warnings = found(["Trp53", "Trp63", "Myc", "Nkx2-1", "Arntl", "Ear2", "Actb", "Egfr"])
    assert labels == ["Trp53", "Trp63", "Myc", "Nkx2-1", "Arntl"]
    assert len(notes) == 1
    assert re.search("letter case ignored: .*MYC as Myc.* mouse", notes[0])
    assert warnings == []


def test_among_human_symbols_case_counts_and_a_number_is_no_id():
    assert found([*SYMBOLS[:3], "NKX2.1", "Max", "2353", "ACTB"])[0] == [*SYMBOLS[:3], "NKX2.1"]


def test_a_former_symbol_serves_where_the_present_one_is_absent():
    labels, notes, _ = found(["ARNTL", "MYC", "ACTB"])
    assert labels == ["ARNTL", "MYC"]
    assert "BMAL1 as ARNTL" in notes[0]
    assert found(["ARNTL", "BMAL1", "ACTB"])[0] == ["BMAL1"]


@pytest.mark.parametrize("numbers", [range(3000), range(1, 501), range(5001, 8000), range(3, 20_000, 7)])
def test_row_numbers_are_no_entrez_ids(numbers):
    assert {gene.entrez for gene in human_genes.genes_in("human-tfs")} & set(map(str, numbers))
    with pytest.raises(clnet.InputError, match="Those are row numbers"):
        found(list(map(str, numbers)))


def test_numbers_that_may_be_either_get_a_warning():
    assert "If they only number rows" in found(list(map(str, range(1, 9000, 5))))[2][0]


def test_another_species_is_refused_or_in_a_small_matrix_doubted():
    fly = ["Myc", "Max", "Mef2", "E2f1", "Atf3", "Xbp1", "Egfr", "dl", *(f"CG{n}" for n in range(2000))]
    with pytest.raises(clnet.InputError, match=r"only 5 of the 2,008 genes .* another species"):
        found(fly)
    assert "may be chance" in found(fly[:600])[2][0]
    with pytest.raises(clnet.InputError, match=r"none of its .*YAL005C.* --gene-annotations"):
        found(["YAL005C", "YAL018C"])


def test_other_ids_are_found_through_their_annotations():
    probes = [f"{row}_at" for row in range(len(GENES))]
    assert found(probes, gene_annotations={"symbol": SYMBOLS})[0] == probes[:4]


def test_a_list_of_ones_own_decides_what_names_the_genes():
    matrix = matrix_of([gene[2] for gene in GENES], gene_annotations={"symbol": SYMBOLS})
    tfs, own = named_gene_list("human-tfs"), clnet.GeneList(["ACTB", "GAPDH"])
    table = clnet.Annotations(dict.fromkeys(matrix.genes, "coding"))
    assert clnet.select(matrix, new_context(), gene_annotations=table, lists=[tfs]).genes == matrix.genes
    renamed = clnet.select(matrix, new_context(), gene_annotations=table, lists=[tfs, own])
    assert list(renamed.genes) == SYMBOLS


def test_a_file_of_that_name_wins_and_a_folder_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("human-tfs").write_text("ACTB\nGAPDH\n")
    Path("human-kinases").mkdir()
    assert named_gene_list("human-tfs").names == ("ACTB", "GAPDH")
    assert "EGFR" in named_gene_list("human-kinases").names


@pytest.mark.parametrize("name", ["human_tfs", "human-tf", "mouse-tfs", "human-tfs.txt"])
def test_a_mistyped_name_gets_the_right_ones(name, command):
    status, _, messages = command(
        "run", "aracne", write_matrix(Path("x.tsv"), matrix_of(SYMBOLS)), "-r", name
    )
    assert status == 2
    assert re.search(f"{name}: there is no such file.* human-tfs and human-kinases", messages)


def test_a_turned_matrix_is_noticed():
    with pytest.raises(clnet.InputError, match="--transpose"):
        clnet.read_matrix(pd.DataFrame(np.eye(10) + 1, list("abcdefghij"), SYMBOLS), gene_list="human-tfs")


@pytest.mark.parametrize("algorithm", sweep(["aracne", "forest"], "aracne"))
def test_a_run_is_that_of_the_same_genes_in_a_file_and_credits_the_list(
    algorithm, command, small_nulls, blank_figures
):
    write_matrix(Path("x.tsv"), matrix_of(SYMBOLS))
    Path("tfs.txt").write_text("\n".join(SYMBOLS[:4]))
    run = (
        "run",
        algorithm,
        "x.tsv",
        "--device",
        "numpy",
        {"aracne": "--resamples", "forest": "--trees"}[algorithm],
        5,
    )
    assert "-r human-tfs" in command(*run, "-o", "all")[2]
    assert command(*run, "-r", "tfs.txt", "-o", "file")[0] == 0
    assert command(*run, "-r", "human-tfs", "-o", "list")[0] == 0
    assert len(Path("list/network.tsv").read_text().splitlines()) > 3
    assert Path("list/network.tsv").read_bytes() == Path("file/network.tsv").read_bytes()

    record = json.loads(Path("list/run.json").read_text())
    assert record["options"]["regulators"] == "human-tfs"
    assert record["warnings"] == []
    listed = record["inputs"]["regulators"]
    assert listed["built_in"]["name"] == "human-tfs"
    assert listed["sha256"] != named_gene_list("human-kinases").provenance()["sha256"]
    page = text_of(clnet.read_result("list").report())
    for words in ("GO:0003700", "CC BY 4.0", listed["built_in"]["release"], "the built-in list human-tfs"):
        assert words in page


def test_the_factors_agree_with_curated_lists(reference):
    names = set(named_gene_list("human-tfs").names)
    dorothea = set(pd.read_csv(reference / "controls/dorothea_abc.csv.gz")["tf"])
    lambert = set((reference / "aracne/human/tfs_lambert2018.txt").read_text().split())
    assert len(names & dorothea) > 0.9 * len(dorothea)
    assert len(names & lambert) > 0.9 * len(names)
    assert len(names & lambert) > 0.75 * len(lambert)


@pytest.mark.parametrize(
    "file",
    [
        "controls/bladder.tsv.gz",
        "connect/lincs_skb/zscores_n100x5000.gct.gz",
        "networks/myeloid/expression.tsv.gz",
    ],
)
def test_real_matrices_have_a_usual_share_of_factors(file, reference):
    matrix, context = clnet.read_matrix(reference / file), new_context()
    assert 0.04 < len(named_gene_list("human-tfs").rows_in(matrix, context)) / len(matrix.genes) < 0.15
    assert context.warnings == []


def test_connect_finds_a_built_in_list_by_id_with_no_warning():
    genes = human_genes.genes_in("human-kinases")[:60]
    ids, symbols = [each.entrez for each in genes], [each.symbol for each in genes]
    changes = np.random.default_rng(0).normal(size=(60, 12))
    reference = clnet.Matrix(changes, ids, gene_annotations={"symbol": symbols})
    signature = dict(zip(symbols[:20], [1, -1] * 10, strict=True))
    result = clnet.run("connect", reference, signature=signature, genes="human-kinases")
    assert not any("genes not in" in each for each in result.record["warnings"])
    by_id = dict(zip(ids[:20], [1, -1] * 10, strict=True))
    queries = clnet.run("connect", clnet.Matrix(changes, ids), signature=by_id, genes="human-kinases")[
        "queries"
    ]
    assert set(queries["gene_symbol"]) == set(symbols[:20])


def test_one_ensembl_id_is_no_chance_among_many_other_labels():
    labels = [*(f"lnc{number}" for number in range(2000)), TFS[0][2]]
    assert named_gene_list("human-tfs").count_in(labels) == 1
    assert named_gene_list("human-tfs").count_in([*labels[:-1], TFS[0][0]]) == 0
