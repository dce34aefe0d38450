"""The page of a connectivity search. Of several queries, the reader switches between the first few."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal

import numpy as np

from clnet import Report, Result, Table, ops
from clnet_connect import figures
from clnet_connect.classes.report import add_class_methods, add_classes
from clnet_connect.figure_data import AVERAGED_PROFILES, CURVED_QUERIES
from clnet_connect.figures import Ends
from clnet_connect.inputs.sets import TREATMENT
from clnet_connect.reference_null.pvalues import LEAST_SETS

_BARS, _NAMED, _LISTED = 12, 3, 250  # the sets at each end: in the bars, in the finding, in a table
_SCORES = {"zhang": "Connection score", "wtcs": "WTCS", "ks": "KS score", "xsum": "XSum"}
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
_SSCMAP_METHOD = "by a saddlepoint approximation, or exactly for short signatures and tied ranks"
_EFRON = (
    "Efron B (2004). Large-scale simultaneous hypothesis testing: the choice of a null hypothesis. Journal "
    "of the American Statistical Association 99, 96. doi:10.1198/016214504000000089"
)


@dataclass(frozen=True)
class _Query:
    """One query's part of a result."""

    name: str
    null: Literal["reference", "sscmap"] | None  # None for a small reference, or an old result without p
    order_by: str  # the column that the sets follow
    sets: Table  # its rows of connections.tsv
    best: Ends  # its rows of figure_data/best
    hits: Ends  # its significant sets, or all if there was no test
    floor: float | None  # the least p-value that the draws can give, if any set has it

    @property
    def empty_columns(self) -> set[str]:
        """Those that say nothing, because the reference is too small for its null."""
        is_small = self.order_by == "z" and not self.null
        return {"pvalue", "qvalue", "significant", "stability"} if is_small else set()


def report(result: Result, page: Report) -> None:
    """Fill the page. It opens with the query that is in focus, or else the first."""
    options, findings = result.record["options"], result.record["findings"]
    best = result.columns("figure_data/best")
    names = list(dict.fromkeys(best["query"].tolist()))
    shown = page.choose("query", names, names[0])
    per_query = min(findings["sets"], 2 * (options["top"] or findings["sets"]))
    connections = result.columns("connections", rows=per_query * (names.index(shown) + CURVED_QUERIES))
    query_of = cache(partial(_query_of, result.record, connections, best))
    query = query_of(shown)
    _add_methods(query.null, options, findings, page)
    if "classes" in result:
        add_class_methods(result, page)

    def add_query(name: str, page: Report) -> None:
        _add_query(result, query_of(name), names.index(name), page)

    page.switch("Query", names, shown, add_query, most=CURVED_QUERIES)
    if len(names) > 1:
        _add_browser(query, best, options["null"] == "monte-carlo", page)


def _add_query(result: Result, query: _Query, number: int, page: Report) -> None:
    score, findings = result.record["options"]["score"], result.record["findings"]
    page.lead(_finding(query, findings))
    _add_overview(query, _SCORES[score], findings, page)
    _add_bars(query, _SCORES[score], number, page)
    if "classes" in result:
        add_classes(result, query.name, number, page)
    if "figure_data/walks" in result:
        _add_curves(query, result.columns("figure_data/walks"), findings["genes"], page)
    _add_tables(query, score, page)


def _query_of(record: Mapping[str, Any], connections: Table, best: Table, name: str) -> _Query:
    options, findings = record["options"], record["findings"]
    order_by = "z" if "background_sets" in findings else "score"
    null: Literal["reference", "sscmap"] | None = "sscmap" if "threshold" in findings else None
    if findings.get("background_sets", 0) >= LEAST_SETS:
        null = "reference"
    sets = _rows(connections, connections["query"] == name)
    labels = dict(zip(best["set"].tolist(), best["name"].tolist(), strict=True))
    drugs = next((sets[column] for column in TREATMENT if column in sets), sets["set"]).tolist()
    pairs = zip(sets["set"].tolist(), drugs, strict=True)
    labelled = {**sets, "name": np.array([labels.get(key) or drug or key for key, drug in pairs], object)}
    hits = _ends(_rows(labelled, sets["significant"] if null else slice(None)), order_by)
    floor = 1 / (options["draws"] + 1) if options["null"] == "monte-carlo" else None
    if floor and not np.isclose(sets["pvalue"], floor, atol=0).any():
        floor = None
    return _Query(
        name, null, order_by, sets, _ends(_rows(best, best["query"] == name), order_by), hits, floor
    )


def _finding(query: _Query, findings: Mapping[str, Any]) -> str:
    mimics, reversers = (
        ops.leaders(end["name"].__getitem__, end[query.order_by], _NAMED) for end in query.hits
    )
    which = query.name
    if findings["queries"] > 1:
        which += f" (one of {findings['queries']:,} queries)"
    if query.null == "reference":
        if not (mimics or reversers):
            return f"No mimic and no reverser of {which} stands clear of the background."
        like = f"The best significant mimics of {which}: {mimics}."
        against = f"The best significant reversers: {reversers}."
        if not mimics:
            like = f"No mimic of {which} stands clear of the background."
        if not reversers:
            against = "No reverser stands clear of the background."
        return f"{like} {against}"
    best = "The best significant" if query.null else "The best"
    is_cut = len(query.sets["score"]) < findings["sets"]
    none = "none among those written" if query.null and is_cut else "none"
    found = f"{best} mimics of {which}: {mimics or none}. {best} reversers: {reversers or none}."
    return f"The reference is too small to test any set. {found}" if "background_sets" in findings else found


def _add_overview(query: _Query, score: str, findings: Mapping[str, Any], page: Report) -> None:
    caption = "Each point is a set of profiles."
    if (count := len(query.sets["score"])) < findings["sets"]:
        caption += f" Only the {count:,} that --top keeps are drawn."
    name, heading = "significance", "Strength and significance"
    if query.null == "reference":
        caption += (
            " z says how far it stands clear both of random genes and of the reference's other sets. The "
            f"coloured ones are significant, at a false discovery rate of {findings['fdr']:g}. The grey "
            "ones are the background, whatever their scores."
        )
        draw = partial(figures.draw_z_by_score, query.sets, query.hits, score)
    elif query.null == "sscmap":
        caption += (
            " Above the line, sscMap's null expects one false connection in all. It takes genes to be "
            "independent, so for co-regulated genes p is too small: trust the order more than the line."
        )
        if query.floor:
            caption += " No draw reached the sets on the dotted line, so their true p-values may be lower."
        draw = partial(figures.draw_volcano, query.sets, query.hits, findings["threshold"], query.floor)
    else:
        name, heading = "scores", "The scores in order"
        caption += " These scores have no p-values."
        draw = partial(figures.draw_scores, query.sets, query.best, score, findings["sets"])
    page.figure(name, heading, caption, draw, height=3.3)


def _add_bars(query: _Query, score: str, number: int, page: Report) -> None:
    if not (bars := min(_BARS, max(len(end["score"]) for end in query.best))):
        return
    caption = (
        "A mimic changes the genes as the signature does. A reverser changes them the other way, and so is a "
        "candidate for undoing the state that the signature describes."
    )
    if query.null == "reference":
        caption += " Grey bars are background, and no candidates."
    elif query.null == "sscmap":
        caption += " Grey bars are not significant."
    if number >= CURVED_QUERIES:
        caption += f" Only the first {CURVED_QUERIES} queries have enrichment curves: "
        caption += "for these, run this one alone."
    label = "z" if query.order_by == "z" else score
    draw = partial(figures.draw_bars, query.best, query.order_by, label, bars, query.null is not None)
    page.figure("best", "The best mimics and reversers", caption, draw, height=0.9 + 0.16 * bars)


def _add_curves(query: _Query, walks: Table, genes: int, page: Report) -> None:
    walks = _rows(walks, walks["query"] == query.name)
    ends = query.hits if query.null == "reference" else query.best
    rows = len([end for end in ends if len(end["score"])])
    if not (rows and len(walks["query"])):
        return
    caption = (
        "Going down a treatment's ranked genes, a curve rises at each gene of its list (the ticks) and "
        "falls elsewhere. In a mimic the up genes peak early, and the down genes dip late; in a reverser "
        "it is the other way round."
    )
    if (query.sets["n"] > 1).any():
        caption += (
            f" A set's profile is the mean of its first {AVERAGED_PROFILES}, or of all if it has fewer."
        )
    draw = partial(figures.draw_curves, walks, ends, genes)
    page.figure("enrichment", "Enrichment curves", caption, draw, height=0.7 + 1.8 * rows)


def _add_browser(query: _Query, best: Table, has_draws: bool, page: Report) -> None:
    caption = "Pick a query to see the sets at its two ends, or a treatment to see where it is among them."
    if query.null == "reference":
        caption += " Only those marked significant stand clear of the background."
    if has_draws:
        caption += (
            " The q-value of a set that no draw reached is an upper bound, which the query's tables mark."
        )
    page.viewer(
        "Browse the queries",
        caption,
        {
            "treatment" if name == "name" else name: column
            for name, column in best.items()
            if name not in {"set", *query.empty_columns}
        },
        pick="query",
        label="treatment",
        size=query.order_by,
        sign=query.order_by,
        sides=("against it", "like it"),
        absent="is no query, and is at neither end of any",
    )


def _add_tables(query: _Query, score: str, page: Report) -> None:
    """List each direction. Under the reference null those are its hits, and the rest are listed apart."""
    sets, hits_only = query.sets, query.null == "reference"
    hidden = {"query", "m", *query.empty_columns}
    if score == "zhang":
        hidden |= {"log10_pvalue", "sigma", "method"}
    first = [name for name in TREATMENT if name in sets][:1]  # it stays in view on a narrow screen
    listed = {name: sets[name] for name in (*first, *sets) if name not in hidden}
    known = _MEANINGS | {"reference": {}, "sscmap": _SSCMAP_MEANINGS, None: _UNTESTED_MEANINGS}[query.null]
    meanings = {name: text for name, text in known.items() if name in listed and sets[name].dtype != object}
    add_table = partial(
        page.table, meanings=meanings, rows=_LISTED, floors={"pvalue": query.floor} if query.floor else None
    )
    values = np.where(sets["significant"], sets["z"], 0) if hits_only else sets[query.order_by]
    which = "significant sets" if hits_only else "sets"
    for role, how, sign in (("mimic", "as the signature does", 1), ("reverser", "against the signature", -1)):
        rows = np.flatnonzero(sign * values > 0)[::sign]
        caption = f"The {which} in connections.tsv that move the genes {how}."
        if hits_only and not len(rows):
            caption = f"A {role} is listed only if it stands clear of the background."
        add_table(f"{role.capitalize()}s of {query.name}", caption, _rows(listed, rows))
    if hits_only and len(rest := np.flatnonzero(~sets["significant"])):
        caption = "The sets that are not significant, from the nearest. They are no evidence of a connection."
        nearest_first = np.argsort(-np.abs(sets["z"][rest]), kind="stable")
        add_table("The background", caption, _rows(listed, rest[nearest_first]))


def _add_methods(
    null: str | None, options: Mapping[str, Any], findings: Mapping[str, Any], page: Report
) -> None:
    how, paper = _METHODS[options["score"]]
    if not options["weighted"]:
        how = "the unweighted connectivity score (Subramanian et al. 2017)"
    signatures, sets = ops.plural(findings["queries"], "signature"), ops.plural(findings["sets"], "set")
    profiles = f"{ops.plural(findings['profiles'], 'reference profile')} of {findings['genes']:,} genes"
    compared = f"compared {signatures} with {profiles}, in {sets}, by {how}"
    page.methods(f"Connectivity mapping (Lamb et al. 2006) {compared}.", _LAMB, paper)
    if (column := findings.get("ncs_among")) and findings["ncs_profiles"]:
        page.methods(
            f"Scores were normalised by their groups' means over the {findings['ncs_profiles']:,} profiles "
            f"with {column} above 0, or over all of a group's profiles where none of those had a score of "
            "that sign."
        )
    if options["progression"]:
        page.methods(
            "Each signature was cut to the fewest of its top genes that reached a false discovery rate of "
            f"{options['progression']:g}, if any did; progression.tsv gives the numbers."
        )
    if null == "reference":
        tested = "score" if options["score"] in ("zhang", "xsum") else "area under the running sum"
        page.methods(
            f"Each set's {tested} was standardised against random genes with the signature's own signs, and "
            f"again by its median and spread over {findings['background_sets']:,} sets of the reference, as "
            "an empirical null (Efron 2004). The weaker of the two gave a two-sided p-value, and sets were "
            f"called significant at a false discovery rate of {findings['fdr']:g} (Benjamini and Hochberg).",
            _EFRON,
        )
    elif null == "sscmap":
        way = {
            "exact": "exactly",
            "saddlepoint": "by a saddlepoint approximation",
            "monte-carlo": f"from {options['draws']:,} draws",
        }.get(options["null"], _SSCMAP_METHOD)
        page.methods(
            f"Two-sided p-values against random signatures were found {way}, and a set was called "
            f"significant at p ≤ 1/{findings['sets']:,}."
        )


def _rows(table: Table, rows: Any) -> Table:
    return {name: column[rows] for name, column in table.items()}


def _ends(sets: Table, order_by: str) -> Ends:
    return Ends(_rows(sets, sets[order_by] > 0), _rows(sets, np.flatnonzero(sets[order_by] < 0)[::-1]))
