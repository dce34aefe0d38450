"""The page of a connectivity search. The figures and the tables are of one query."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from clnet import Report, Result, Table
from clnet_connect import figures
from clnet_connect.evidence import AVERAGED_PROFILES, CURVED_QUERIES
from clnet_connect.figures import Ends
from clnet_connect.methods import describe_methods
from clnet_connect.reference_null import LEAST_SETS

_BARS, _TOLD, _LISTED = 12, 3, 250
_SCORES = {"zhang": "Connection score", "wtcs": "WTCS", "ks": "KS score", "xsum": "XSum"}
_UNLISTED, _UNLISTED_FOR_ZHANG = {"query", "m"}, {"log10_pvalue", "sigma", "method"}
_MEANINGS = {
    "n": "The profiles in the set.",
    "score": "Above 0 the treatment moves the genes as the signature does, and below 0 against it.",
    "z": "How far the set stands from random genes and from the reference's other sets, whichever is less.",
    "pvalue": "The chance of such a z, either way, for a treatment that is unrelated to the signature.",
    "qvalue": "The false discovery rate, over this query's sets.",
    "significant": "Whether the false discovery rate is at most 0.05.",
    "stability": "The share of signatures with one gene left out that stay significant.",
    "ncs": "The score over the mean size of those of its sign in its group.",
    "tau": "The share of background signatures, in percent and with a sign, that match less strongly.",
}
_SSCMAP_MEANINGS = {
    "z": "The score over its standard deviation for random signatures.",
    "pvalue": "The chance of so strong a score, either way, for a signature of independent random genes.",
    "significant": "Whether p is at most 1 over the number of sets.",
}
_UNTESTED_MEANINGS = {"z": "How far the set stands from random genes. Without a background it is no test."}


@dataclass(frozen=True)
class _Query:
    """One query's ``sets``, their two ``ends``, and the ``hits``: the significant sets, or all if untested.

    They are in the order of the column ``order_by``. ``null`` is "reference", "sscmap", or "" for no test.
    """

    name: str
    sets: Table
    ends: Ends
    hits: Ends
    order_by: str
    null: str


def report(result: Result, page: Report) -> None:
    options, findings = result.record["options"], result.record["findings"]
    describe_methods(result.record, page)
    best = result.columns("figure_data/best")
    queries = list(dict.fromkeys(best["query"].tolist()))
    query = _read_query(result, best, queries, page.choose("query", queries, queries[0]))
    page.lead(_finding(query, findings))
    _add_overview(query, _SCORES[options["score"]], findings, page)
    _add_best(result, query, queries.index(query.name), page)
    if len(queries) > 1:
        page.viewer(
            "Browse the queries",
            "Pick a query to see the sets at its two ends."
            + " Only those marked significant stand clear of the background." * (query.null == "reference")
            + " For its figures and tables, run: clnet report DIR --focus NAME",
            {title: column for title, column in best.items() if title not in {"set", *_untested(query)}},
            pick="query",
            label="name",
            size=query.order_by,
            sign=query.order_by,
            sides=("against it", "like it"),
        )
    _add_tables(query, _UNLISTED | _UNLISTED_FOR_ZHANG if options["score"] == "zhang" else _UNLISTED, page)


def _read_query(result: Result, best: Table, queries: list[str], name: str) -> _Query:
    options, findings = result.record["options"], result.record["findings"]
    order_by = "z" if "background_sets" in findings else "score"
    tested = findings.get("background_sets", 0) >= LEAST_SETS
    null = "reference" if tested else "sscmap" if "threshold" in findings else ""
    written = min(findings["sets"], 2 * (options["top"] or findings["sets"]))
    first = result.columns("connections", rows=written * (queries.index(name) + 1))
    sets = _rows(first, first["query"] == name)
    names = dict(zip(best["set"].tolist(), best["name"].tolist(), strict=True))
    named = {**sets, "name": np.array([names.get(each, each) for each in sets["set"].tolist()], object)}
    hits = _ends(_rows(named, sets["significant"] if null else slice(None)), order_by)
    return _Query(name, sets, _ends(_rows(best, best["query"] == name), order_by), hits, order_by, null)


def _finding(query: _Query, findings: Mapping[str, Any]) -> str:
    mimics, reversers = (", ".join(end["name"][:_TOLD].tolist()) for end in query.hits)
    which = query.name + f" (one of {findings['queries']:,} queries)" * (findings["queries"] > 1)
    if query.null == "reference":
        if not (mimics or reversers):
            return f"No mimic and no reverser of {which} stands clear of the background."
        return " ".join(
            f"The best significant {role}s{of}: {names}."
            if names
            else f"No {role}{of} stands clear of the background."
            for role, of, names in (("mimic", f" of {which}", mimics), ("reverser", "", reversers))
        )
    cut = query.null and len(query.sets["score"]) < findings["sets"]
    absent, best = "none" + " among those written" * bool(cut), "The best" + " significant" * bool(query.null)
    found = f"{best} mimics of {which}: {mimics or absent}. {best} reversers: {reversers or absent}."
    return "The reference is too small to test any set. " * ("background_sets" in findings) + found


def _add_overview(query: _Query, score: str, findings: Mapping[str, Any], page: Report) -> None:
    count = len(query.sets["score"])
    each = "Each point is a set of profiles."
    each += f" Only the {count:,} that --top keeps are drawn." * (count < findings["sets"])
    if query.null == "reference":
        name, title = "significance", "Strength and significance"
        caption = (
            "z says how far it stands clear both of random genes and of the reference's other sets. The "
            f"coloured ones are significant, at a false discovery rate of {findings['fdr']:g}. The grey "
            "ones are the background, whatever their scores."
        )
        draw = partial(figures.draw_calls, query.sets, query.hits, score)
    elif query.null:
        name, title = "significance", "Strength and significance"
        caption = (
            "Above the line, sscMap's null expects one false connection in all. It takes genes to be "
            "independent, so for co-regulated genes p is too small: trust the order more than the line."
        )
        draw = partial(figures.draw_significance, query.sets, query.hits, findings["threshold"])
    else:
        name, title = "scores", "The scores in order"
        caption = "These scores have no p-values."
        draw = partial(figures.draw_scores, query.sets, query.ends, score, findings["sets"])
    page.figure(name, title, f"{each} {caption}", draw, height=3.3)


def _add_best(result: Result, query: _Query, place: int, page: Report) -> None:
    """Draw the bars of the two ends, and the curves. ``place`` is the query's among all."""
    if not (most := max(len(end["score"]) for end in query.ends)):
        return
    walks = result.columns("figure_data/walks") if "figure_data/walks" in result else {}
    own = walks.get("query", np.empty(0, object)) == query.name
    curves = (
        f" Only the first {CURVED_QUERIES} queries have enrichment curves: for these, run this one alone."
    )
    strict = query.null == "reference"
    pale = " Grey bars are background, and no candidates." if strict else " Grey bars are not significant."
    measure = "z" if query.order_by == "z" else _SCORES[result.record["options"]["score"]]
    page.figure(
        "best",
        "The best mimics and reversers",
        "A mimic changes the genes as the signature does. A reverser changes them the other way, and so is a "
        "candidate for undoing the state that the signature describes."
        + pale * bool(query.null)
        + curves * (place >= CURVED_QUERIES),
        partial(figures.draw_ends, query.ends, query.order_by, measure, _BARS, bool(query.null)),
        height=0.9 + 0.16 * min(most, _BARS),
    )
    curved = query.hits if strict else query.ends
    if own.any() and (rows := sum(len(end["score"]) > 0 for end in curved)):
        mean = f" A set's profile is the mean of its first {AVERAGED_PROFILES}, or of all if it has fewer."
        page.figure(
            "enrichment",
            "Enrichment curves",
            "Going down a treatment's ranked genes, a curve rises at each gene of its list (the ticks) and "
            "falls elsewhere. In a mimic the up genes peak early, and the down genes dip late; in a reverser "
            f"it is the other way round.{mean * bool((query.sets['n'] > 1).any())}",
            partial(figures.draw_walks, _rows(walks, own), curved, result.record["findings"]["genes"]),
            height=0.7 + 1.7 * rows,
        )


def _add_tables(query: _Query, unlisted: set[str], page: Report) -> None:
    """List each direction. Under the reference null those are its hits, and the rest are listed apart."""
    sets, strict = query.sets, query.null == "reference"
    listed = {title: column for title, column in sets.items() if title not in unlisted | _untested(query)}
    known = _MEANINGS | {"reference": {}, "sscmap": _SSCMAP_MEANINGS, "": _UNTESTED_MEANINGS}[query.null]
    meanings = {
        title: text for title, text in known.items() if title in listed and sets[title].dtype != object
    }
    add_table = partial(page.table, meanings=meanings, rows=_LISTED)
    sizes = sets[query.order_by] * (sets["significant"] if strict else 1)
    for role, how, sign in (("mimic", "as the signature does", 1), ("reverser", "against the signature", -1)):
        rows = np.flatnonzero(sign * sizes > 0)[::sign]
        caption = f"The {'significant ' * strict}sets in connections.tsv that move the genes {how}."
        if strict and not len(rows):
            caption = f"A {role} is listed only if it stands clear of the background."
        add_table(f"{role.capitalize()}s of {query.name}", caption, _rows(listed, rows))
    if strict and len(rest := np.flatnonzero(~sets["significant"])):
        add_table(
            "The background",
            "The sets that are not significant, from the nearest. They are no evidence of a connection.",
            _rows(listed, rest[np.argsort(-np.abs(sets["z"][rest]), kind="stable")]),
        )


def _untested(query: _Query) -> set[str]:
    """Name the columns that say nothing, because the reference is too small."""
    is_small = query.order_by == "z" and not query.null
    return {"pvalue", "qvalue", "significant", "stability"} if is_small else set()


def _rows(table: Table, rows: Any) -> Table:
    return {title: column[rows] for title, column in table.items()}


def _ends(sets: Table, order_by: str) -> Ends:
    return _rows(sets, sets[order_by] > 0), _rows(sets, np.flatnonzero(sets[order_by] < 0)[::-1])
