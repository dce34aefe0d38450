import numpy as np
import pytest

import clnet
from clnet.context import Reporter
from clnet.io.genelist import read_gene_list

MATRIX = clnet.Matrix(np.eye(3), ["TP53", "MYC", "NA"], ["A", "B", "C"], source="expr.tsv")


def rows(*names):
    return clnet.GeneList(names, source="tfs.txt").rows_in(MATRIX, clnet.Context(0, Reporter()))


def test_a_list_as_notepad_saves_it(tmp_path):
    (tmp_path / "list").write_bytes('# mine\r\nMYC \r\n\r\n"NA"\r\nMYC\r\n007'.encode("utf-8-sig"))
    assert read_gene_list(tmp_path / "list").names == ("MYC", "NA", "007")


def test_absent_genes_are_counted():
    with pytest.warns(clnet.ClnetWarning, match=r"tfs.txt: 2 of 3 names are in expr.tsv. Not found: SOX2"):
        assert rows("NA", "SOX2", "TP53") == [2, 0]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["SOX2"], r"\(SOX2\).*\(TP53, MYC, NA\)"),
        (["A"], "transpose"),
        (["Myc"], "letter case"),
        ([], "no names"),
    ],
)
def test_finding_none_is_explained(names, message):
    with pytest.raises(clnet.InputError, match="tfs.txt.*" + message):
        rows(*names)
