"""The manual's size, and the rules by which it is built as a site. .ci/run builds the whole of it."""

import logging
import re
import shutil

import pytest

from docs.pages import ROOT, text_of
from support import needs

MOST_LINES, MOST_OF_PERFORMANCE = 2700, 130


def test_the_written_pages_stay_short():
    lines = {page.name: len(text_of(page).splitlines()) for page in ROOT.glob("docs/*.md")}
    assert sum(lines.values()) <= MOST_LINES, lines
    assert lines["performance.md"] <= MOST_OF_PERFORMANCE


@pytest.fixture
def build(tmp_path):
    """Builds a site of tiny pages by the real settings, with a text added to one. Gives its home page."""
    commands, config = needs("mkdocs.commands.build"), needs("mkdocs.config")
    for name in ("mkdocs.yml", "scripts/site_hooks.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    pages = {"README.md": "# Home\n[Inputs](docs/inputs.md#zhangs-runjson), [news](CHANGELOG.md), "}
    pages["README.md"] += "[hooks](scripts/site_hooks.py)\n"
    pages |= {"CHANGELOG.md": "", "CONTRIBUTING.md": "", "docs/inputs.md": "## Zhang's `run.json`\n"}

    def build(page="README.md", text=""):
        (tmp_path / "docs").mkdir()
        for name, content in (pages | {page: pages.get(page, "") + text}).items():
            (tmp_path / name).write_text(content)
        nav = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "inputs.md"]
        commands.build(config.load_config(str(tmp_path / "mkdocs.yml"), nav=nav))
        return text_of(tmp_path / "site/index.html")

    return build


def test_the_readme_is_the_home_page_and_loads_nothing_from_others(build):
    home = build()
    assert '<a href="inputs.html#zhangs-runjson">Inputs</a>, <a href="CHANGELOG.html">news</a>, hooks' in home
    loaded = re.findall(r'<(?:link|script|img)\b[^>]*\b(?:href|src)="([^"]*)"', home)
    assert loaded
    assert [address for address in loaded if "//" in address] == []


@pytest.mark.parametrize(
    ("page", "text", "complaint"),
    [
        ("docs/inputs.md", "[a](absent.md)", "is not found"),
        ("README.md", "[a](docs/inputs.md#absent)", "does not contain an anchor"),
        ("docs/forgotten.md", "# Forgotten", 'not included in the "nav"'),
    ],
)
def test_a_planted_fault_fails_the_build(build, caplog, page, text, complaint):
    with pytest.raises(needs("mkdocs.exceptions").Abort, match="1 warnings in strict mode"):
        build(page, text)
    assert [each.levelno for each in caplog.records if complaint in each.getMessage()] == [logging.WARNING]
