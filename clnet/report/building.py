"""Building a result's page, and adding it to the folder. The tables are in place before any of this."""

from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from clnet.data.symbols import SYMBOL_TABLE, Symbols
from clnet.report.core import Report
from clnet.report.forks import Start
from clnet.report.html import page_html
from clnet.report.lists import credit_lists
from clnet.report.page import FocusError, Page, explain
from clnet.report.preparation import DEPTH_TITLE, describe_preparation, show_depths
from clnet.report.settings import settings_sentence
from clnet.results.folder import FIGURE_DATA, PAGE, write_report
from clnet.results.result import Result
from clnet.util.messages import Reporter

_PLAIN_TABLES, _PLAIN_ROWS = 8, 200  # what is listed if the algorithm puts nothing on its page


class Rendered(NamedTuple):
    """A page that is ready to be saved."""

    files: dict[str, bytes]  # the page and its figures, by name
    problems: list[str]  # to warn of
    is_whole: bool  # every part could be made


Render = Callable[[Path, str | None], Rendered]
"""Draws the page of a folder, with a focus. ``api/pages.py`` and ``api/renderer.py`` have one."""


def build_page(
    result: Result, fill: Callable[[Result, Report], object], focus: str | None, start: Start
) -> Page:
    """Let the algorithm ``fill`` a result's page, and add what all pages have. ``start`` starts a figure."""
    record, edits = result.record, result.edit_warnings()
    page = Page(record, focus, warnings=[*edits, *record["warnings"]])
    if (name := f"{FIGURE_DATA}/{SYMBOL_TABLE}") in result:
        with page.guard("The genes' symbols"):
            known = result.columns(name)
            page.symbols = Symbols(dict(zip(known["gene"], known["symbol"], strict=True)))
    report = Report(page, start)
    describe_preparation(record, report)
    with page.guard("The rest of the page"):
        fill(result, report)
    credit_lists(record["inputs"], report)
    report.methods(settings_sentence(record))
    own_sections = len(page.sections)
    if "preparation" in record and "figure_data/depths" in result:
        with page.guard(DEPTH_TITLE):
            show_depths(result, report)
    page.wait_for_figures()
    is_bare = all(section.kind == "failure" for section in page.sections[:own_sections])
    page.wait_for_views()

    if is_bare:
        for name in list(result)[:_PLAIN_TABLES]:
            with page.guard(f"{name}.tsv"):
                caption = f"It has {result.layouts[name]['rows']:,} rows in all."
                report.table(f"{name}.tsv", caption, result.raw_table(name, _PLAIN_ROWS))
    if focus is not None and not page.is_focus_used and not page.problems:
        raise FocusError(f"This report of {record['algorithm']} has no focus. Leave it out.")
    page.problems += edits
    return page


def render_page(page: Page) -> Rendered:
    """Turn a page that has been built into its files."""
    files = {PAGE: page_html(page).encode(errors="backslashreplace")}
    for section in page.sections:
        if section.kind == "figure" and section.content:  # those of other views are in the page alone
            files |= section.content.files
    return Rendered(files, page.problems, all(section.kind != "failure" for section in page.sections))


def add_report(folder: Path, reporter: Reporter, render: Render, focus: str | None = None) -> Rendered:
    """Draw the page of a result folder, which the caller has locked, and save it there."""
    start = perf_counter()
    rendered = render(folder, focus)
    for problem in rendered.problems:
        reporter.warn(f"In the report of {folder}: {problem}")
    write_report(folder, rendered.files, perf_counter() - start, rendered.is_whole, reporter)
    return rendered


def try_report(folder: Path, reporter: Reporter, render: Render) -> list[str]:
    """Do as ``add_report``, and return the files' names. A failure gives only a warning, and no names."""
    try:
        return list(add_report(folder, reporter, render).files)
    except Warning:  # the caller has made warnings into errors
        raise
    except Exception as error:
        reporter.warn(
            f"The tables in {folder} are whole, but there is no report. {explain(error)} "
            f"To try again: clnet report {folder}"
        )
        return []
