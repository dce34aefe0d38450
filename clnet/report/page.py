"""What a page holds, and the HTML that is made of it. Its policy lets it run its script, and load nothing."""

import hashlib
import json
import logging
import re
from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from clnet.data.symbols import Symbols
from clnet.util.errors import ClnetError, InputError
from clnet.util.package import OWN_PACKAGE
from clnet.util.wording import examples, printable

if TYPE_CHECKING:
    from jinja2 import Template

_SECTION_ORDER = "failure", "figure", "viewer", "table"
_LONGEST_LIST = 8


class FocusError(InputError):
    """The result has nothing of the name that ``--focus`` asked for."""


class Section(NamedTuple):
    """One part of a page. ``templates/page.html`` has a branch for the ``content`` of each kind."""

    kind: Literal["failure", "figure", "viewer", "table"]
    title: str
    caption: str
    content: Any = None


@dataclass
class Page:
    """The state of a page while it is filled. ``Report`` is a plugin's view of it."""

    record: dict[str, Any]  # run.json
    focus: str | None
    is_saved: bool  # then it links to its figures' files
    warnings: list[str]  # shown at its top
    symbols: Symbols = field(default_factory=Symbols)
    is_focus_used: bool = False
    lead: str = ""
    methods: list[str] = field(default_factory=list)
    papers: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # to tell whoever asked for the page

    @contextmanager
    def guard(self, title: str) -> Iterator[None]:
        """Turn an error in the block into a failed section of this title, so that the others stand."""
        try:
            yield
        except FocusError:
            raise
        except (Exception, SystemExit) as error:
            reason = explain(error)
            self.problems.append(f"{title} could not be made. {reason}")
            self.sections.append(Section("failure", title, reason))


def explain(error: BaseException) -> str:
    """Return an error as a sentence for the reader, and log its traceback, which ``--debug`` shows."""
    logging.getLogger("clnet.report").debug("A part of the report failed.", exc_info=error)
    return str(error) if isinstance(error, ClnetError) else f"{type(error).__name__}: {error}."


@cache
def page_template() -> "Template":
    """Load and compile ``templates/page.html``."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("clnet.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["plain"] = lambda text: printable(str(text))
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment.get_template("page.html")


def page_html(page: Page) -> str:
    """Return a filled page as one HTML document."""
    record, inputs = page.record, page.record["inputs"]
    templates = resources.files("clnet.report") / "templates"
    script = (templates / "page.js").read_text("utf-8")
    shorten_paths = _path_shortener({each["path"] for each in inputs.values() if each["path"]})
    source = inputs["data"]["path"] or ""
    # The line about preparing the values is no finding, so it goes last and never leads.
    prepared = record.get("preparation", {}).get("message")
    findings = [line for line in (page.lead, *record["summary"]) if line and line != prepared]
    lead, *summary = dict.fromkeys(filter(None, [*(findings or ["The run has ended."]), prepared]))
    return page_template().render(
        record=record,
        source=PurePath(source).name or source,
        lead=shorten_paths(lead),
        warnings=list(map(shorten_paths, page.warnings)),
        summary=list(map(shorten_paths, summary)),
        sections=sorted(page.sections, key=lambda each: _SECTION_ORDER.index(each.kind)),
        methods=shorten_paths(" ".join([*page.methods, _settings_sentence(record)])),
        papers=[re.split(r"\s*doi:(10\.\S+)$", paper)[:2] for paper in page.papers],
        inputs=[(_input_name(key), metadata) for key, metadata in inputs.items()],
        steps=[step["message"] for each in inputs.values() for step in each.get("steps", [])],
        options={name: _option_text(value) for name, value in record["options"].items() if value is not None},
        saved=page.is_saved,
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=(templates / "page.css").read_text("utf-8"),
    )


def _path_shortener(paths: set[str]) -> Callable[[str], str]:
    """Return a function that cuts each of these paths in a text to its file's name, unless two share that."""
    uses = Counter(PurePath(path).name for path in paths)
    names = {path: name for path in paths if (name := PurePath(path).name) and uses[name] == 1}
    longest_first = "|".join(map(re.escape, sorted(paths, key=len, reverse=True))) or "(?!)"
    return lambda text: re.sub(longest_first, lambda found: names.get(found[0], found[0]), text)


def _settings_sentence(record: dict[str, Any]) -> str:
    package = record["package"]
    provider = "" if package["name"] == OWN_PACKAGE else f" of {package['name']} {package['version']}"
    devices = examples(
        each["name"] if each["kind"] == "numpy" else f"{each['name']} ({each['kind'].upper()})"
        for each in record["devices"]
    )
    options = {name: record["options"][name] for name in record["chosen"]}
    options |= record["inputs"]["data"]["options"]
    given = [f"{name} = {_option_text(value)}" for name, value in options.items() if value is not None]
    exceptions = f", except: {'; '.join(given)}" if given else ""
    return (
        f"The analysis was run with clnet {record['clnet_version']} (algorithm {record['algorithm']}"
        f"{provider}) on {devices}, with seed {record['seed']} and the default options{exceptions}."
    )


def _option_text(value: Any) -> str:
    if not isinstance(value, list):
        return value if isinstance(value, str) else json.dumps(value)
    return f"a list of {len(value):,}" if len(value) > _LONGEST_LIST else ", ".join(map(_option_text, value))


def _input_name(key: str) -> str:
    return "the matrix" if key == "data" else "--" + key.partition("[")[0].replace("_", "-")
