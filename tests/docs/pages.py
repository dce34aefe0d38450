"""The project's pages, and the blocks, links and anchors in them."""

import re
from collections import Counter
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
_AT_THE_TOP = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md"]
PAGES = sorted([*(ROOT / name for name in _AT_THE_TOP), *ROOT.glob("docs/*.md")])
GENERATED = sorted(ROOT.glob("docs/reference/*.md"))

_LANGUAGES = {"sh": "sh", "bash": "sh", "shell": "sh", "python": "python", "py": "python"}
_FENCED = re.compile(r"^ *(?P<fence>```+|~~~+) *(?P<tag>\w*).*\n(?P<code>(?:.*\n)*?) *(?P=fence) *$", re.M)
_MARK = re.compile(r"<!-- not run: \S.* -->")


class Block(NamedTuple):
    language: str
    code: str
    line: int  # of the opening fence
    marked: bool


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(text):
    """The blocks of shell and Python."""
    for found in _FENCED.finditer(text):
        if language := _LANGUAGES.get(found["tag"]):
            before = text[: found.start()]
            marked = _MARK.fullmatch(before.rstrip().rpartition("\n")[2].strip())
            yield Block(language, dedent(found["code"]), before.count("\n") + 1, bool(marked))


def prose(text):
    return _FENCED.sub("", text)


def unnamed(names, text):
    """The names that are no word of inline code, outside the examples."""
    words = {word for code in re.findall(r"`([^`]+)`", prose(text)) for word in code.split()}
    return sorted(set(names) - words)


def links(text):
    text = re.sub(r"`[^`]*`", "", prose(text))
    patterns = r"\]\(([^)\s]+)", r"^\[[^\]]+\]: +(\S+)", r'<\w[^>]*\b(?:src|href)="([^"]+)"'
    targets = [target for pattern in patterns for target in re.findall(pattern, text, re.M)]
    return [target for target in targets if not re.match(r"\w+:", target)]


def anchors(text):
    """As GitHub makes them from the headings."""
    titles = [re.sub(r"\]\(.*?\)", "", title) for title in re.findall(r"^#+ +(.*\S)", prose(text), re.M)]
    slugs = Counter(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)
    return {f"{slug}-{repeat}" if repeat else slug for slug in slugs for repeat in range(slugs[slug])}
