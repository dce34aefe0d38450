"""What a reader sees on a page in the browser, and does there."""

import io

import pandas as pd


def wait_for_viewers(page):
    page.locator("[aria-busy]").first.wait_for(state="detached")


def section(page, title):
    return page.locator("section").filter(has=page.get_by_role("heading", name=title, exact=True))


def switch_to(page, view):
    page.locator(".switch select").select_option(label=view)
    wait_for_viewers(page)


def cells(part, column):
    return part.locator(f"tbody tr > :nth-child({column})").all_text_contents()


def about(viewer):
    return viewer.locator(".about").text_content()


def shown_table(part):
    """A section's table as text."""
    script = "table => [...table.rows].map((row) => [...row.cells].map((cell) => cell.textContent))"
    names, *rows = part.locator("table").evaluate(script)
    return pd.DataFrame(rows, columns=names)


def downloaded(part, button):
    """The name and the bytes of the file that a button gives."""
    part.page.wait_for_timeout(100)  # Chromium drops the eleventh download of a second
    with part.page.expect_download() as started:
        part.get_by_role("button", name=button, exact=True).click()
    return started.value.suggested_filename, started.value.path().read_bytes()


def copied(part):
    part.locator(".copy").click()
    part.get_by_text("Copied").wait_for()
    return part.page.evaluate("navigator.clipboard.readText()")


def read_tsv(text):
    return pd.read_csv(io.StringIO(text), sep="\t", dtype=str, keep_default_na=False)
