"""A real browser, and results with their pages."""

import shutil
import warnings

import pytest

import clnet
from report.reading import wait_for_viewers
from support import missing, needs

QUIET = (
    "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
)


@pytest.fixture(scope="module")
def browser():
    names = "chromium", "chromium-browser", "google-chrome"
    program = next(filter(None, map(shutil.which, names)), None) or missing("Chromium is not installed")
    needs("playwright")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        opened = playwright.chromium.launch(executable_path=program, args=QUIET.split())
        yield opened
        opened.close()


@pytest.fixture
def visit(browser):
    """Opens a file. The page's `faults` are its errors, its dialogs, and whatever else it asked for."""
    context = browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"])

    def visit(file):
        page, address = context.new_page(), file.resolve().as_uri()
        page.faults = faults = []
        page.set_default_timeout(20_000)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        own = address, "data:", "blob:"
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(address)
        wait_for_viewers(page)
        return page

    yield visit
    context.close()


@pytest.fixture
def sent(visit, tmp_path_factory):
    """Opens a result's page as a colleague gets it: copied by itself. It must have no fault at the end."""
    pages = []

    def sent(result):
        folder, inbox = tmp_path_factory.mktemp("result"), tmp_path_factory.mktemp("inbox")
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.filterwarnings("ignore", ".*(no font on this machine|run as formulas)")
            result.save(folder)
        shutil.copy(folder / "report.html", inbox)
        shutil.rmtree(folder)
        pages.append(visit(inbox / "report.html"))
        return pages[-1]

    yield sent
    assert [fault for page in pages for fault in page.faults] == []


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(clnet.Report, "figure", lambda *_, **__: None)


@pytest.fixture(autouse=True)
def with_reports(monkeypatch):
    monkeypatch.delenv("CLNET_NO_REPORT")
    monkeypatch.setenv("CLNET_DEVICE", "numpy")
    monkeypatch.setattr("clnet_aracne.significance.NULL_REGULATORS", 20)
    monkeypatch.setattr("clnet_cmi.nulls.LEAST_DRAWS", 2000)
