"""The page of a connectivity search. The figures and the tables are of one query."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from clnet import Report, Result, Table
from clnet_connect import figures
from clnet_connect.evidence import AVERAGED_PROFILES, CURVED_QUERIES
from clnet_connect.figures import Ends
from clnet_connect.wording import counted

_BARS, _TOLD, _LISTED = 12, 3, 250
_SCORES = {"zhang": "Connection score", "wtcs": "WTCS", "ks": "KS score", "xsum": "XSum"}
_UNLISTED = "query", "m", "log10_pvalue", "sigma", "method"  # the last three are zhang's
_MEANINGS = {
    "n": "The profiles in the set.",
    "score": "Above 0 the treatment moves the genes as the signature does, and below 0 against it.",
    "z": "The score over its standard deviation for random signatures.",
    "pvalue": "The chance of so strong a score, either way, for a signature of independent random genes.",
    "qvalue": "The false discovery rate, over this query's sets.",
    "significant": "Whether p is at most 1 over the number of sets.",
    "stability": "The share of signatures with one gene left out that stay significant.",
    "ncs": "The score over the mean size of those of its sign in its group.",
    "tau": "The share of background signatures, in percent and with a sign, that match less strongly.",
}
_LAMB = (
    "Lamb J et al. (2006). The Connectivity Map: using gene-expression signatures to connect small "
    "molecules, genes, and disease. Science 313, 1929. doi:10.1126/science.1132939"
)
_METHODS = {
    "zhang": (
        "the signed-rank connection score (Zhang and Gant 2008)",
        "Zhang SD and Gant TW (2008). A simple and robust method for connecting small-molecule drugs using "
        "gene-expression signatures. BMC Bioinformatics 9, 258. doi:10.1186/1471-2105-9-258",
    ),
    "wtcs": (
        "the weighted connectivity score (Subramanian et al. 2017)",
        "Subramanian A et al. (2017). A next generation Connectivity Map: L1000 platform and the first "
        "1,000,000 profiles. Cell 171, 1437. doi:10.1016/j.cell.2017.10.049",
    ),
    "ks": ("the Kolmogorov-Smirnov score", _LAMB),
    "xsum": (
        "the extreme sum score (Cheng et al. 2014)",
        "Cheng J et al. (2014). Systematic evaluation of connectivity map for disease indications. Genome "
        "Medicine 6, 95. doi:10.1186/s13073-014-0095-1",
    ),
}


def report(result: Result, page: Report) -> None:
    options, findings = result.record["options"], result.record["findings"]
    _methods(result.record, page)
    best = result.columns("figure_data/best")
    queries = list(dict.fromkeys(best["query"].tolist()))
    query = page.choose("query", queries, queries[0])
    ends = _ends(_rows(best, best["query"] == query))
    written = min(findings["sets"], 2 * (options["top"] or findings["sets"]))
    first = result.columns("connections", rows=written * (queries.index(query) + 1))
    sets = _rows(first, first["query"] == query)
    names = dict(zip(best["set"].tolist(), best["name"].tolist(), strict=True))
    named = np.array([names.get(each, each) for each in sets["set"].tolist()], object)
    tested = options["score"] == "zhang"
    hits = _ends(_rows({**sets, "name": named}, sets["significant"] if tested else slice(None)))
    absent = "none among those written" if tested and written < findings["sets"] else "none"
    page.lead(_finding(query, hits, len(queries), tested, absent))
    _add_figures(result, query, sets, ends, hits, page)
    if len(queries) > 1:
        page.viewer(
            "Browse the queries",
            "Pick a query to see its best mimics and reversers. For its figures and tables, run: "
            "clnet report DIR --focus NAME",
            {title: column for title, column in best.items() if title != "set"},
            pick="query",
            label="name",
            size="score",
            sign="score",
            sides=("against it", "like it"),
        )
    listed = {
        title: column for title, column in sets.items() if title not in _UNLISTED[: None if tested else 2]
    }
    meanings = {
        title: text for title, text in _MEANINGS.items() if title in sets and sets[title].dtype != object
    }
    for title, how, sign in (("Mimics", "as", 1), ("Reversers", "against", -1)):
        page.table(
            f"{title} of {query}",
            f"The sets in connections.tsv that move the genes {how} the signature{' does' * (sign > 0)}.",
            _rows(listed, np.flatnonzero(sign * sets["score"] > 0)[::sign]),
            meanings=meanings,
            rows=_LISTED,
        )


def _add_figures(result: Result, query: str, sets: Table, ends: Ends, hits: Ends, page: Report) -> None:
    """``ends`` are the best by score, and ``hits`` those of all the sets that are significant."""
    options, findings = result.record["options"], result.record["findings"]
    score, count = _SCORES[options["score"]], len(sets["score"])
    each = "Each point is a set of profiles."
    each += f" Only the {count:,} that --top keeps are drawn." * (count < findings["sets"])
    if options["score"] == "zhang":
        page.figure(
            "significance",
            "Strength and significance",
            f"{each} Above the line, one false connection is expected in all. The null takes genes to be "
            "independent, so for co-regulated genes p is too small: trust the order more than the line.",
            partial(figures.draw_significance, sets, hits, findings["threshold"]),
            height=3.3,
        )
    else:
        page.figure(
            "scores",
            "The scores in order",
            f"{each} This score has no p-value: look for the sets that stand clear of the rest.",
            partial(figures.draw_scores, sets, ends, score, findings["sets"]),
            height=3.3,
        )
    if not (most := max(len(end["score"]) for end in ends)):
        return
    walks = result.columns("figure_data/walks") if "figure_data/walks" in result else {}
    own = walks.get("query", np.empty(0, object)) == query
    curves = (
        f" Only the first {CURVED_QUERIES} queries have enrichment curves: for these, run this one alone."
    )
    page.figure(
        "best",
        "The best mimics and reversers",
        "A mimic changes the genes as the signature does. A reverser changes them the other way, and so is a "
        "candidate for undoing the state that the signature describes."
        + " Pale bars are not significant." * (options["score"] == "zhang")
        + curves * (not own.any()),
        partial(figures.draw_ends, ends, score, _BARS),
        height=0.9 + 0.16 * min(most, _BARS),
    )
    if own.any():
        mean = f" A set's profile is the mean of its first {AVERAGED_PROFILES}, or of all if it has fewer."
        page.figure(
            "enrichment",
            "Enrichment curves",
            "Going down a treatment's ranked genes, a curve rises at each gene of its list (the ticks) and "
            "falls elsewhere. In a mimic the up genes peak early, and the down genes dip late; in a reverser "
            f"it is the other way round.{mean * bool((sets['n'] > 1).any())}",
            partial(figures.draw_walks, _rows(walks, own), ends, findings["genes"]),
            height=0.7 + 1.7 * sum(len(end["score"]) > 0 for end in ends),
        )


def _rows(table: Table, rows: Any) -> Table:
    return {title: column[rows] for title, column in table.items()}


def _ends(best: Table) -> Ends:
    return _rows(best, best["score"] > 0), _rows(best, np.flatnonzero(best["score"] < 0)[::-1])


def _finding(query: str, hits: Ends, queries: int, tested: bool, absent: str) -> str:
    mimics, reversers = (", ".join(end["name"][:_TOLD].tolist()) or absent for end in hits)
    which = f"{query} (one of {queries:,} queries)" if queries > 1 else query
    best = "The best significant" if tested else "The best"
    return f"{best} mimics of {which}: {mimics}. {best} reversers: {reversers}."


def _methods(record: Mapping[str, Any], page: Report) -> None:
    options, findings = record["options"], record["findings"]
    how, paper = _METHODS[options["score"]]
    page.methods(
        f"Connectivity mapping (Lamb et al. 2006) compared {counted(findings['queries'], 'signature')} with "
        f"{counted(findings['profiles'], 'reference profile')} of {findings['genes']:,} genes, in "
        f"{counted(findings['sets'], 'set')}, by "
        f"{how if options['weighted'] else how.replace('weighted', 'unweighted')}.",
        _LAMB,
        paper,
    )
    if options["progression"]:
        page.methods(
            "Each signature was cut to the fewest of its top genes that reached a false discovery rate of "
            f"{options['progression']:g}, if any did; progression.tsv gives the numbers."
        )
    if options["score"] == "zhang":
        null = {
            "auto": "by a saddlepoint approximation, or exactly for short signatures and tied ranks",
            "exact": "exactly",
            "saddlepoint": "by a saddlepoint approximation",
            "monte-carlo": f"from {options['draws']:,} draws",
        }
        page.methods(
            f"Two-sided p-values against random signatures were found {null[options['null']]}, and a set was "
            f"called significant at p ≤ 1/{findings['sets']:,}."
        )
