"""A page that was sent alone: going back, the keyboard, a phone, and a dark theme."""

import re

import numpy as np
import pytest

from report.examples import EXAMPLES, run
from report.reading import about, cells, section, switch_to, wait_for_viewers
from support import sweep


def picked(viewer):
    """The name that is highlighted in the list, the one above the rows, and the rows."""
    highlighted = viewer.locator("option:checked").text_content().rpartition(" (")[0]
    return highlighted, viewer.locator(".about b").text_content(), cells(viewer, 1)


def test_coming_back_from_a_paper_finds_the_rank_and_the_name_that_were_picked(sent, no_figures):
    page = sent(run("nmf"))
    switch_to(page, "k = 2")
    viewer = section(page, "Top genes")
    viewer.locator("select").focus()
    page.keyboard.press("ArrowDown")
    before = picked(viewer)
    assert before[:2] == ("Factor_1", "Factor_1")

    page.route(
        "https://doi.org/**",
        lambda route: route.fulfill(body="<link rel=icon href=data:,>", content_type="text/html"),
    )
    paper = page.locator("#methods a").first
    address = paper.get_attribute("href")
    paper.click()
    page.wait_for_url(address)
    page.go_back()
    page.faults.remove(address)
    wait_for_viewers(page)
    assert page.locator(".switch select").input_value() == "k = 2"
    assert page.locator(".lead").text_content().startswith("At k = 2 ")
    assert picked(viewer) == before


def test_back_undoes_a_link_within_a_viewer(sent, no_figures):
    page = sent(run("aracne"))
    viewer = page.locator("section.viewer")
    viewer.locator("select").select_option(label="g7 (5)")
    regulator = picked(viewer)
    viewer.get_by_role("link", name="g19").click()
    assert picked(viewer) == ("g19", "g19", ["g7"])
    page.go_back()
    viewer.get_by_text("g7 as regulator").wait_for()
    assert picked(viewer) == regulator
    page.go_forward()
    viewer.get_by_text("g19 as target").wait_for()
    assert picked(viewer) == ("g19", "g19", ["g7"])


def test_reloading_keeps_what_was_typed(sent, no_figures):
    page = sent(run("aracne"))
    viewer = page.locator("section.viewer")
    viewer.locator(".find").fill("g19")
    page.wait_for_function("() => JSON.stringify(history.state).includes('g19')")
    page.reload()
    wait_for_viewers(page)
    assert picked(viewer) == ("g19", "g19", ["g7"])


def has_focus(control):
    return control.evaluate(
        "each => each === document.activeElement && getComputedStyle(each).outlineStyle !== 'none'"
    )


def test_the_keyboard_reaches_every_control_and_never_loses_its_focus(sent, no_figures):
    page = sent(run("nmf"))
    press, switch = page.keyboard.press, page.locator(".switch select")
    press("Tab")
    press("ArrowUp")
    wait_for_viewers(page)
    assert page.locator(".lead").text_content().startswith("At k = 2 ")
    assert has_focus(switch)

    viewer = section(page, "Top genes")
    viewer.locator(".find").focus()
    page.keyboard.type("actor_1")
    press("Tab")
    press("Tab")
    assert has_focus(viewer.locator(".suggestions a"))
    press("Enter")
    assert about(viewer).startswith("Factor_1 as factor")
    assert has_focus(viewer.locator(".find"))

    for _ in range(6):  # the list, the rows' search, Copy, Download, the rows' frame, and their first heading
        press("Tab")
    press("Enter")
    assert cells(viewer, 1) == sorted(cells(viewer, 1), key=lambda gene: int(gene[1:]))
    assert has_focus(viewer.locator("th").first)
    for _ in range(viewer.locator("th").count()):
        press("Tab")
    gene = cells(viewer, 1)[0]
    press("Enter")
    assert about(viewer).startswith(f"{gene} as gene")
    assert has_focus(viewer.locator("select"))


@pytest.mark.parametrize("algorithm", sweep(EXAMPLES, "activity"))
def test_on_a_phone_figures_can_be_read_and_first_columns_stay(algorithm, sent, without_pdf):
    page = sent(run(algorithm))
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    pixels = """all => all.map((text) => {
        const scale = text.getScreenCTM();
        return parseFloat(getComputedStyle(text).fontSize) * Math.hypot(scale.a, scale.b);
    })"""
    assert min(page.locator("svg text").evaluate_all(pixels)) > 8.9
    figure = page.locator("section.figure").first
    figure.get_by_role("button", name="Fit the screen").click()
    assert figure.locator("svg").bounding_box()["width"] < 390

    moved = []
    for frame in page.locator(".scroll").all():
        moved.append(frame.evaluate("frame => { frame.scrollLeft = 1e4; return frame.scrollLeft; }"))
        left = frame.bounding_box()["x"]
        for cell in (frame.locator("th").first, frame.locator("td").first):
            box = cell.bounding_box()
            assert box["x"] == pytest.approx(left, abs=2)
            assert box["width"] < 390 * 0.6
    assert max(moved) > 0 or algorithm == "metacells"  # whose table fits


def luminance(colour):
    """As the Web Content Accessibility Guidelines define it."""
    levels = np.array(re.findall(r"\d+", colour)[:3], float) / 255
    return np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4) @ [
        0.2126,
        0.7152,
        0.0722,
    ]


def test_the_page_follows_the_systems_theme_and_stays_legible(sent, no_figures):
    page = sent(run("activity", min_targets=5))
    colours = """all => all.map((each) => {
        let under = each;
        while (getComputedStyle(under).backgroundColor === "rgba(0, 0, 0, 0)") under = under.parentElement;
        return [getComputedStyle(each).color, getComputedStyle(under).backgroundColor];
    })"""
    for theme in ("dark", "light"):
        page.emulate_media(color_scheme=theme)
        pairs = {
            tuple(pair)
            for pair in page.locator("p, li, a, th, td, button, select, input[type=search]").evaluate_all(
                colours
            )
        }
        for text, ground in ([luminance(colour) + 0.05 for colour in pair] for pair in pairs):
            assert (text / ground if theme == "dark" else ground / text) > 4.5
