"""Symbols for ids: where they come from, the tables and pages that show them, and reading those back."""

import shutil

import numpy as np
import pandas as pd
import pytest

import clnet
from clnet.inputs import human_genes
from support import dependent_values, needs, new_context, sweep, text_of

IDS = [f"ENSG{row:011}" for row in range(24)]
SYMBOLS = ["", "TWIN", "TWIN", *(f"SYM{row}" for row in range(3, 24))]
KNOWN = dict(zip(IDS, SYMBOLS, strict=True))
MATRIX = clnet.Matrix(dependent_values(24, 150), IDS)
TABLE = pd.DataFrame({"gene_name": SYMBOLS}, IDS)
RUNS = {
    "aracne": {"resamples": 5, "ranking": True, "export": "decoupler,graphml,sif"},
    "forest": {"trees": 10, "ranking": True},
    "cmi": {"fdr": 1, "independence": 0, "factors": 1, "modulators": IDS[6:10]},
}

pytestmark = [
    pytest.mark.usefixtures("small_nulls"),
    pytest.mark.filterwarnings("ignore::clnet.ClnetWarning"),
]


def run(algorithm, data=MATRIX, **options):
    return clnet.run(algorithm, data, device="numpy", **{"regulators": IDS[:6], **RUNS[algorithm], **options})


def symbols_of(genes, lists=(), **annotations):
    matrix = clnet.Matrix(np.eye(len(genes)), genes, gene_annotations=annotations)
    return clnet.gene_symbols(matrix, new_context(), lists=lists).known


@pytest.mark.parametrize("title", ["symbol", "gene_symbols", "feature_name", "pr_gene_symbol", "Description"])
def test_a_matrixs_own_symbols_serve(title):
    cells = ["TP53", "NA", "---", IDS[3], "MYC", "C1orf43"]
    assert symbols_of(IDS[:6], **{title: cells}) == {IDS[0]: "TP53", IDS[4]: "MYC", IDS[5]: "C1orf43"}


@pytest.mark.parametrize(
    ("genes", "annotations"),
    [
        (["TP53", "MYC", "TBCE-1"], {"symbol": ["TP53", "MYC", "TBCE"]}),
        (["TP53|7157", "MYC|4609", "JUN|3725"], {"symbol": ["TP53", "MYC", "JUN"]}),
        (["TP53", "MYC", "JUN"], {"gene_name": IDS[:3]}),
        (["TP53", "MYC", "JUN"], {"Description": ["p53", "c-Myc", "AP1"]}),
        (IDS[:3], {"GENENAME": ["tumor protein p53", "MYC proto-oncogene", "albumin"]}),
        (IDS[:3], {"Description": ["na", "na", "na"]}),
        (IDS[:4], {"name": ["coding", "coding", "coding", "lncRNA"]}),
        (IDS[:3], {"chromosome_name": ["chr1", "chr2", "chrX"], "symbol": ["7157", "4609", "3725"]}),
    ],
)
def test_what_is_no_symbol_or_adds_nothing_is_passed_over(genes, annotations):
    assert symbols_of(genes, **annotations) == {}


def test_annotations_come_before_a_networks_symbols_which_are_found_in_any_version():
    edges = [(f"{IDS[0]}.1", f"{IDS[1]}.1", "OLD", "B"), (f"{IDS[9]}.1", f"{IDS[1]}.1", "ABSENT", "B")]
    network = clnet.Network(
        pd.DataFrame(edges, None, ["regulator", "target", "regulator_symbol", "target_symbol"])
    )
    known = symbols_of(IDS[:3], [network], symbol=["A", "", "C"])
    assert [known[gene] for gene in IDS[:3]] == ["A", "B", "C"]
    assert [known[name] for name in network.names] == ["A", "B", "ABSENT"]


@pytest.mark.parametrize(("in_matrix", "in_table"), [(".4", ""), ("", ".4"), (".4", ".11")])
def test_annotations_serve_in_any_version_of_the_ids(in_matrix, in_table):
    context = new_context()
    matrix = clnet.Matrix(MATRIX.values, [gene + in_matrix for gene in IDS])
    table = clnet.Annotations(TABLE.rename(lambda gene: gene + in_table)[::-1])
    known = clnet.gene_symbols(clnet.select(matrix, context, gene_annotations=table), context).known
    assert known == {gene + in_matrix: symbol for gene, symbol in KNOWN.items() if symbol}
    assert context.warnings == []


def test_labels_stay_distinct():
    labels = clnet.Symbols(KNOWN).labels(IDS[:4]).tolist()
    assert labels == [IDS[0], f"TWIN ({IDS[1]})", f"TWIN ({IDS[2]})", "SYM3"]
    assert clnet.Symbols({IDS[3]: "A", f"{IDS[3]}.7": "A"}).label(IDS[3]) == "A"


@pytest.mark.parametrize("algorithm", sweep(RUNS, "aracne", "cmi"))
def test_tables_only_gain_columns_and_the_saved_page_shows_symbols(algorithm, tmp_path, without_pdf):
    plain, named = run(algorithm), run(algorithm, gene_annotations=TABLE)
    named.save(tmp_path / "a")
    stored = clnet.read_result(shutil.move(tmp_path / "a", tmp_path / "b"))
    assert "figure_data/gene_symbols" not in plain
    assert list(stored) == list(plain)
    for name, table in plain.tables.items():
        genes = [] if "decoupler" in name else [c for c in ("modulator", "regulator", "target") if c in table]
        assert len(table)
        assert list(stored[name]) == [*table, *(f"{column}_symbol" for column in genes)]
        pd.testing.assert_frame_equal(named[name][list(table)], table)
        for column in genes:
            assert stored[name][f"{column}_symbol"].tolist() == table[column].map(KNOWN).tolist()
    assert "SYM" in " ".join(named.record["summary"])

    report = stored.report()
    assert "could not be made" not in text_of(report)
    assert 'class="failure"' not in report.html
    figures = "".join(part.partition("</svg>")[0] for part in report.html.split("<svg")[1:])
    assert "SYM" in figures
    assert [gene for gene in IDS[3:] if gene in figures] == []
    assert "target_id" in text_of(report)


def test_a_network_reads_back_by_its_ids_and_hands_on_its_symbols(tmp_path):
    plain, named = run("aracne"), run("aracne", gene_annotations=TABLE)
    named.save(tmp_path)
    expected = clnet.Network(plain)
    for source in (named, tmp_path, tmp_path / "network.tsv"):
        network = clnet.Network(source)
        assert network.names == expected.names
        assert network.target.tolist() == expected.target.tolist()
    assert clnet.Network(tmp_path).mode == pytest.approx(expected.mode, abs=1e-5)
    graph = needs("networkx").read_graphml(tmp_path / "network.graphml")
    assert graph.nodes[IDS[4]]["symbol"] == "SYM4"

    triplets = run("cmi", network=tmp_path, regulators=None)["triplets"]
    assert triplets["target_symbol"].tolist() == triplets["target"].map(KNOWN).tolist()


@pytest.mark.parametrize("labels", ["symbols", "one stray id", "other ids"])
def test_a_network_whose_ids_do_not_fit_gives_the_result_of_its_symbols(labels):
    edges = [
        (f"p{r}", f"p{t}_{probe}", SYMBOLS[r], SYMBOLS[t])
        for r in (3, 4)
        for t in range(r + 1, 15)
        for probe in "ab"
    ]
    table = pd.DataFrame(edges, None, ["regulator", "target", "regulator_symbol", "target_symbol"])
    values, symbols = MATRIX.values[3:], SYMBOLS[3:]
    data = {
        "symbols": clnet.Matrix(values, symbols),
        "one stray id": clnet.Matrix(values, [*symbols[:-1], "p5_a"]),
        "other ids": clnet.Matrix(values, IDS[3:], gene_annotations={"gene_name": symbols}),
    }[labels]
    plain = table.iloc[:, 2:].drop_duplicates().set_axis(["regulator", "target"], axis=1)
    options = {"min_targets": 5, "signature": "scale"}
    found, expected = (clnet.run("activity", data, regulon=each, **options) for each in (table, plain))
    assert list(found["activity"].index) == ["SYM3", "SYM4"]
    assert found["activity"].equals(expected["activity"])
    assert any("listed more than once" in each for each in found.record["warnings"])


def test_a_few_symbols_name_neither_a_network_nor_a_signature():
    edges = pd.DataFrame(
        {"regulator": IDS[3], "target": IDS[4:], "regulator_symbol": "SYM3", "target_symbol": ""}
    )
    with pytest.raises(clnet.InputError, match="none of its"):
        clnet.run("activity", clnet.Matrix(MATRIX.values[3:], SYMBOLS[3:]), regulon=edges)
    result = clnet.run("activity", MATRIX, regulon=edges, annotations=list("ab" * 75), group_by="class")
    assert set(result["contrasts"]["regulator_symbol"]) == {"SYM3"}
    assert "gene_symbol" not in result["signatures"]


def test_an_edited_network_is_still_read_by_its_ids_and_another_programs_by_its_symbols():
    own = pd.DataFrame(
        {"regulator": IDS[0], "target": IDS[1:3], "regulator_symbol": "A", "target_symbol": ["B", "C"]}
    )
    for edited in (
        own.assign(note="seen"),
        own.iloc[:, ::-1],
        own.drop(columns="regulator_symbol").replace("C", ""),
    ):
        assert clnet.Network(edited).names == tuple(IDS[:3])
    assert clnet.Network(own.iloc[:, [0, 2, 1, 3]]).names == ("A", "B", "C")


def test_a_built_in_list_names_its_own_genes():
    factors = human_genes.genes_in("human-tfs")[:6]
    ids = [gene.entrez for gene in factors] + [str(900_000 + 7 * row) for row in range(18)]
    network = run("aracne", clnet.Matrix(MATRIX.values, ids), regulators="human-tfs")["network"]
    known = {gene.entrez: gene.symbol for gene in factors}
    assert len(set(network["regulator"]) & set(known)) > 3
    for end in ("regulator", "target"):
        assert network[f"{end}_symbol"].tolist() == [known.get(gene, "") for gene in network[end]]


def test_the_focus_is_an_id_or_a_symbol(blank_figures):
    result = run("aracne", gene_annotations=TABLE)
    for focus in (IDS[4], "sym4"):
        assert "The targets of SYM4" in repr(result.report(focus))
    with pytest.raises(clnet.InputError, match=r"Choose among TWIN \(ENSG\d+\), TWIN \(ENSG\d+\)\.$"):
        result.report("TWIN")
