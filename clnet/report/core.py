"""``Report``: the calls with which an algorithm fills its page."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from html import escape
from typing import TYPE_CHECKING, Any, Literal

from clnet.data.listing import list_table
from clnet.data.symbols import Symbols, labelled
from clnet.data.tables import Grid, Table, check_tables, factorised
from clnet.report import floors as bounds
from clnet.report.forks import Start
from clnet.report.html import VIEWER_BYTES, page_html, written_out
from clnet.report.page import FocusError, Page, Section, Sentence, Switch, View
from clnet.report.viewer import Viewer
from clnet.util.locks import importing
from clnet.util.wording import examples

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FIGURE_NAME = re.compile(r"[a-z0-9][a-z0-9_-]*")
_MOST_COLUMNS = 40


class Report:
    """One page. All text that it is given is plain, in figures too: there is no HTML, and no ``$…$``.

    Whatever the order of the calls, the page has the figures first, then the viewers, then the tables. A part
    that fails is named on the page and in a warning, and the others stand.
    """

    def __init__(self, page: Page, start: Start) -> None:
        self._page, self._start = page, start
        self._figure_names: set[str] = set()

    @property
    def symbols(self) -> Symbols:
        """What ``gene_symbols`` found in the run, with which to label the genes in figures and sentences."""
        return self._page.symbols

    def lead(self, sentence: str) -> None:
        """Set the finding that opens the page.

        Parameters
        ----------
        sentence
            The finding. Without one, the first line of the run's summary opens the page.
        """
        self._page.leads[self._page.view] = sentence

    def methods(self, text: str, *papers: str) -> None:
        """Add to the methods paragraph, which clnet ends with its version, the seed and the options.

        Parameters
        ----------
        text, papers
            Whole sentences, and the papers to cite for them. A paper that ends in ``doi:10...`` gets a link.
        """
        self._page.methods.append(Sentence(text, self._page.view))
        self._page.papers += [paper for paper in papers if paper not in self._page.papers]

    def choose(self, what: str, choices: list[str], default: str, *, genes: bool = False) -> str:
        """Return the choice that the reader asked for with ``--focus``, and count that option as used.

        Parameters
        ----------
        what
            What is chosen, such as "rank", for the error if the reader's is not among them.
        choices, default
            The names to choose among, and the one to return without ``--focus``.
        genes
            Whether the choices are genes. The reader may then give a symbol for an id.
        """
        self._page.is_focus_used = True
        focus = self._page.focus
        if focus is None:
            return default
        if focus in choices:
            return focus
        labels = list(self.symbols.labels(choices)) if genes else choices
        for names in (choices, labels):
            if (
                len(alike := [at for at, each in enumerate(names) if each.casefold() == focus.casefold()])
                == 1
            ):
                return choices[alike[0]]
        # Of the ids that share the symbol that was asked for, any may be meant.
        shared = [label for label in labels if genes and label.casefold().startswith(f"{focus.casefold()} (")]
        remedy = f"Choose among {examples(shared or labels, 12)}." if choices else "Leave it out."
        raise FocusError(f"This result has no {what} {focus!r} to focus on. {remedy}")

    def switch(
        self,
        what: str,
        choices: list[str],
        shown: str,
        fill: Callable[[str, "Report"], object],
        *,
        most: int = 12,
    ) -> None:
        """Let the reader change between views of the result, such as the ranks of a survey.

        A page has one switch. What is added outside ``fill`` is in every view. Only the figures of the view
        that is shown are saved as files. Views for which the page has no room are left out, and it says so.

        Parameters
        ----------
        what, choices
            The switch's label, such as "Rank", and the name of each view.
        shown
            The view with which the page opens. Take it from ``choose``, so that ``--focus`` can name it.
        fill
            Adds one view's finding, figures, tables and methods, given its name and a ``Report``. It may be
            called in another process, so it should do nothing else.
        most
            How many views to make at most: those nearest to ``shown`` among the ``choices``.
        """
        page = self._page
        if page.switch or page.view is not None:
            raise ValueError("a page can have only one switch")
        if len(choices) == 1:
            fill(shown, self)
            return
        middle = choices.index(shown)
        nearest = sorted(range(len(choices)), key=lambda at: abs(at - middle))[1:most]
        others = {choices[at]: self._start(partial(self._view, choices[at], fill)) for at in nearest}
        page.switch = Switch(what, choices, shown, others, len(page.sections), len(page.methods))
        page.view = shown
        try:
            fill(shown, self)
        finally:
            page.view = None

    def _view(self, choice: str, fill: Callable[[str, "Report"], object]) -> View:
        page = Page(self._page.record, symbols=self.symbols, with_pdfs=False, view=choice)
        with page.guard("The rest of the page"):
            fill(choice, Report(page, self._start))
        page.wait_for_figures()
        sections = [written_out(section)._replace(content=None) for section in page.sections]
        return View(page.leads.get(choice, ""), sections, page.methods, page.papers, page.problems)

    def figure(
        self,
        name: str,
        title: str,
        caption: str,
        draw: "Callable[[Figure], object]",
        *,
        height: float = 2.8,
        width: float = 7.0,
    ) -> None:
        """Add a figure, which is also saved as ``figures/NAME.svg`` and ``figures/NAME.pdf``.

        Parameters
        ----------
        name, title, caption
            The name of its files, its heading, and the text under that.
        draw
            Fills an empty matplotlib figure. It may be called twice, and in another process, so it should do
            nothing else.
        height, width
            The figure's size in inches.
        """
        with self._page.guard(title):
            with importing():
                from clnet.report.figures import draw_figure

            if not _FIGURE_NAME.fullmatch(name) or name in self._figure_names:
                raise ValueError(f"the name {name!r} must be new, and of small letters, digits, _ and -")
            self._figure_names.add(name)
            wait = self._start(partial(draw_figure, name, draw, width, height, self._page.with_pdfs))
            self._page.sections.append(Section("figure", title, caption, wait, self._page.view))

    def table(
        self,
        title: str,
        caption: str,
        table: Table | Grid,
        *,
        meanings: Mapping[str, str] | None = None,
        rows: int = 500,
        genes: Sequence[str] = (),
        floors: Mapping[str, float] | None = None,
    ) -> None:
        """Add a table that the reader can search, sort, copy and download.

        Parameters
        ----------
        title, caption
            Its heading, and the text under that.
        table, rows
            The table, and how many of its first rows the page holds.
        meanings
            What its columns mean, by their names.
        genes
            Its columns of genes. These show symbols if any are known, and the ids then go to its end.
        floors
            For a column of p-values, the least that its test can give, as with a fixed number of draws. Such
            cells are marked as upper bounds. In a column whose name ends in ``pvalue`` or ``qvalue``, so are
            values near the smallest float.
        """
        with self._page.guard(title):
            shown = _checked(table)
            if self.symbols and not isinstance(shown, Grid):
                shown = labelled(shown, genes, self.symbols) | {f"{name}_id": shown[name] for name in genes}
            listing, has_bounds = bounds.marked(list_table(shown, rows, _MOST_COLUMNS), floors)
            explained = _meanings_of(listing.names, meanings)
            if has_bounds:
                explained[bounds.AT_MOST] = bounds.MEANING
            self._add("table", title, caption, {"listing": listing, "meanings": explained})

    def viewer(
        self,
        title: str,
        caption: str,
        table: Table,
        *,
        pick: str,
        label: str,
        size: str,
        sign: str | None = None,
        sides: tuple[str, str] = ("negative", "positive"),
        absent: str = "is not listed here",
        genes: Sequence[str] = (),
        meanings: Mapping[str, str] | None = None,
        highest_first: bool = False,
        groups: str | None = None,
    ) -> None:
        """Add a viewer, in which the reader picks a value and sees its rows as bars, the longest first.

        The reader can also turn it round, and pick from ``label`` or from another column of genes.

        Parameters
        ----------
        title, caption
            Its heading, and the text under that.
        table, pick
            The rows, and the column to pick from. Of a very large table, the page holds the longest bars,
            and a few of every choice.
        label, size, sign
            The columns that give a bar its name, its length and its side. Other columns stand beside it.
        sides
            What to call the negative side and the positive one.
        absent
            The words that follow a name which the reader searches for in vain.
        genes
            The columns of genes. These show symbols if any are known, and a search finds the ids too.
        meanings
            What the columns mean, by their names.
        highest_first
            Order the rows from the highest ``size`` to the lowest, and not by the bars' lengths.
        groups
            A column of text. The mean ``size`` of each of its values is given above a choice's rows.
        """
        with self._page.guard(title):
            checked = _checked(table)
            needed = {pick, label, size, sign or size, groups or size}
            if isinstance(checked, Grid) or not needed <= set(checked):
                raise ValueError("pick, label, size, sign and groups must be columns of a table")
            settings: dict[str, Any] = {
                "sign": sign,
                "sides": sides,
                "absent": absent,
                "meanings": _meanings_of(checked, meanings),
                "highestFirst": highest_first,
                "groups": groups,
                "floors": bounds.floors_of(checked),
            }
            if self.symbols and genes:
                ids = dict.fromkeys(gene for name in genes for gene in factorised(checked[name]).values)
                aliases = [[gene, self.symbols.label(gene)] for gene in ids if gene in self.symbols.known]
                settings["aliases"] = aliases
                if len(aliases) < len(ids):
                    caption += " A gene whose symbol is not known is listed, and found, by its id alone."
            picks = list(dict.fromkeys([pick, label, *genes]))
            viewer = Viewer(labelled(checked, genes, self.symbols), picks, size, settings)
            self._add("viewer", title, caption, viewer.within(VIEWER_BYTES))

    def _add(self, kind: Literal["table", "viewer"], title: str, caption: str, content: Any) -> None:
        """Add a section and write it out now, while the figures are being drawn."""
        self._page.sections.append(written_out(Section(kind, title, caption, content, self._page.view)))

    @cached_property
    def html(self) -> str:
        """The whole page. It needs no other file and no network."""
        return page_html(self._page)

    def __repr__(self) -> str:
        shown = None, self._page.switch and self._page.switch.shown
        titles = ", ".join(each.title for each in self._page.sections if each.view in shown)
        return f"<Report of {self._page.record['algorithm']}: {titles}>"

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 80vh; min-height: 500px; border: 1px solid #ccc"
        rights = 'sandbox="allow-scripts allow-downloads" allow="clipboard-write *"'
        return f'<iframe {rights} style="{style}" srcdoc="{escape(self.html)}"></iframe>'


def _meanings_of(columns: Iterable[str], meanings: Mapping[str, str] | None) -> dict[str, str]:
    return {name: meanings[name] for name in columns if meanings and meanings.get(name)}


def _checked(table: Table | Grid) -> Table | Grid:
    return check_tables({"table": table}, "that fills the report")["table"]
