"""Each algorithm's page in Chromium, with names that would be markup, mathematics or a template."""

import re
import warnings
from xml.etree import ElementTree

import numpy as np
import pytest

import clnet
from report.examples import AWKWARD, EXAMPLES, awkward, run
from report.reading import about, cells, downloaded, shown_table
from support import dependent_values, sweep

FIGURES = {
    "aracne": "mi regulon_sizes support regulon",
    "forest": "evidence regulon_sizes regulon",
    "activity": "activity",
    "cmi": "modulators triplets",
    "connect": "significance best enrichment",
    "metacells": "positions sizes purity components",
    "nmf": "survey consensus h w convergence",
    "programs": "survey usage gene_scores consensus density convergence",
}


def saved(result, folder):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".*no font on this machine")
        result.save(folder)
    return folder / "report.html"


@pytest.mark.parametrize("algorithm", sweep(EXAMPLES, "aracne"))
def test_awkward_names_are_plain_text_in_the_page_and_the_figures(algorithm, visit, tmp_path):
    page = visit(saved(run(algorithm, awkward), tmp_path))
    files = {file.stem: file for file in tmp_path.glob("figures/*.svg")}
    assert set(files) == set(FIGURES[algorithm].split())
    in_files = "\n".join(
        text for file in files.values() for text in ElementTree.parse(file).getroot().itertext()
    )
    in_page = "\n".join(page.locator("svg text").all_text_contents())
    in_tables = "\n".join(page.locator("td, option").all_text_contents())
    for text in (in_files, in_page, in_tables):
        assert [name for name in AWKWARD[:5] if not re.search(re.escape(name) + r"[gs]\d", text)] == []
        assert "mathdefault" not in text
    assert page.locator("script").count() == 1 + page.locator("section.viewer").count()
    assert page.locator("svg").count() == len(files)
    assert page.locator("section.failure").count() == 0

    for viewer in page.locator("section.viewer").all():
        viewer.locator("select").select_option(index=1)
        name = viewer.locator("option").nth(1).text_content().rpartition(" (")[0]
        assert viewer.locator(".about b").text_content() == name
        label = cells(viewer, 1)[0]
        assert searched(viewer, label.swapcase() if label.isascii() else label)[0]
        listed, _, suggestions = searched(viewer, label[1:])
        assert listed == []
        assert label in suggestions
    methods = page.locator("#methods").inner_text()
    assert re.search(rf"clnet {clnet.__version__} .* seed 0, with default .*doi:10\.", methods, re.DOTALL)
    assert page.faults == []


def test_a_reader_searches_and_sorts_a_table(sent, no_figures):
    result = run("aracne")
    network, page = result["network"], sent(result)
    assert page.locator(".lead").text_content().startswith(f"{len(network)} edges join 12 of 12 regulators")

    table = page.locator("section.table")
    assert len(cells(table, 1)) == len(network) >= 60
    table.locator("input").fill("G23")
    assert cells(table, 1) == ["g11"]
    assert cells(table, 2) == ["g23"]
    table.locator("input").fill("no such gene")
    assert cells(table, 1) == []
    assert table.locator(".count").text_content() == f"0 of {len(network)} rows match “no such gene”."
    table.locator("input").fill("")
    for falling in (True, False):  # p-values are where sorting as text would show
        table.get_by_role("columnheader", name="pvalue").click()
        expected = np.sort(network["pvalue"])[:: -1 if falling else 1]
        assert list(map(float, cells(table, 6))) == pytest.approx(expected, rel=1e-3, abs=0)
    table.get_by_role("columnheader", name="target").click()
    assert cells(table, 2) == sorted(network["target"], key=lambda name: int(name[1:]))


def test_a_regulators_bars_have_its_targets_strengths_and_signs(sent, no_figures):
    result = run("aracne")
    viewer, own = sent(result).locator("section.viewer"), result["network"].query("regulator == 'g7'")
    viewer.locator("select").select_option(label=f"g7 ({len(own)})")
    assert cells(viewer, 1) == own["target"].tolist()
    assert about(viewer) == "g7 as regulator: 5 targets, 3 rising with it and 2 falling with it."
    lefts, widths, axes = np.transpose(
        viewer.locator("td.bars").evaluate_all("""cells => cells.map((cell) => {
            const [bar, axis] = ["::before", "::after"].map((part) => getComputedStyle(cell, part));
            return [bar.left, bar.width, axis.left].map(parseFloat);
        })""")
    )
    assert (lefts + widths / 2 > axes).tolist() == (own["rho"] > 0).tolist()
    assert np.where(own["rho"] > 0, lefts, lefts + widths) == pytest.approx(axes, abs=1.5)
    assert widths / widths[0] == pytest.approx(own["mi"] / own["mi"].max(), abs=0.02)


def searched(viewer, text):
    """What a viewer lists, says and suggests for a search."""
    viewer.locator(".find").fill(text)
    options, suggestions = (viewer.locator(each) for each in ("option", ".suggestions a"))
    return options.all_text_contents(), about(viewer), suggestions.all_text_contents()


def test_a_search_finds_just_that_gene_and_only_suggests_others(sent, no_figures):
    names = {0: "ATRX", 1: "MYC", 2: "MYCN", 12: "ANAPC11", 13: "Bcl2", 14: "BCL2", 15: "HLA  A"}
    page = sent(run("aracne", lambda kind, number: names.get(number, f"{kind}{number}")))
    viewer, table = page.locator("section.viewer"), page.locator("section.table")

    assert searched(viewer, "APC") == ([], "APC has no edge in this network.", ["ANAPC11"])
    assert cells(viewer, 1) == []
    assert viewer.locator(".suggestions").text_content().startswith("Suggestions")
    viewer.locator(".suggestions a").click()
    assert about(viewer).startswith("ANAPC11 as target: 1 regulator,")
    assert cells(viewer, 1) == ["ATRX"]
    assert searched(viewer, "ATR") == ([], "ATR has no edge in this network.", ["ATRX"])
    listed, said, suggestions = searched(viewer, " myc ")
    assert (listed, suggestions) == (["MYC (5)"], ["MYCN"])
    assert said.startswith("MYC as regulator: 5 targets")
    assert searched(viewer, "BCL2")[::2] == (["BCL2 (1)"], ["Bcl2"])
    assert cells(viewer, 1) == ["MYCN"]
    assert searched(viewer, "bcl2")[0] == ["Bcl2 (1)", "BCL2 (1)"]
    searched(viewer, "hla a")
    assert cells(viewer, 1) == ["g3"]
    assert len(searched(viewer, "")[0]) == 60

    table.locator("input").fill("myc")
    assert set(cells(table, 1)) == {"MYC"}
    assert "Suggestions" not in table.inner_text()
    table.locator("input").fill("APC")
    assert cells(table, 2) == ["ANAPC11"]
    assert re.match(
        r"0 of \d+ rows match “APC”\. Suggestions only: 1 ", table.locator(".count").text_content()
    )


def test_a_viewer_shows_every_kind_of_number(sent, no_figures, monkeypatch):
    numbers = [1234.56, -0.099996, 1.23456e-7, 0, np.nan, np.inf, 1e300, 1e-280]
    table = {"by": np.array(["a"] * 8), "name": np.arange(8), "size": np.arange(8.0, 0, -1)}
    table |= {"real": np.array(numbers), "whole": np.ma.array(np.arange(8) + 2**40, mask=np.arange(8) == 1)}
    table["qvalue"] = np.array([0.5, 1e-5, 1e-200, 3e-301, 2.3e-308, 0, 1, np.nan])
    monkeypatch.setattr(
        "clnet.api.pages._fill",
        lambda _, page: page.viewer("All", "", table, pick="by", label="name", size="size"),
    )
    shown = shown_table(sent(run("activity")).locator("section.viewer"))
    assert shown["real"].tolist() == ["1230", "-0.1", "1.23e-7", "0", "", "inf", "1e+300", "1e-280"]
    assert shown["whole"].tolist()[:3] == [str(2**40), "", str(2**40 + 2)]
    assert shown["qvalue"].tolist() == ["0.5", "1e-5", "1e-200", "≤ 3e-301", "≤ 2.3e-308", "0", "1", ""]


def test_a_notebook_shows_a_result_a_matrix_and_a_working_page(visit, tmp_path, without_pdf):
    result, data = run("activity", awkward), EXAMPLES["activity"](awkward)[0]
    shown = [each._repr_html_() for each in (result, data, quietly(result.report))]
    (file := tmp_path / "notebook.html").write_text('<meta charset="utf-8">' + "".join(shown), "utf-8")
    page = visit(file)
    assert "Scored 12 regulators in 15 samples" in page.inner_text("body")
    assert page.locator("table").nth(1).locator("td").all_text_contents()[:2] == [
        "<script>g0",
        f"{data.values[0, 0]:.4g}",
    ]
    frame = page.frame_locator("iframe")
    frame.get_by_role("link", name="Methods").click()
    frame.locator("section.table input").fill("$x$g2")
    assert cells(frame.locator("section.table"), 1) == ["$x$g2"]
    assert downloaded(frame.locator("section.table"), "Download")[1].decode().count("$x$g2") == 1
    assert page.faults == []


def quietly(function):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*no font on this machine")
        return function()


@pytest.mark.parametrize(
    "planted", ['<img src="absent.png">', "<script>absent()</script>", "<script>alert(1)</script>"]
)
def test_a_planted_fault_is_seen(planted, visit, tmp_path):
    (file := tmp_path / "page.html").write_text(planted)
    assert visit(file).faults


def test_a_gene_that_is_shown_by_its_symbol_is_found_by_its_id_too(visit, tmp_path, small_nulls, no_figures):
    ids = [f"ENSG{row:011}.5" for row in range(12)]
    symbols = [f"<b>S{row}" for row in range(12)]
    matrix = clnet.Matrix(dependent_values(12, 150), ids, gene_annotations={"symbol": symbols})
    result = clnet.run("aracne", matrix, regulators=ids[:4], resamples=5, device="numpy")
    page = visit(saved(result, tmp_path))
    viewer = page.locator("section.viewer")
    for wanted in ("<b>S2", ids[2], ids[2].removesuffix(".5").lower()):
        viewer.locator(".find").fill("<b>S1")
        viewer.locator(".find").fill(wanted)
        assert viewer.locator(".about b").text_content() == "<b>S2"
        assert set(cells(viewer, 1)) <= set(symbols)
    target = cells(viewer, 1)[-1]
    viewer.locator(".find").fill(f"{ids[2]} {ids[symbols.index(target)]}")
    assert cells(viewer, 1) == [target]
    assert page.faults == []
