"""The forms in which signatures come, and what becomes of their genes."""

import gzip
import warnings

import numpy as np
import pandas as pd
import pytest

import clnet

SYMBOLS = ["TP53", "MYC", "EGFR", "JUN", "FOS", "KRAS", "CDK1", "ATF3"]
ENTREZ = ["7157", "4609", "1956", "3725", "2353", "3845", "983", "467"]
VALUES = np.random.default_rng(0).normal(size=(8, 3))
BY_SYMBOL, BY_ENTREZ = clnet.Matrix(VALUES, SYMBOLS), clnet.Matrix(VALUES, ENTREZ)
UNORDERED, ORDERED = {"TP53": 1, "MYC": -1, "JUN": 1}, {"TP53": 3, "MYC": -2, "JUN": 1}


@pytest.fixture
def used(tmp_path, monkeypatch):
    """Runs with files given as name=text. Gives each query's weights by gene, and keeps the warnings."""
    monkeypatch.chdir(tmp_path)

    def used(files=(), matrix=BY_SYMBOL, **options):
        for name, text in dict(files).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        if not {"up", "down", "signature"} & options.keys():
            options["signature"] = list(files)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result = clnet.run("connect", matrix, device="numpy", **options)
        used.said, used.table = "\n".join(str(each.message) for each in caught), result["queries"]
        taken = used.table[used.table["status"] == "used"]
        assert (
            dict(result["connections"][["query", "m"]].to_numpy()) == taken["query"].value_counts().to_dict()
        )
        return {name: dict(own[["gene", "weight"]].to_numpy()) for name, own in taken.groupby("query")}

    return used


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# notes\nAffyProbeSetID\tregulaton\nTP53\t1\nMYC\t-1\nJUN\t+1\n", UNORDERED),
        ("whatever\tthis is\nTP53\t1\tp53\nMYC\t-1\nJUN\t1\t0.3\n", UNORDERED),
        ("TP53\t1\r\nMYC\t-1\r\n\r\nJUN\t1", UNORDERED),
        ("TP53 2\nMYC -2\nJUN 2\n", UNORDERED),
        ("gene,direction\nTP53,up\nMYC,Down\nJUN,UP\n", UNORDERED),
        ("gene\tweight\nTP53\t1\nMYC\t\N{MINUS SIGN}1\nJUN\t1\n".encode("utf-16"), UNORDERED),
        ("JUN\t1\nTP53\t3\nMYC\t-2\n", ORDERED),
        ("gene;logFC\nJUN;0,25\nTP53;7,5\nMYC;-0,5\n", ORDERED),
        ('"","gene","weight"\n"1","TP53",3\n"2","MYC",-2\n"3","JUN",1\n', ORDERED),
        ('"x"\n"TP53" 3\n"MYC" -2\n"JUN" 1\n', ORDERED),
        ("symbol\tentrez\tscore\nTP53\t7157\t9\nMYC\t4609\t-5\nJUN\t3725\t1\n", ORDERED),
        ("TP53\t2\nMYC\t-2\nJUN\t1\n", {"TP53": 5, "MYC": -5, "JUN": 2}),
        ("weight\tgene\n3\tTP53\n-2\tMYC\n1\tJUN\n", ORDERED),
        ("direction,gene\nup-regulated,TP53\nDownregulated,MYC\nup,JUN\n", UNORDERED),
        ("gene,rank,zscore\nTP53,1,4.5\nMYC,2,-3\nJUN,3,1\n", ORDERED),
        ("gene,chr,effect\nTP53,17,4.5\nMYC,8,-3\nJUN,1,1\n", ORDERED),
        ("TP53 7157 1\nMYC 4609 -1\nJUN 3725 1\n", UNORDERED),
        ("ProbeID\tweight\nTP53\t1\t0.5\nMYC\t-1\t0.7\nJUN\t1\t-2\n", UNORDERED),
        ("ProbeID\tweight\nTP53\t1\t\nMYC\t-1\t\nJUN\t1\t\n", UNORDERED),
        ("probe\tregulaton\tlogFC\nTP53\t1\t0.5\nMYC\t-1\t-7\nJUN\t1\t2\n", UNORDERED),
        ("TP53\t1\tFDR<0.05\nMYC\t-1\tFDR<0.1\nJUN\t1\n", UNORDERED),
        ("gene,log2FC,direction\nTP53,4,up\nMYC,3,down\nJUN,1,up\n", ORDERED),
        ("type,gene\nup,TP53\ndown,MYC\nup,JUN\n", UNORDERED),
        ("up,down\nTP53,MYC\nJUN,\n", UNORDERED),
        (",Downregulated,up_genes\n1,MYC,TP53\n2,NA,JUN\n", UNORDERED),
        ("Table S1\n\ngene\tlogFC\nTP53\t3\nMYC\t-2\nJUN\t1\n", ORDERED),
        ("MYC\t-1\n", {"MYC": -1}),
        ("gene\nTP53\nJUN\n", {"TP53": 1, "JUN": 1}),
        ("TP53, JUN, FOS", {"TP53": 1, "JUN": 1, "FOS": 1}),
        ("TP53 JUN\nFOS\n", {"TP53": 1, "JUN": 1, "FOS": 1}),
        ("symbol,name\nTP53,tumor protein\nJUN,proto-oncogene\n", {"TP53": 1, "JUN": 1}),
    ],
)
def test_forms(used, text, expected):
    assert used({"q.sig": text}) == {"q": expected}
    assert used.said == ""


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("7157\n4609\n983\n", [1, 1, 1]),
        ("7157 4609 983", [1, 1, 1]),
        ("7157\t3\n4609\t2\n983\t1\n", [3, 2, 1]),
    ],
)
def test_entrez_ids_are_not_taken_for_weights(used, text, weights):
    assert used({"q.txt": text}, BY_ENTREZ) == {"q": dict(zip(["7157", "4609", "983"], weights, strict=True))}


@pytest.mark.parametrize(
    "options",
    [
        {"signature": UNORDERED},
        {"signature": pd.Series(UNORDERED)},
        {"signature": pd.DataFrame({"weight": UNORDERED})},
        {"signature": pd.DataFrame({"gene": list(UNORDERED), "weight": list(UNORDERED.values())})},
        {
            "signature": pd.DataFrame(
                {"gene": list(UNORDERED), "weight": list(UNORDERED.values())}, index=[5, 2, 9]
            )
        },
        {"signature": {"query": UNORDERED}},
        {"signature": {"query": pd.DataFrame({"logFC": UNORDERED, "FDR": 0})}},
        {"signature": {"query": {"up": ["TP53", "JUN"], "down": ["MYC"]}}},
        {"signature": {"up": ["TP53", "JUN"], "down": ["MYC"]}},
        {"signature": pd.DataFrame({"up": ["TP53", "JUN"], "down": ["MYC", None]})},
        {"signature": list(UNORDERED.items())},
        {"signature": ORDERED, "ordered": False},
        {"up": ["TP53", "JUN"], "down": {"MYC"}},
        {"up": pd.Series(["TP53", "JUN"], [4, 9]), "down": np.array(["MYC"])},
        {"up": pd.Index(["TP53", "JUN"]), "down": pd.Series(["MYC"])},
        {"up": {"query": ["TP53", "JUN"]}, "down": {"query": ["MYC"]}},
    ],
)
def test_python_forms(used, options):
    assert used(**options) == {"query": UNORDERED}
    assert used.said == ""


def test_rows_may_come_from_an_iterator(used):
    assert used(signature=iter(UNORDERED.items())) == {"query": UNORDERED}


def test_row_numbers_are_not_taken_for_entrez_ids(used):
    frame = pd.DataFrame({"entrez": [7157, 1], "logFC": [2, -1], "FDR": 0}, [983, 467])
    assert used(matrix=BY_ENTREZ, signature=frame) == {"query": {"7157": 1}}
    assert used(matrix=BY_ENTREZ, up=frame["entrez"]) == {"entrez": {"7157": 1}}
    assert used(matrix=BY_ENTREZ, signature=frame["logFC"]) == {"logFC": {"983": 2, "467": -1}}


def test_numbers_that_may_be_rows_are_refused_or_doubted(used):
    frame = pd.DataFrame({"gene": ["TP53", "MYC"], "logFC": [2, -1], "FDR": 0}, [983, 467])
    for table in (frame, frame.rename_axis("ID")):
        with pytest.raises(clnet.InputError, match=r"names \(TP53, MYC\) .* are genes and not rows"):
            used(matrix=BY_ENTREZ, signature=table)
    expected = {"query": {"983": 1, "467": -1}}
    assert used(matrix=BY_ENTREZ, signature=frame.rename_axis("entrez")) == expected
    assert used.said == ""
    assert used(matrix=BY_ENTREZ, signature=frame[["logFC", "FDR"]]) == expected
    assert "may only number the rows" in used.said
    frame.loc[100133941] = "CD24", 1, 0.9
    assert used(matrix=BY_ENTREZ, signature=frame) == expected
    assert used.said == ""
    for index in ([983, 467], pd.RangeIndex(983, 0, -516)):
        for weights in (pd.Series([30, 20], index), pd.DataFrame({"weight": [30, 20]}, index)):
            assert used(matrix=BY_ENTREZ, signature=weights) == {"query": {"983": 2, "467": 1}}


def test_seurats_row_names_are_not_its_genes(used):
    matrix = clnet.Matrix(VALUES[:3], ["CCL2", "CCL21", "SET"])
    text = ",avg_logFC,p_val_adj,cluster,gene\nCCL2,1,0,a,CCL2\nCCL21,-1,0,b,CCL2\n"
    assert used({"all.csv": text}, matrix) == {"a": {"CCL2": 1}, "b": {"CCL2": -1}}


def test_tables_by_name_line_up_by_title_though_set_is_a_gene(used):
    a = pd.DataFrame({"logFC": [1, -1], "FDR": [0, 0.9]}, ["SET", "MYC"])
    found = used(
        matrix=clnet.Matrix(VALUES[:2], a.index), signature={"a": a, "b": (a * -1 + 0.9).iloc[:, ::-1]}
    )
    assert found == {"a": {"SET": 1}, "b": {"MYC": 1}}
    assert used.said == ""


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("TP53\t0.01\nMYC\t0.04\n", "no weight is below 0, so every gene goes up"),
        ("TP53\t1\nNA\t2\nNA\t-3\n\t4\nMYC\t-1\n", "rows that name no gene are left out (3)"),
        ("gene,score,padj\nTP53,2,0.9\nMYC,-1,0\n", "every gene is taken, whatever its padj"),
        ("gene,logFC,-log10(FDR)\nTP53,2,0.1\nMYC,-1,9\n", "every gene is taken, whatever its -log10(FDR)"),
    ],
)
def test_doubts(used, text, said):
    assert set(used({"q.txt": text})["q"]) == {"TP53", "MYC"}
    assert said in used.said


def test_cut_offs_apply_or_are_refused(used):
    up = "gene,logFC,FDR\nFOS,3,0.9\nJUN,1,0.01\nTP53,1,0.001\n"
    files = {"a.csv": up, "b.txt": "EGFR\t-1\nMYC\t-2\n", "all.rnk": "JUN\t1\nTP53\t3\nMYC\t-2\n"}
    assert used(files, up="a.csv", ordered=True) == {"a": {"TP53": 2, "JUN": 1}}
    assert used(up="a.csv", down="b.txt", max_genes=1) == {"a": {"TP53": 1, "MYC": -1}}
    assert used(signature="all.rnk", max_genes=1) == {"all": {"TP53": 2, "MYC": -1}}
    with pytest.raises(clnet.InputError, match="--min-lfc apply to a table with columns such as logFC"):
        used(signature="all.rnk", min_lfc=1)


def test_a_whole_ranked_list_gets_a_warning(used):
    values = np.random.default_rng(0).normal(size=(2001, 1))
    used(matrix=values, signature=dict(enumerate(values[:, 0])))
    assert "all of over 2,000 genes are used" in used.said


def test_names_give_directions(used):
    files = {"x_upregulated.txt": "TP53\nJUN\n", "x_down_genes.txt": "MYC\n"}
    assert used(files) == used({"e.gmt": "x-up\t\tTP53,1.0\tJUN,1.0\nx-dn\t\tMYC,1.0\n"}) == {"x": UNORDERED}
    used(up="x_down_genes.txt")
    assert "x_down_genes.txt is given with --up, but its name says the opposite" in used.said


def test_a_turned_reference_and_swapped_files(used):
    with pytest.raises(clnet.InputError, match="turn it with --transpose"):
        used(matrix=pd.DataFrame(VALUES, SYMBOLS), signature=UNORDERED, transpose=True)
    with pytest.raises(clnet.InputError, match=r"r\.gctx: this is HDF5, .* give it as INPUT"):
        used({"r.gctx": b"\x89HDF\r\n\x1a\n\0\0"})


def test_a_workbook_with_empty_cells(used):
    pd.DataFrame(CHANGES, ["logFC", "FDR"]).T.replace("NA", None).to_excel("de.xlsx")
    assert used(signature="de.xlsx") == {"de": UNORDERED}


def test_lists_pair_by_name_and_not_by_line(used):
    up, down = "a_UP\t\tTP53\tJUN\nb_up\tnote\tFOS\nc\t\tKRAS\n", "b_DOWN\t\tEGFR\t\t\na_DN\tna\tMYC\n"
    expected = {"a": UNORDERED, "b": {"FOS": 1, "EGFR": -1}, "c": {"KRAS": 1}}
    assert used({"u.gmt": up, "d.gmt": down}, up="u.gmt", down="d.gmt") == expected
    assert "no partner of their name in the other direction (1), and are scored alone: c" in used.said
    assert (
        used({"u.gmt": up, "d.gmt": down})
        == used({"both.gmt.gz": gzip.compress((up + down).encode())})
        == expected
    )
    with pytest.raises(clnet.InputError, match=r"two signatures are called b\. .* goes with --signature"):
        used(up="both.gmt.gz")


def test_plain_lists_and_folders(used):
    files = {
        "in/x_UP.grp": "# by hand\nTP53\nJUN\n",
        "in/x_DN.grp": "MYC\n",
        "in/y.sig": "FOS\t-1\n",
        "in/.DS_Store": "?",
        "in/README.md": "Our lists",
    }
    assert used(files, signature="in") == {"x": UNORDERED, "y": {"FOS": -1}}
    assert used(up="in/x_UP.grp", down="in/y.sig") == {"x": {"TP53": 1, "JUN": 1, "FOS": -1}}
    assert used(down="in/x_UP.grp") == {"x": {"TP53": -1, "JUN": -1}}
    assert used(up="in/x_UP.grp", ordered=True) == {"x": {"TP53": 2, "JUN": 1}}


CHANGES = {"JUN": (0.5, 1e-3), "EGFR": (4, 0.2), "TP53": (1.5, 1e-9), "FOS": (3, "NA"), "MYC": (-2, 1e-5)}


def table(header, row):
    rows = (
        row.format(n=n, g=gene, c=change, p=p) for n, (gene, (change, p)) in enumerate(CHANGES.items(), 1)
    )
    return "\n".join([header, *rows]) + "\n"


TABLES = {
    "DESeq2": table(
        '"","baseMean","log2FoldChange","lfcSE","stat","pvalue","padj"', '"{g}",467,{c},1,2,{p},{p}'
    ),
    "write.csv2": table('"";"baseMean";"log2FoldChange";"pvalue";"padj"', '"{g}";9;{c};{p};{p}').replace(
        ".", ","
    ),
    "limma": table("logFC\tAveExpr\tt\tP.Value\tadj.P.Val\tB", "{g}\t{c}\t8\t1\t{p}\t{p}\t0"),
    "limma by probe": table(
        '"ID" "Symbol" "logFC" "t" "P.Value" "adj.P.Val"', '"{n}" "p{n}" "{g}" {c} 1 {p} {p}'
    ),
    "edgeR": table("genes,logFC,logCPM,F,PValue,FDR", "{g},{c},5,1,{p},{p}"),
    "s-values": table("gene,log2FoldChange,svalue", "{g},{c},{p}"),
    "volcano": table("gene,log2FC,-log10(FDR),FDR", "{g},{c},{n},{p}"),
    "groups": "gene,logFC,FDR,group\nJUN,.5,1e-3,Up\nEGFR,4,.2,Up\nTP53,2,0,Up\nMYC,2,1e-5,Down\nFOS,1,1,NS",
    "signed ratios": "gene,FoldChange,padj\nJUN,1.5,1e-3\nEGFR,16,0.2\nTP53,3,1e-9\nMYC,-4,1e-5\n",
    "captioned": table("Table S2,,\n,Change,Test\ngene,logFC,FDR", "{g},{c},{p}"),
    "Seurat": table(",p_val,avg_log2FC,pct.1,pct.2,p_val_adj", "{g},{p},{c},1,1,{p}"),
    "scanpy": table(",names,scores,logfoldchanges,pvals,pvals_adj", "{n},{g},1,{c},{p},{p}"),
}


@pytest.mark.parametrize("text", TABLES.values(), ids=TABLES)
def test_tables_of_differential_expression(used, text):
    assert used({"de.csv": text}) == {"de": UNORDERED}
    assert used.said == ""
    assert used(signature="de.csv", ordered=True) == {"de": ORDERED}
    assert (
        used(signature="de.csv", max_genes=1)
        == used(signature="de.csv", min_lfc=1)
        == {"de": {"TP53": 1, "MYC": -1}}
    )
    assert used(signature="de.csv", max_padj=0.2) == {"de": UNORDERED | {"EGFR": 1}}


def test_the_most_genes_are_counted_among_those_found_and_by_contrast(used):
    text = "gene,cluster,logFC,FDR\nGONE,a,1,1e-9\nTP53,a,1,1e-8\nJUN,a,1,1e-3\nJUN,b,-1,1e-3\nNA,b,-1,1e-9\n"
    assert used({"de.csv": text}, max_genes=1) == {"a": {"TP53": 1}, "b": {"JUN": -1}}


def test_absent_repeated_and_unsigned_genes(used):
    text = "TP53\t9\nGONE\t-8\nmyc\t-5\nTP53\t4\nFOS\t0\nJUN\t2\n"
    assert used({"q.sig": text}) == {"q": ORDERED}
    assert used.table["status"].tolist() == ["used", "absent", "used", "repeated", "used", "no direction"]
    for said in ("1 gene not in the matrix: GONE", "counted once: TP53", "of weight 0: FOS", "myc as MYC"):
        assert said in used.said
    assert "under half" not in used.said
    used({"q.sig": "TP53\t1\nGONE\t-1\nLOST\t1\n"})
    assert "under half of the genes are found" in used.said
    assert "only the genes of one direction" in used.said


def test_one_empty_set_does_not_stop_a_file_of_many(used):
    assert used({"m.gmt": "a\t\tTP53\nb\t\tGONE\nc\t\n"}) == {"a": {"TP53": 1}}
    assert "are left out (2): b, c" in used.said


def test_genes_are_found_by_an_annotation(used):
    info = "gene_id\tgene_symbol\n" + "".join(
        f"{a}\t{b}\n" for a, b in zip(ENTREZ, [*SYMBOLS[:-1], "MYC"], strict=True)
    )
    found = used({"info.txt": info}, BY_ENTREZ, signature=UNORDERED, gene_annotations="info.txt")
    assert found == {"query": {"7157": 1, "4609": -1, "467": -1, "3725": 1}}
    assert "fit several rows" in used.said
    found = used(
        matrix=BY_ENTREZ, signature=UNORDERED, gene_annotations="info.txt", genes=["TP53", "JUN", "NO"]
    )
    assert found == {"query": {"7157": 1, "3725": 1}}
    assert "1 gene not in the matrix: NO" in used.said


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("# nothing\n", ": there are no genes in it"),
        ("gene\tweight\n", ": q has no gene with a direction"),
        ("TP53\t0\n", ": q has no gene with a direction"),
        ("7157\t1\n4609\t-1\n", r": none of its names \(7157, 4609\) is a gene of the matrix \(TP53, MYC"),
        ("TP53|7157\t1\nTP53\t-1\n", r": no gene of q is left, since they go both up and down \(TP53"),
        ("TP53\t1\nMYC\tl\nJUN\t1\n", ", line 2: the weight of MYC is 'l'"),
        ("TP53\tx\nMYC\t1\nJUN\t1\n", ", line 1: the weight of TP53 is 'x'"),
        ("TP53\t1\n#\nMYC\nJUN\t1\n", ", line 3: the weight of MYC is ''"),
        ("TP53\tNaN\nMYC\t1\n", ", line 1: the weight of TP53 is 'NaN'"),
        ("gene,logFC,FDR\nTP53,1,0.5\n", ": no named gene has FDR of at most 0.05"),
        ("gene,logFC,FDR\nTP53,1,<0.01\n", ", line 2: FDR is '<0.01', which is no number"),
        ("gene,logFC,FDR\nTP53,1,0.01\nMYC,1\n", ", line 3: this row has 2 cells"),
        ("logFC,FDR\n1,0.01\n", ": none of its columns .* names the genes"),
        ("gene,logFC,log2FC,FDR\nTP53,1,1,0\n", ", line 1: several columns are fold changes"),
        (
            "gene,logFC.a,logFC.b,F,PValue,FDR\nTP53,1,-1,3,0,0\n",
            ", line 1: several columns are fold changes",
        ),
        ("gene,baseMean,pvalue,padj\nTP53,30,0,0\n", ", line 1: no column tells up from down"),
        ("gene,logFC,FDR\nTP53,1,8\n", ", line 2: FDR is '8', which is no p-value"),
        ("TP53 30 1.5 0.2 4 0.01\nMYC 9 -0.5 0.2 -2 0.04\n", r", line 1: several .* \(column 3, column 5\)"),
        ("gene,a,b\nTP53,1.5,-2\nMYC,-1,3\n", r", line 1: several columns could be the weights \(a, b\)"),
        ("TP53\tTrue\nMYC\tFalse\n", ", line 1: the weight of TP53 is 'True'"),
        ("a_up,a_down,b_up\nTP53,MYC,JUN\n", ", line 1: several columns list genes of one direction"),
        ("gene,rank\nTP53,1\nMYC,2\n", ", line 1: no column tells up from down"),
        ("gene,FoldChange,FDR\nTP53,2,0\nMYC,0.5,0\n", ", line 1: no column tells up from down"),
        ("gene,FoldChange\nTP53,2\nMYC,0.5\n", ", line 1: no column tells up from down"),
    ],
)
def test_refusals(used, text, said):
    with pytest.raises(clnet.InputError, match=r"^q\.txt" + said):
        used({"q.txt": text})


def test_up_takes_no_file_of_both_directions(used):
    for text in ("TP53\t1\nMYC\t-1\n", TABLES["limma"]):
        with pytest.raises(clnet.InputError, match=r"q\.sig has genes of both directions"):
            used({"q.sig": text}, up="q.sig")


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"q.sig": "TP53\t1\nFOS\t1\nMYC\t-1\nFOS\t-1\nJUN\t1\nFOS\t1\n"}, {}),
        ({"q.grp": "TP53\nFOS\nJUN\n", "d.grp": "FOS\nMYC\n"}, {"up": "q.grp", "down": "d.grp"}),
        (
            {"q.csv": "gene,logFC,FDR\nFOS,3,0\nFOS,-2,0\nTP53,1,0.01\nJUN,1,0.02\nMYC,-1,0.01\n"},
            {"max_genes": 2},
        ),
    ],
)
def test_a_gene_listed_both_ways_is_dropped(used, files, options):
    assert used(files, **options) == {"q": UNORDERED}
    assert "1 gene listed both up and down, and left out: FOS" in used.said
    assert set(used.table["status"][used.table["listed"] == "FOS"]) == {"listed both ways"}


def test_a_row_that_two_names_pull_both_ways_is_dropped(used):
    assert used({"q.sig": "TP53|7157\t1\nJUN\t1\nTP53\t-1\n"}) == {"q": {"JUN": 1}}


def test_a_signature_that_cancels_out_does_not_stop_its_library(used):
    library = "a_UP\t\tTP53\tJUN\na_DN\t\tMYC\nb_UP\t\tFOS\nb_DN\t\tFOS\n"
    assert used({"all.gmt": library, "c.sig": "JUN\t1\nJUN\t-1\n"}) == {"a": UNORDERED}
    assert "Some signatures list their genes both ways, and are left out (2): b, c" in used.said


@pytest.mark.parametrize("own", [False, True], ids=["joined", "the matrix's own"])
def test_genes_that_go_by_ids_get_their_symbols(used, own):
    table = pd.DataFrame({"pr_gene_symbol": SYMBOLS}, ENTREZ)
    matrix = clnet.Matrix(VALUES, ENTREZ, gene_annotations={"symbol": SYMBOLS}) if own else BY_ENTREZ
    used(matrix=matrix, signature={"7157": 1, "4609": -1, "1": 1}, gene_annotations=None if own else table)
    assert list(used.table) == ["query", "listed", "gene", "weight", "status", "gene_symbol"]
    assert used.table["gene_symbol"].tolist() == ["TP53", "MYC", ""]
    assert used.table["gene"].isna().tolist() == [False, False, True]


def test_genes_that_are_symbols_get_no_more(used):
    used(signature=UNORDERED, gene_annotations=pd.DataFrame({"entrez": ENTREZ}, SYMBOLS))
    assert "gene_symbol" not in used.table
