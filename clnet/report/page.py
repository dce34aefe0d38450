"""What a page holds while it is filled. ``html.py`` turns it into a document."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from clnet.data.symbols import Symbols
from clnet.util.errors import ClnetError, InputError


class FocusError(InputError):
    """The result has nothing of the name that ``--focus`` asked for."""


class Section(NamedTuple):
    """One part of a page. ``templates/section.html`` has a branch for the ``content`` of each kind."""

    kind: Literal["failure", "figure", "viewer", "table"]
    title: str
    caption: str
    content: Any = None
    view: str | None = None  # the choice of the switch under which it is shown, or None for all
    html: str = ""  # in place of the content, once that has been written out


class Sentence(NamedTuple):
    """Some of the methods paragraph."""

    text: str
    view: str | None  # as for a section


class View(NamedTuple):
    """What a page has for one choice of its switch, other than the one with which it opens."""

    lead: str
    sections: list[Section]
    methods: list[Sentence]
    papers: list[str]
    problems: list[str]


class Switch(NamedTuple):
    """The control with which the reader changes between views, such as the ranks of a survey."""

    what: str
    choices: list[str]  # all that the result has, held or not
    shown: str
    others: dict[str, Callable[[], View]]  # each waits for its view; the nearest to ``shown`` is first
    sections_before: int
    methods_before: int


@dataclass
class Page:
    """The state of a page while it is filled. ``Report`` is a plugin's view of it."""

    record: dict[str, Any]  # run.json
    focus: str | None = None
    warnings: list[str] = field(default_factory=list)  # shown at its top
    symbols: Symbols = field(default_factory=Symbols)
    with_pdfs: bool = True
    is_focus_used: bool = False
    switch: Switch | None = None
    view: str | None = None  # the one that is being filled
    leads: dict[str | None, str] = field(default_factory=dict)  # by view
    methods: list[Sentence] = field(default_factory=list)
    papers: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # to tell whoever asked for the page

    @contextmanager
    def guard(self, title: str, view: str | None = None) -> Iterator[None]:
        """Turn an error in the block into a failed section of this title, so that the others stand."""
        try:
            yield
        except FocusError:
            raise
        except (Exception, SystemExit) as error:
            reason = explain(error)
            self.problems.append(f"{title} could not be made. {reason}")
            self.sections.append(Section("failure", title, reason, view=view or self.view))

    def wait_for_figures(self) -> None:
        """Give each figure's section its picture, or put a failure in its place."""
        started, self.sections = self.sections, []
        for section in started:
            with self.guard(section.title, section.view):
                if section.kind == "figure":
                    picture = section.content()  # until now, the function that waits for it
                    section = section._replace(content=picture)
                    if picture.why_no_pdf:
                        self.problems.append(f"{section.title}: {picture.why_no_pdf}")
                self.sections.append(section)

    def wait_for_views(self) -> None:
        """Put the parts of the switch's other views beside those of the one that is shown."""
        if not (switch := self.switch):
            return
        for name, wait in switch.others.items():
            with self.guard(f"The part for {name}", name):
                view = wait()
                self.leads[name] = view.lead
                self.sections[switch.sections_before : switch.sections_before] = view.sections
                self.methods[switch.methods_before : switch.methods_before] = view.methods
                self.papers += [paper for paper in view.papers if paper not in self.papers]
                self.problems += [f"For {name}: {problem}" for problem in view.problems]


def explain(error: BaseException) -> str:
    """Return an error as a sentence for the reader, and log its traceback, which ``--debug`` shows."""
    logging.getLogger("clnet.report").debug("A part of the report failed.", exc_info=error)
    return str(error) if isinstance(error, ClnetError) else f"{type(error).__name__}: {error}."
