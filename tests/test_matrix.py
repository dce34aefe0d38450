import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import clnet
from clnet.matrix import matrix_from


def test_labels_become_text_and_the_callers_array_stays_writable():
    matrix = matrix_from(pd.DataFrame({1: [1, 2], "b": pd.array([3, 4], "Int64")}, index=[7157, "NA"]))
    assert (matrix.genes, matrix.samples, matrix.values.tolist()) == (
        ("7157", "NA"),
        ("1", "b"),
        [[1, 3], [2, 4]],
    )
    array = np.eye(2)
    assert matrix_from(array).genes == ("0", "1")
    assert (array.flags.writeable, matrix_from(array).values.flags.writeable) == (True, False)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"symbol": ["a"], "x": [1]}), "not numbers: symbol"),
        (pd.DataFrame({"x": [1, 2]}, index=["a", "a"]), "more than one row: a"),
        (pd.DataFrame({"x": pd.array([1, None], "Int64")}, index=["a", "b"]), "gene b, sample x is nan"),
        (np.ma.masked_equal([[1, 2]], 2), "gene 0, sample 1 is nan"),
        ([[1, np.inf]], "sample 1 is inf"),
        *(
            (odd, "two-dimensional")
            for odd in ([1], [[1], [1, 2]], [["a"]], [[1j]], None, sparse.eye(2), [[]])
        ),
    ],
)
def test_refusals(data, message):
    with pytest.raises(clnet.InputError, match=message):
        matrix_from(data)


def test_labels_must_fit():
    with pytest.raises(clnet.InputError, match="1 gene names"):
        clnet.Matrix(np.eye(2), ["a"])
