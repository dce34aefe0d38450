"""What metacells makes of cells, their groups and their annotations, and of awkward input."""

import re

import numpy as np
import pandas as pd
import pytest

import clnet
import controls
from clnet_metacells.demo import planted_types
from metacells.cells import GENES, by_metacell, cells, purity, typed_counts
from support import needs, new_context, text_of

TYPES = np.arange(300) % 3
COUNTS = typed_counts(TYPES)


def test_a_metacell_is_the_sum_of_like_cells(run, where):
    result = run(cells(COUNTS), size=10, device=where)
    matrix, table = clnet.read_matrix(result), result["metacells"]
    sums = by_metacell(result, COUNTS.T).sum()
    assert list(result["members"]) == ["cell", "metacell"]
    assert list(result["members"]["cell"]) == list(cells(COUNTS).samples)
    assert list(matrix.samples) == list(sums.index) == list(table["metacell"])
    np.testing.assert_array_equal(matrix.sparse.toarray(), sums.T)
    assert list(table["depth"]) == list(sums.sum(axis=1))
    assert list(table["cells"]) == list(by_metacell(result, TYPES).size())
    assert purity(result, TYPES) > 0.98
    assert table["cells"].between(9, 11).all()


def test_the_demo_finds_its_types(run):
    demo = planted_types(0)
    assert int(re.search(r"\((\d+)%\)", demo.judge(run(demo.data, **demo.options)))[1]) >= 98
    assert int(re.search(r"\((\d+)%\)", demo.judge(run(demo.data, size=1200)))[1]) == 40


@pytest.mark.parametrize("size", [2, 3, 7, 20, 45])
def test_sizes_stay_near_the_one_asked_for(run, size):
    gradient = np.exp(np.outer(np.arange(GENES) % 3 - 1, np.linspace(-1.5, 1.5, 300)))
    result = run(cells(typed_counts(TYPES, depths=gradient)), size=size)
    assert result.record["findings"]["clusters"] > 4
    assert result["metacells"]["cells"].between(round(0.75 * size), 1.5 * size).all()


@pytest.mark.parametrize("depths", [(1, 1, 1), (1, 12, 1), (1, 1, 8), (1, 5, 25), (1, 2, 0.4)])
def test_common_and_rare_types_stay_apart_whatever_their_depths(run, depths):
    types = np.repeat([0, 1, 2], [600, 380, 20])
    result = run(cells(typed_counts(types, depths=np.array(depths)[types])), size=10)
    assert purity(result, types) > 0.99


def test_no_metacell_crosses_a_batch_or_a_group(run):
    batches, donors = np.arange(300) // 150, np.array(list("abcde"))[np.arange(300) % 5]
    data = cells(COUNTS, lane=batches, donor=donors, sex=np.arange(300) % 2)
    result = run(data, size=4, batch="lane", group_by=["donor", "sex", "lane"])
    for name, values in data.sample_annotations.items():
        assert (by_metacell(result, values).nunique() == 1).all().item()
        assert list(result["metacells"][name]) == list(by_metacell(result, values).first()[0])
    assert purity(result, TYPES) > 0.8
    assert "each of one lane and one donor and one sex" in result.record["summary"][0]
    assert "give --batch lane" in result.record["summary"][-1]


def test_a_group_smaller_than_the_size_is_one_metacell(run):
    groups = np.r_[np.arange(150), np.repeat([200, 201, 202], 50)].astype(str).astype(object)
    groups[:2] = ""
    result = run(cells(COUNTS, well=groups), size=25, group_by=["well"])
    sizes = sorted(result["metacells"]["cells"])
    assert sizes[:149] == [1] * 148 + [2]
    assert sizes[149] >= 19
    unknown, small = result.record["warnings"]
    assert "--group-by well has no value for some cells (2): c0, c1" in unknown
    assert "fewer than 25 cells (149 of 152)" in small


@pytest.mark.parametrize("count", [1, 2, 30])
def test_fewer_cells_than_the_size_are_one_metacell(run, count):
    if count == 1:
        with pytest.raises(clnet.InputError, match="only one cell"):
            run(cells(COUNTS[:, :1]))
        return
    result = run(cells(COUNTS[:, :count]), size=50)
    assert clnet.read_matrix(result).values[:, 0].tolist() == COUNTS[:, :count].sum(axis=1).tolist()
    assert f"all {count} cells make one metacell" in result.record["warnings"][-1]
    assert "could not" not in text_of(result.report())


@pytest.mark.parametrize("size", [1000, 10**20])
def test_a_size_beyond_every_group_gives_their_sums_however_deep_they_are_together(run, size):
    counts = COUNTS.copy()
    counts[-1] += 30_000_001  # so that each type's sum fits 32 bits, and that of all does not
    result = run(cells(counts, type=TYPES), size=size, group_by=["type"])
    np.testing.assert_array_equal(clnet.read_matrix(result).values, counts @ np.eye(3)[TYPES])
    with pytest.raises(clnet.InputError, match="a metacell could have 9,000,"):
        run(cells(counts), size=size)


def test_the_summary_names_the_batch_as_the_next_run_finds_it(run):
    result = run(cells(COUNTS[:, :30], depth=np.arange(30)), batch="depth")
    assert list(result["metacells"]["cell_depth"]) == list(range(30))
    assert "30 metacells of 1 cell, each" in result.record["summary"][0]
    assert "give --batch cell_depth " in result.record["summary"][-1]


def test_empty_cells_are_in_no_metacell_and_names_may_repeat(run, where, tmp_path):
    counts, names = COUNTS.copy(), [f"c{number % 200}" for number in range(300)]
    counts[:, [0, 1, 299]] = 0
    result = run(cells(counts, names, part=np.arange(300) < 2), group_by=["part"], device=where)
    result.save(tmp_path)
    for members in (result["members"], clnet.read_result(tmp_path)["members"]):
        assert list(members["cell"]) == names
        assert np.flatnonzero(members["metacell"].isna()).tolist() == [0, 1, 299]
    np.testing.assert_array_equal(clnet.read_matrix(result).values, by_metacell(result, counts.T).sum().T)
    assert "in no metacell (3): c0, c1, c99" in result.record["warnings"][-1]


def test_annotations_are_summed_up_by_their_kind(run):
    random = np.random.default_rng(1)
    share = np.where(np.arange(300) % 7, random.random(300), np.nan)
    about = {"type": np.array(["B", "007", "=T"], object)[TYPES], "cluster": TYPES * 5, "share": share}
    about |= {
        "well": np.where(TYPES, np.arange(300) // 3 % 50, 0),
        "barcode": np.arange(300).astype(str).astype(object) + "-1",
    }
    about |= {
        "nCount_RNA": 1000 + np.arange(300) % 2,
        "depth": np.full(300, 2.5),
        "metacell": np.full(300, "old"),
    }
    about["type"][0], about["cluster"][0] = "=T", 10
    result = run(cells(COUNTS, **about), size=10)
    table = pd.DataFrame(clnet.read_matrix(result).sample_annotations)
    kinds = by_metacell(result, TYPES).median()[0].astype(int)
    assert list(table) == [
        "cells",
        "depth",
        "type",
        "cluster",
        "share",
        "well",
        "nCount_RNA",
        "cell_depth",
        "cell_metacell",
    ]
    assert list(table["type"]) == [["B", "007", "=T"][kind] for kind in kinds]
    assert list(table["cluster"]) == [str(5 * kind) for kind in kinds]
    assert list(table["share"]) == pytest.approx(list(by_metacell(result, share).mean()[0]))
    assert list(table["nCount_RNA"]) == list(by_metacell(result, about["nCount_RNA"]).sum()[0])
    assert list(table["well"]) == ["mixed" if kind else "0" for kind in kinds]
    assert set(table["cell_depth"]) == {2.5}
    found = result["figure_data/purity"].set_index("annotation")["purity"]
    assert found["type"] == pytest.approx(purity(result, about["type"]))


@pytest.mark.parametrize("form", ["dense", "log-normalised", "logs", "layer"])
def test_counts_are_found_in_any_form(run, form):
    data = controls.frame(
        {"log-normalised": controls.log_normalised, "logs": np.log1p}.get(form, np.array)(COUNTS)
    )
    if form == "layer":
        data = needs("anndata").AnnData(controls.scaled(COUNTS).T, layers={"counts": COUNTS.T})
    result, expected = run(data), run(cells(COUNTS))
    assert list(result["members"]["metacell"]) == list(expected["members"]["metacell"])
    np.testing.assert_array_equal(clnet.read_matrix(result).values, clnet.read_matrix(expected).values)


@pytest.mark.parametrize("form", [controls.scaled, controls.log_tpm, np.zeros_like])
def test_other_values_are_refused(run, form):
    with pytest.raises(clnet.InputError, match=r"the DataFrame: the values are no counts.*--layer"):
        run(controls.frame(form(COUNTS)))


def test_a_bad_value_in_a_cell_that_was_not_looked_at_is_refused(run):
    counts = COUNTS.copy()
    counts[4, 2] = -1
    with pytest.raises(clnet.InputError, match="gene g4, sample c2 is -1"):
        run(cells(counts))
    counts[4, 2] = 2**32
    with pytest.raises(clnet.InputError, match="a metacell could have 4,294,9"):
        run(cells(counts))


def test_the_depth_of_chosen_genes_reaches_the_next_run(run):
    """A type's markers are over half of these genes' counts, so their total is no depth."""
    depths = COUNTS.sum(axis=0)
    result = run(controls.frame(controls.log_normalised(COUNTS)[np.r_[:15, 45:GENES]]), size=5)
    expected = by_metacell(result, depths).sum()[0]
    found = clnet.prepare(clnet.read_matrix(result), new_context()).size_factors
    assert found == pytest.approx(expected / expected.median(), rel=1e-4)


def test_deep_metacells_of_few_genes_are_still_known_for_counts(run):
    types = np.arange(2000) % 4
    result = run(cells(typed_counts(types, depths=np.array([1, 2, 0.7, 1])[types])), size=50)
    assert clnet.prepare(clnet.read_matrix(result), new_context()).has_counts


def test_highly_variable_genes_alone_are_refused_as_in_other_commands(run):
    types = np.arange(500) % 10
    counts = np.random.default_rng(0).poisson(np.where(np.arange(GENES)[:, None] // 15 == types, 6, 0.1))
    with pytest.raises(clnet.InputError, match=r"highly variable genes alone.*total_counts"):
        run(cells(counts))
    assert purity(run(cells(counts, total_counts=np.full(500, 3000))), types) == 1


def test_where_gives_what_those_cells_alone_give(run):
    kept, about = TYPES > 0, pd.DataFrame({"type": TYPES}, list(cells(COUNTS).samples))
    result = run(cells(COUNTS), annotations=about[::-1], where=["type>0"])
    alone = run(cells(COUNTS[:, kept], list(about.index[kept])))
    pd.testing.assert_frame_equal(result["members"], alone["members"])


def test_a_sample_of_the_cells_and_several_passes_serve_for_many(run, monkeypatch):
    monkeypatch.setattr("clnet_metacells.counts.SAMPLED_CELLS", 120)
    monkeypatch.setattr("clnet_metacells.numpy_backend._POOLED_BYTES", 4 * GENES * 4)
    monkeypatch.setattr("clnet.data.storage.BLOCK_ENTRIES", 2000)
    result = run(cells(COUNTS))
    assert purity(result, TYPES) > 0.98
    np.testing.assert_array_equal(clnet.read_matrix(result).values, by_metacell(result, COUNTS.T).sum().T)


def test_the_page_has_its_figures_and_methods(run):
    text = text_of(run(cells(COUNTS, type=TYPES, lane=TYPES * 0), batch="lane").report())
    assert "coloured by type" in text
    assert "300 cells were pooled into 15 metacells (Baran et al. 2019) of about 20 cells that shared" in text
    assert "Components against noise" in text
