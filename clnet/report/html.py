"""Turning a filled page into one HTML document of limited size.

The document's policy lets it run its own script and load nothing. A page that would be too large first loses
the views that are furthest from the one shown, and then its largest viewer's weakest rows. It says so.
"""

import hashlib
import re
from base64 import b64encode
from collections import Counter
from collections.abc import Callable
from functools import cache
from importlib import resources
from itertools import groupby
from pathlib import PurePath
from typing import TYPE_CHECKING

from clnet.report.page import Page, Section
from clnet.report.settings import device_names, flag_of, option_text
from clnet.util.wording import examples, printable

if TYPE_CHECKING:
    from jinja2 import Template

SECTIONS_BYTES = 9_500_000  # which leaves room under 10 MB for the script, the styles and the methods
VIEWER_BYTES = 7_800_000  # a first guess at what the other sections leave, which spares a second encoding
_SECTION_ORDER = "failure", "figure", "viewer", "table"
_SCRIPTS = "elements.js", "listing.js", "columns.js", "names.js", "viewer.js", "figure.js", "page.js"


@cache
def template(name: str) -> "Template":
    """Load and compile a file of ``templates/``."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("clnet.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["plain"] = lambda text: printable(str(text))
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment.get_template(name)


def written_out(section: Section) -> Section:
    """Return a section with its HTML."""
    return (
        section if section.html else section._replace(html=template("section.html").render(section=section))
    )


def page_html(page: Page) -> str:
    """Return a filled page as one HTML document."""
    record, inputs, switch = page.record, page.record["inputs"], page.switch
    templates = resources.files("clnet.report") / "templates"
    script = '"use strict";\n' + "".join((templates / name).read_text("utf-8") for name in _SCRIPTS)
    shorten_paths = _path_shortener({each["path"] for each in inputs.values() if each["path"]})
    source = inputs["data"]["path"] or ""
    sections, views = _fitted(page)
    shown = switch.shown if switch else None

    # The line about preparing the values is no finding, so it goes last and never leads.
    prepared = record.get("preparation", {}).get("message")
    findings = [line for line in record["summary"] if line and line != prepared]
    usual_lead = page.leads.get(None) or next(iter(findings), "The run has ended.")
    leads = {view: page.leads.get(view) or usual_lead for view in (shown, *views)}
    summary = [line for line in dict.fromkeys([*findings, prepared]) if line and line != leads[shown]]
    return template("page.html").render(
        record=record,
        source=PurePath(source).name or source,
        switch=switch,
        views=views,
        left_out=examples(each for each in switch.choices if each not in views) if switch else "",
        leads={view: shorten_paths(text) for view, text in leads.items()},
        warnings=list(map(shorten_paths, page.warnings)),
        summary=list(map(shorten_paths, summary)),
        sections=sorted(sections, key=lambda each: _SECTION_ORDER.index(each.kind)),
        methods=[
            (shorten_paths(" ".join(text for text, _ in sentences)), view)
            for view, sentences in groupby(page.methods, lambda each: each.view)
            if view is None or view in views
        ],
        papers=[re.split(r"\s*doi:(10\.\S+)$", paper)[:2] for paper in page.papers],
        inputs=[(_input_name(key), metadata) for key, metadata in inputs.items()],
        steps=[step["message"] for each in inputs.values() for step in each.get("steps", [])],
        options={name: option_text(value) for name, value in record["options"].items() if value is not None},
        devices=device_names(record),
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=(templates / "page.css").read_text("utf-8"),
    )


def _fitted(page: Page) -> tuple[list[Section], list[str]]:
    """Return the sections that fit, each with its HTML, and the switch's choices among them."""
    sections = list(map(written_out, page.sections))
    others = list(page.switch.others) if page.switch else []
    while others and _size(*sections) > SECTIONS_BYTES:
        furthest = others.pop()
        sections = [section for section in sections if section.view != furthest]
    while _size(*sections) > SECTIONS_BYTES:
        viewers = [at for at, each in enumerate(sections) if each.kind == "viewer" and each.content.held > 1]
        if not viewers:
            break
        largest = max(viewers, key=lambda at: len(sections[at].html))
        share = 1 - (_size(*sections) - SECTIONS_BYTES) / _size(sections[largest])
        smaller = sections[largest].content.shrunk(0.98 * max(share, 0.25))
        sections[largest] = written_out(sections[largest]._replace(content=smaller, html=""))
    switch = page.switch
    return sections, [each for each in switch.choices if each in (switch.shown, *others)] if switch else []


def _size(*sections: Section) -> int:
    return sum(len(section.html.encode(errors="backslashreplace")) for section in sections)


def _path_shortener(paths: set[str]) -> Callable[[str], str]:
    """Return a function that cuts each of these paths in a text to its file's name, unless two share that."""
    uses = Counter(PurePath(path).name for path in paths)
    names = {path: name for path in paths if (name := PurePath(path).name) and uses[name] == 1}
    longest_first = "|".join(map(re.escape, sorted(paths, key=len, reverse=True))) or "(?!)"
    return lambda text: re.sub(longest_first, lambda found: names.get(found[0], found[0]), text)


def _input_name(key: str) -> str:
    return "the matrix" if key == "data" else flag_of(key.partition("[")[0])
