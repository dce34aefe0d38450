"""docs/reference/ is what scripts/make_reference.py writes, and has every option and every public name."""

import re
from collections import Counter

import pytest
import typer

import clnet
import make_reference
import public_api
from clnet.api.options import parameters_of
from clnet.api.reading import reading_parameters
from clnet.api.registry import OWN_PACKAGE, installed
from clnet.cli import app
from clnet_cmi.algorithm import cmi
from docs.pages import GENERATED, ROOT, prose, text_of, unnamed
from reference import api

OWN = {name: entry for name, entry in installed().algorithms.items() if entry.package == OWN_PACKAGE}
OPTIONS, API = (text_of(ROOT / f"docs/reference/{name}.md") for name in ("options", "api"))


@pytest.fixture(autouse=True)
def quick():
    """In place of conftest.py's, which changes the algorithms' defaults."""


def stale():
    return sorted(path.name for path, text in make_reference.pages().items() if text != text_of(path))


def test_the_references_are_up_to_date():
    assert sorted(make_reference.pages()) == GENERATED
    assert stale() == [], f"The source has changed. Run: {make_reference.COMMAND}"


def test_a_planted_default_is_caught(monkeypatch):
    before = make_reference.pages()
    monkeypatch.setattr(cmi, "__kwdefaults__", cmi.__kwdefaults__ | {"top": 123_456})
    (changed,) = (text for path, text in make_reference.pages().items() if text != before[path])
    assert "| 123,456 |" in changed
    assert "options.md" in stale()


def test_a_planted_docstring_is_caught(monkeypatch):
    monkeypatch.setattr(clnet.Result.save, "__doc__", "Do something else.")
    assert "Do something else." in make_reference.pages()[ROOT / "docs/reference/api.md"]
    assert "api.md" in stale()


def test_a_new_public_name_needs_a_section(monkeypatch):
    monkeypatch.delitem(api.SECTIONS, "Sharing work")
    with pytest.raises(LookupError, match=r"Add clnet\.Crew, clnet\.Piece to SECTIONS"):
        make_reference.pages()


def test_the_terminals_width_changes_nothing(monkeypatch):
    wide = make_reference.pages()
    monkeypatch.setenv("COLUMNS", "40")
    assert make_reference.pages() == wide


def section(page, heading):
    """What stands under a heading, up to the next of level 2 or 3, less its example."""
    return re.sub(r"(?m)^Example: .*", "", re.split(r"\n###? ", page.partition(f"# {heading}\n")[2])[0])


def spellings(parameters):
    """Each flag, each name in Python that is not its flag's, and the choices."""
    for each in parameters:
        yield from filter(None, [each.flag, each.option.short, *each.choices])
        if each.kind is bool and each.default is not False:
            yield f"--no-{each.flag[2:]}"
        if "_" in each.name:
            yield each.name


def absent_options(name, page):
    """A shared option must be named in the algorithm's section, and described in its own."""
    entry, own = OWN[name], section(page, name)
    parameters = parameters_of(entry.load(entry.algorithm.function), name)
    absent = unnamed((each.flag for each in parameters), own)
    return sorted({*absent, *unnamed(spellings(parameters), own + section(page, "Shared options"))})


@pytest.mark.parametrize("name", sorted(OWN))
def test_every_option_of_an_algorithm_is_there(name):
    assert absent_options(name, OPTIONS) == []


def test_every_reading_option_is_there():
    assert unnamed(spellings(reading_parameters()), section(OPTIONS, "Reading options")) == []


def test_every_command_is_there_with_its_options():
    top = typer.main.get_command(app)
    commands = top.commands | {"run": top.commands["run"].resolve_command(typer.Context(top), ["cmi"])[1]}
    for name, command in commands.items():
        flags = {flag for each in command.params for flag in each.opts if flag.startswith("-")}
        titles = [f"clnet {name}", "Reading options", *["cmi", "Shared options"] * (name == "run")]
        assert section(OPTIONS, titles[0])
        assert unnamed(flags - {"--help-all"}, "".join(section(OPTIONS, each) for each in titles)) == []


def absent_names(page):
    """A name has a heading, or else its class or module tells of it."""
    items, absent = dict(public_api.items()), []
    for path in items:
        owner, _, name = path.rpartition(".")
        headings = f"## {path}\n", f"## `{owner.rpartition('.')[2]}.{name}`\n"
        if not any(each in page for each in headings) and unnamed([name], section(page, owner)):
            absent.append(path)
    return absent


def test_every_public_name_is_there():
    assert absent_names(API) == []


def test_planted_gaps_are_caught():
    options = OPTIONS.replace("`--top", "`--top_").replace("`-m`", "").replace("`--no-normalise`", "")
    assert absent_options("cmi", options) == ["--no-normalise", "--top", "-m"]
    page = API.replace("`nbytes`", "").replace("### clnet.run\n", "").replace("`Result.save`\n", "")
    assert absent_names(page) == [
        "clnet.Buffer.nbytes",
        "clnet.Expression.nbytes",
        "clnet.Result.save",
        "clnet.run",
    ]


@pytest.mark.parametrize("page", [OPTIONS, API], ids=["options", "api"])
def test_no_heading_repeats(page):
    """GitHub and MkDocs number the anchors of repeated headings in different ways."""
    headings = Counter(re.sub(r"\W", "", each.lower()) for each in re.findall(r"(?m)^#+ (.*)", prose(page)))
    assert [heading for heading, count in headings.items() if count > 1] == []


def test_a_docstring_becomes_markdown():
    docstring = "Do ``it``::\n\n    if it:\n        do(it)\n\nParameters\n----------\na, b\n    Of\n    two."
    wanted = "Do `it`:\n\n```python\nif it:\n    do(it)\n```\n\n**Parameters**\n\n- `a`, `b`: Of\n  two."
    assert api.markdown(docstring) == wanted
