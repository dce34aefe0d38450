"""Copying, downloading and printing from a page that was sent alone."""

import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread

from report.examples import EXAMPLES, plain, run
from report.reading import cells, copied, downloaded, read_tsv, section, shown_table, switch_to
from support import sweep


def texts_of(svg):
    return [
        "".join(each.itertext())
        for each in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    ]


@pytest.mark.parametrize("algorithm", sweep(EXAMPLES, "cmi"))
def test_every_figure_can_be_downloaded(algorithm, sent):
    page = sent(run(algorithm))
    assert page.locator("a:not([href^='#'], [href^='https://doi.org/'])").count() == 0
    figures = page.locator("section.figure").all()
    assert figures
    for figure in figures:
        name, svg = downloaded(figure, "SVG")
        assert re.fullmatch(rf"{algorithm}-[\w-]+\.svg", name)
        assert texts_of(svg) == figure.locator("svg text").all_text_contents() != []
        assert downloaded(figure, "PDF")[1].startswith(b"%PDF")


@pytest.mark.parametrize("algorithm", EXAMPLES)
def test_every_table_and_viewer_can_be_downloaded(algorithm, sent, no_figures):
    parts = sent(run(algorithm)).locator("section:has(table)").all()
    assert parts
    for part in parts:
        shown, taken = shown_table(part), read_tsv(downloaded(part, "Download")[1].decode())
        assert (
            taken[shown.columns].to_numpy().tolist()
            == shown.replace("≤ ", "", regex=True).to_numpy().tolist()
        )


def test_a_figure_of_another_rank_is_downloaded_as_it_is_shown(sent, without_pdf):
    page = sent(run("nmf"))
    switch_to(page, "k = 2")
    figure = section(page, "H: the factors in each sample")
    name, svg = downloaded(figure, "SVG")
    assert name == "nmf-k-2-h.svg"
    assert [text for text in texts_of(svg) if text.startswith("Factor")] == ["Factor_0", "Factor_1"]
    assert set(re.findall(rb"url\(#(\w+)\)", svg)) <= set(re.findall(rb'id="(\w+)"', svg))
    pixels = imread(io.BytesIO(downloaded(figure, "PNG")[1]))
    assert pixels.shape[1] == 7 * 300
    assert (pixels[0, 0] == 1).all()
    assert (np.ptp(pixels[..., :3], axis=2) > 0.1).mean() > 0.2  # the heat map, which is an image in the SVG


def test_a_copy_and_a_download_have_the_rows_that_were_found_in_their_order(sent, no_figures):
    result = run("aracne")
    page, own = sent(result), result["network"].query("regulator == 'g3'")
    table = page.locator("section.table")
    table.locator("input").fill("g3")
    table.get_by_role("columnheader", name="rho").click()
    name, content = downloaded(table, "Download")
    assert name == "aracne-The-strongest-edges.tsv"
    assert copied(table) == content.decode()
    assert read_tsv(content.decode())["target"].tolist() == own.sort_values("rho")["target"].tolist()[::-1]

    viewer = page.locator("section.viewer")
    viewer.locator(".find").fill("g3 g27")
    (row,) = read_tsv(copied(viewer)).itertuples()
    assert (row.regulator, row.target) == ("g3", "g27")
    assert float(row.qvalue) == pytest.approx(own.query("target == 'g27'")["qvalue"].item(), rel=6e-3, abs=0)
    assert copied(page.locator("#methods")) == page.locator(".methods").inner_text().strip()


def test_a_name_stays_text_in_a_download(sent, no_figures):
    names = {12: "=1+1", 24: 'say "a"', 36: "#x", 48: "@SUM(1)", 60: "-1"}
    viewer = sent(run("aracne", lambda kind, number: names.get(number, plain(kind, number)))).locator(
        "section.viewer"
    )
    viewer.locator(".find").fill("g0")
    taken = read_tsv(downloaded(viewer, "Download")[1].decode())
    assert set(taken["target"]) == {"'=1+1", 'say "a"', "#x", "'@SUM(1)", "-1"}


def test_a_viewers_row_that_is_selected_and_copied_is_one_line(sent, no_figures):
    page = sent(run("aracne"))
    viewer = page.locator("section.viewer")
    viewer.locator("tbody tr").first.evaluate("row => getSelection().selectAllChildren(row)")
    page.keyboard.press("Control+C")
    assert (
        page.evaluate("navigator.clipboard.readText()").strip("\n").split("\t")
        == shown_table(viewer).iloc[0].tolist()
    )


def test_printing_cuts_no_row_and_no_column(sent, no_figures):
    page = sent(run("connect"))
    page.set_viewport_size({"width": 718, "height": 1000})  # A4 within its margins
    hidden = """all => all.map((each) => {
        return Math.max(each.scrollHeight - each.clientHeight, each.scrollWidth - each.clientWidth);
    })"""
    assert max(page.locator(".scroll").evaluate_all(hidden)) > 100
    page.emulate_media(media="print", color_scheme="dark")
    assert len(cells(section(page, "The background"), 1)) > 14
    assert max(page.locator(".scroll, td").evaluate_all(hidden)) <= 1
    assert page.evaluate("document.documentElement.scrollWidth") <= 718
    assert page.evaluate("getComputedStyle(document.body).color") == "rgb(36, 41, 47)"
