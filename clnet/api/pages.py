"""Joining results to their pages, and pages to the plugins that fill them.

A page is a function of the result folder. The tables are saved first, and the plugin's ``report`` function
then reads them back, as ``clnet report`` does. So there is one path to test, and drawing cannot harm a table.
Each part of a page has its own guard, and the page's content policy lets it load nothing.

The command draws in the child process of ``renderer.py``, which on Linux forks for each figure. In Python,
figures are drawn in turn in the caller's process.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from clnet.api.registry import installed
from clnet.report.building import Rendered, build_page, render_page, try_report
from clnet.report.core import Report
from clnet.report.forks import Start, in_this_process
from clnet.results.orientation import Orientation
from clnet.results.result import Pages, Result, StoredResult
from clnet.util.errors import ClnetError, InputError
from clnet.util.messages import Reporter


def read_result(folder: str | os.PathLike[str]) -> Result:
    """Open a saved result. Each table is read when it is first used.

    Labels stay text, so a gene called NA or 007 keeps its name. The result can be shown, reported, saved
    elsewhere, and given wherever a result is taken, such as ``regulon=``.

    Parameters
    ----------
    folder
        A result folder, from the command line or from ``Result.save``.
    """
    return StoredResult(Path(folder), PAGES)


def render_folder(folder: Path, focus: str | None, start: Start = in_this_process) -> Rendered:
    """Draw a result's page from its files alone, so that a page that is rebuilt is the same page."""
    return render_page(build_page(read_result(folder), _fill, focus, start))


def _show(result: Result, focus: str | None) -> Report:
    page = build_page(result, _fill, focus, in_this_process)
    for problem in page.problems:
        Reporter().warn(problem)
    return Report(page, in_this_process)


def _fill(result: Result, report: Report) -> None:
    """Call the ``report`` function of the algorithm that made the result, if it has one."""
    package, algorithm = result.record["package"]["name"], result.record["algorithm"]
    try:
        entry = installed().find(f"{package}:{algorithm}")
    except InputError:
        raise ClnetError(f"Its figures need the package {package}, with {algorithm}. Install that.") from None
    if entry.algorithm.report:
        entry.load(entry.algorithm.report)(result, report)


def _orientations(result: Result) -> Mapping[str, Orientation] | None:
    """Ask the installed plugin, so that a result from before it declared its tables has them too."""
    with suppress(InputError):
        full_name = f"{result.record['package']['name']}:{result.record['algorithm']}"
        return installed().find(full_name).algorithm.tables
    return None


PAGES = Pages(_show, partial(try_report, reporter=Reporter(), render=render_folder), _orientations)
