"""The page of a factorisation or a survey. Of a survey, the reader switches between the ranks.

A result of clnet 0.1.0 (revision 1) has no baselines, so each is shown only where it is present. For a
projection, ``figure_data/weights.tsv`` has each ``factor``, and its column sum in W as ``weight``.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from clnet import Grid, Report, Result, Table, ops, plots
from clnet_nmf import figures, ranks
from clnet_nmf.baseline import runs_for
from clnet_nmf.enrichment.report import add_gene_set_methods, add_gene_sets, on_gene_sets
from clnet_nmf.figures import Groups
from clnet_nmf.inputs import DEFAULT_THETA
from clnet_nmf.markers import MARKER_FOLD, dead_factors
from clnet_nmf.tables import Row
from clnet_nmf.validation.report import HELDOUT_MEANINGS, add_validation, on_validation, recommendation

_BROWSED_GENES, _LISTED_MARKERS, _LISTED_SAMPLES = 100, 2000, 2000
_MOST_MAPS = 12
_MAPPED_SAMPLES = 1000
_AS_STABLE = 0.01
_FIRM_DISPERSION = 0.8
_CURVES = {
    "cophenetic": "Cophenetic correlation",
    "dispersion": "Dispersion",
    "silhouette": "Silhouette",
    "gain": "Gain over one factor",
    "explained_beyond_means": "Explained beyond genes' means",
    "explained_variance": "Explained variance",
    "misclassified": "Misclassified samples",
    "sparseness_w": "Sparseness of W",
}
_MOST_CURVES = 6
_SURVEY = {  # the columns that are shown after k, and their meanings
    **HELDOUT_MEANINGS,
    "beats_shuffled": "Whether the rank is at least as stable as shuffled data, and fits clearly better.",
    "cophenetic": "How well a tree fits the consensus; 1 if the restarts all agree.",
    "shuffled_cophenetic": "The same, with each gene shuffled among the samples.",
    "dispersion": "How near the consensus is to only 0s and 1s; 1 if the restarts all agree.",
    "shuffled_dispersion": "The same, with each gene shuffled among the samples.",
    "silhouette": "How clearly a sample belongs to its consensus cluster, up to 1.",
    "explained_variance": "The share of the data's sum of squares that the best run fits.",
    "explained_beyond_means": "The same, of the sum of squares that each gene's mean leaves.",
    "misclassified": "Samples outside their consensus cluster's commonest class.",
    "misclassified_by_chance": "The same on average, with the classes shuffled.",
}
_MEANINGS = _SURVEY | {
    "cluster": "The sample's largest factor in the best run.",
    "consensus_cluster": "Its group by the agreement of all runs.",
    "score": "How one-sided the gene's loadings are, from 0 to 1 (Kim and Park 2007).",
}
_PAPERS = {
    "nmf": "Brunet JP et al. (2004). Metagenes and molecular pattern discovery using matrix factorization. "
    "PNAS 101, 4164. doi:10.1073/pnas.0308531101",
    "kl": "Lee DD and Seung HS (2001). Algorithms for non-negative matrix factorization. Advances in Neural "
    "Information Processing Systems 13, 556.",
    "nsnmf": "Pascual-Montano A et al. (2006). Nonsmooth nonnegative matrix factorization (nsNMF). IEEE "
    "Transactions on Pattern Analysis and Machine Intelligence 28, 403. doi:10.1109/TPAMI.2006.60",
    "markers": "Kim H and Park H (2007). Sparse non-negative matrix factorizations via alternating "
    "non-negativity-constrained least squares for microarray data analysis. Bioinformatics 23, 1495. "
    "doi:10.1093/bioinformatics/btm134",
}
_FITS = {
    "kl": "minimising the Kullback-Leibler divergence by multiplicative updates (Lee and Seung 2001)",
    "frobenius": "minimising the squared error by coordinate descent",
    "nsnmf": "in its non-smooth form (Pascual-Montano et al. 2006), minimising the Kullback-Leibler "
    "divergence",
}


def report(result: Result, page: Report) -> None:
    """Fill the page of ``nmf``."""
    folders = ranks.folders_of(result) or {result.record["findings"]["k"]: ""}
    survey = result.columns("survey") if "survey" in result else None
    stable = most_stable_rank(survey, list(folders))
    advice = recommendation(result, survey, list(folders)) or stable
    first = ranks.choose_rank(list(folders), advice, page)
    clusters = result.columns(f"{folders[first]}clusters")
    classes = {}
    if "class" in clusters:
        classes["class"] = figures.groups_of(clusters["sample"], clusters["class"])

    _add_methods(result, folders, len(clusters["sample"]), page)
    add_gene_set_methods(result, "factor", page)
    add_validation(result, survey, page)
    if survey and len(folders) > 1:
        _add_survey(survey, first, stable, page)
    if f"{folders[first]}consensus" in result:
        _add_consensus(result, folders, first, classes, page)
    fill = partial(_add_rank, result, folders, survey, stable, classes)
    ranks.add_ranks(list(folders), first, advice, fill, page)


def _add_rank(
    result: Result,
    folders: Mapping[int, str],
    survey: Table | None,
    stable: ranks.Advice | None,
    classes: Groups,
    rank: int,
    page: Report,
) -> None:
    """Add one rank's finding, factors, markers and clusters."""
    folder, row = folders[rank], result.record["findings"]
    if survey:
        row = {name: survey[name][survey["k"] == rank].tolist()[0] for name in survey}
    clusters, h = result.columns(f"{folder}clusters"), result.grid(f"{folder}H")
    validation = on_validation(result, survey, rank)
    lead = f"{validation} {_lead(rank, clusters, survey, row, stable, bool(validation))}".lstrip()
    page.lead(lead + on_gene_sets(result, folder, "factor"))
    w = result.grid(f"{folder}W") if f"{folder}W" in result else None
    _add_h(result, h, w, classes, page)
    if w:
        markers = result.columns(f"{folder}markers")
        _add_w(w, h, set(markers["gene"].tolist()), page)
        _add_markers(result, folder, markers, page)
    add_gene_sets(result, folder, "factor", page)
    figures.add_convergence(page, result, rank, result.columns(f"{folder}runs"))
    caption = f"From {folder}clusters.tsv.{_on_consensus_names(clusters)}"
    page.table("The samples' clusters", caption, clusters, meanings=_MEANINGS, rows=_LISTED_SAMPLES)


def _add_markers(result: Result, folder: str, markers: Table, page: Report) -> None:
    caption = f"From {folder}markers.tsv: the genes whose loadings are one-sided, and not small"
    if _has_scaled_markers(result):
        caption += ", with each factor scaled to a sum of 1."
    else:
        caption += ". The factors kept their arbitrary scales, so another seed may give other genes."
    if len(factors := markers["factor"]) > _LISTED_MARKERS:  # else the last factors would have none here
        places = np.empty(len(factors), np.intp)
        for factor in set(factors.tolist()):
            places[factors == factor] = np.arange(np.count_nonzero(factors == factor))
        kept = np.sort(np.argsort(places, kind="stable")[:_LISTED_MARKERS])
        markers = {name: column[kept] for name, column in markers.items()}
        caption += f" The page holds {len(kept):,} of the {len(factors):,}: the best of each factor."
    page.table("Marker genes", caption, markers, meanings=_MEANINGS, rows=_LISTED_MARKERS, genes=["gene"])


def most_stable_rank(survey: Table | None, drawable: Sequence[int]) -> ranks.Advice | None:
    """Advise the highest of the most stable ranks, among those that beat any shuffled data."""
    if not survey:
        return None
    beating = _ranks_beating_shuffles(survey)
    rank = ranks.most_stable(survey, "cophenetic", drawable if beating is None else beating, _AS_STABLE)
    reason = f"the highest rank whose cophenetic correlation was within {_AS_STABLE} of the best"
    return ranks.advise(survey, rank, reason + (" among those that beat shuffled data" if beating else ""))


def _ranks_beating_shuffles(survey: Table | None) -> list[int] | None:
    """Return None if no data was shuffled."""
    if not survey or "beats_shuffled" not in survey:
        return None
    return [int(rank) for rank in survey["k"][survey["beats_shuffled"].astype(bool)]]


def _lead(
    rank: int,
    clusters: Table,
    survey: Table | None,
    row: Row,
    stable: ranks.Advice | None,
    is_validated: bool,
) -> str:
    """Return the page's first paragraph. ``row`` has the measures of the ``rank`` that is shown.

    If the run was cross-validated, that has the say on k, and the most ``stable`` rank is not named.
    """
    beating = _ranks_beating_shuffles(survey)
    several = survey is not None and len(survey["k"]) > 1
    text = _on_best_run(rank, clusters, row, "best run" if survey else "run")
    if beating == []:
        which = "No rank beats" if several else f"k = {rank} does not beat"
        return f"{which} shuffled data, so these clusters may be noise. {text}"
    if several and not is_validated and (beating is None or stable):
        among = " among those that beat shuffled data" if beating else ""
        text += ranks.on_stability(f"cophenetic correlation{among}", rank, stable)
    if beating and rank not in beating:
        return f"{text} k = {rank} does not beat shuffled data, so these clusters may be noise."
    if beating and not several:
        text += " It beats shuffled data."
    dispersion = row.get("dispersion")  # restarts can disagree even at a high cophenetic correlation
    if dispersion is not None and dispersion < _FIRM_DISPERSION:
        doubt = "some samples' clusters are uncertain" if beating else "these clusters may be noise"
        text += f" The restarts often disagree (dispersion {dispersion:.2f}), so {doubt}."
    return text


def _on_best_run(rank: int, clusters: Table, row: Row, run: str) -> str:
    sizes = np.unique(np.ma.compressed(clusters["cluster"]), return_counts=True)[1]
    listed = ops.joined(f"{size:,}" for size in sorted(sizes.tolist(), reverse=True))
    groups = f"{len(sizes)} clusters" + (f" (of {listed})" if len(sizes) <= 8 else "")
    text = f"At k = {rank} the {run} puts the {sizes.sum():,} samples in "
    text += groups if len(sizes) > 1 else "one cluster"
    if known := row.get("classified"):
        right = known - row["misclassified_best_run"]
        text += f", where {right:,} of {known:,} have their cluster's commonest known class"
        if (chance := row.get("misclassified_best_run_by_chance")) is not None:
            text += f" ({known - chance:,.1f} would by chance)"
    if (beyond := row.get("explained_beyond_means")) is None:
        return f"{text}."
    if beyond <= 0:
        return f"{text}. Its squared error is no less than that of the genes' means alone."
    return f"{text}. It explains {beyond:.0%} of the variance beyond the genes' means."


def _on_choosing_k(survey: Table, stable: ranks.Advice | None) -> str:
    beating = _ranks_beating_shuffles(survey)
    fit = "The fit always gains with k, so it cannot choose."
    if beating is None:
        return f"Choose a k after which the restarts' agreement falls. {fit}" if stable else fit
    grey = "Grey is the same data with each gene shuffled among the samples."
    if not beating:
        return f"{grey} No rank beats it, so the survey supports no choice of k."
    listed = ", ".join(map(str, beating))
    return f"{grey} Of the ranks that beat it ({listed}), choose one after which the agreement falls. {fit}"


def _on_consensus_names(clusters: Table) -> str:
    if "consensus_cluster" not in clusters:
        return ""
    names = np.ma.compressed(clusters["consensus_cluster"]).tolist()
    if not isinstance(names[0], str):  # before revision 2
        return " The consensus clusters' numbers are not those of the factors."
    text = " A consensus cluster is named after the factor that most of its samples have in the best run."
    if any(name.startswith("Unmatched") for name in names):
        text += " It is unmatched if another has more of that factor's samples."
    return text


def _scales_factors(result: Result) -> bool:
    """Tell whether the run scaled W's columns to find the markers, as it can since revision 2."""
    return bool(result.record.get("revision", 1) > 1 and result.record["options"]["labels"] == "scaled")


def _has_scaled_markers(result: Result) -> bool:
    return _scales_factors(result) or result.record["findings"]["method"] == "nsnmf"  # whose W sums to 1


def _add_survey(survey: Table, rank: int, stable: ranks.Advice | None, page: Report) -> None:
    names = [name for name in _CURVES if name in survey and np.ma.count(survey[name])]
    if "explained_beyond_means" in names:
        names.remove("explained_variance")
    curves = {name: _CURVES[name] for name in names[:_MOST_CURVES]}
    figures.add_curves(page, _on_choosing_k(survey, stable), survey, curves, rank)
    shown = {name: survey[name] for name in ("k", *_SURVEY) if name in survey}
    page.table("The survey", "survey.tsv has more measures.", shown, meanings=_MEANINGS)


def _add_consensus(
    result: Result, folders: Mapping[int, str], rank: int, classes: Groups, page: Report
) -> None:
    maps = {}
    strips: Groups = {name: {} for name in (*classes, "cluster")}
    for each in sorted(sorted(folders, key=lambda each: abs(each - rank))[:_MOST_MAPS]):
        whole, clusters = result.grid(f"{folders[each]}consensus"), result.columns(f"{folders[each]}clusters")
        kept = np.arange(0, len(whole.rows), math.ceil(len(whole.rows) / _MAPPED_SAMPLES))
        distances = squareform(1 - whole.values[np.ix_(kept, kept)], checks=False)
        order = kept[leaves_list(linkage(distances, "average"))]
        prefix = f"{each}:" if len(folders) > 1 else ""  # a sample's cluster differs from map to map
        for name, strip in strips.items():
            strip |= figures.groups_of(prefix + clusters["sample"].astype(object), clusters[name])
        samples = [prefix + whole.rows[at] for at in order]
        maps[f"k = {each}"] = Grid(whole.values[np.ix_(order, order)], samples, samples, "Samples")
    caption = (
        "Rows and columns are the samples, and a cell is the share of restarts that put two of them in one "
        "cluster. Sharp blocks are stable clusters. Above is each sample's factor in the best run"
    )
    caption += ", and its known class." if classes else "."
    if len(maps) < len(folders):
        caption += f" Only the {len(maps)} ranks nearest to k = {rank} are drawn."
    if len(kept) < len(whole.rows):
        caption += f" {len(kept):,} evenly spaced samples are drawn."
    rows = min(math.ceil(len(maps) / 3), 3)
    side = {1: 5.2, 2: 2.7, 4: 2.7}.get(len(maps), 1.9)  # inches
    height, width = rows * (side + 0.25) + 0.4 * len(strips), 6.3 if len(maps) == 1 else 7
    title = "Consensus maps" if len(maps) > 1 else "Consensus map"
    draw = partial(plots.heat_map, grids=maps, scale="Share of restarts", groups=strips)
    page.figure("consensus", title, caption, draw, height=height, width=width)


def _add_h(result: Result, h: Grid, w: Grid | None, classes: Groups, page: Report) -> None:
    weights = w.values.sum(axis=0) if w else result.columns("figure_data/weights")["weight"]
    scaled = result.record["options"]["labels"] == "scaled"
    values = figures.shares(h.values * figures.shares(weights, 0)[:, None] if scaled else h.values, 0)
    caption = (
        f"At k = {len(h.rows)}, each factor's share of a sample's "
        f"{'fitted expression' if scaled else 'column of H'}. The samples are grouped by their largest "
        "factor, which is their cluster."
    )
    grid = figures.by_largest_row(Grid(values, h.rows, h.columns, ""), classes)
    title = "H: the factors in each sample"
    figures.add_heat_map(page, "h", title, caption, grid, "Share", "Samples", classes)


def _add_w(w: Grid, h: Grid, markers: set[str], page: Report) -> None:
    """A gene leads a factor by how much more it weighs there than in any other. Factors sum to 1."""
    rank, genes = len(w.columns), np.array(w.rows, object)
    loadings = figures.shares(w.values, 0)
    loadings[:, dead_factors(w.values, h.values.T / h.values.max())] = 0
    ordered, owners = np.sort(loadings, axis=1), loadings.argmax(axis=1)
    lead = ordered[:, -1] - ordered[:, -2]
    order = np.argsort(-lead, kind="stable")[: np.count_nonzero(lead)]
    tops = [order[owners[order] == factor][:_BROWSED_GENES] for factor in range(rank)]
    drawn = np.concatenate([top[: max(1, figures.NAMED_GENES // rank)] for top in tops])
    if not len(drawn):
        return
    caption = (
        f"At k = {rank}, the genes that most set each factor apart from the others. Each factor is first "
        "scaled to a sum of 1, and a column is one gene's shares of them."
    )
    grid = Grid(
        figures.shares(loadings, 1)[drawn].T, w.columns, page.symbols.labels(genes[drawn]).tolist(), ""
    )
    figures.add_heat_map(page, "w", "W: the genes of each factor", caption, grid, "Share", "Genes", {})
    rows = np.concatenate(tops)
    caption = (
        f"Pick a factor to see its first {_BROWSED_GENES} genes. A gene's loading is its part of the "
        "factor, in percent, and its lead is how far that exceeds its loading in any other factor."
    )
    table = {
        "factor": np.array(w.columns, object)[owners[rows]],
        "gene": genes[rows],
        "lead": 100 * lead[rows],
        "loading": 100 * ordered[rows, -1],
        "marker": np.array([gene in markers for gene in genes[rows]]),
    }
    absent = f"is not among any factor's first {_BROWSED_GENES} genes"
    page.viewer(
        "Top genes", caption, table, pick="factor", label="gene", size="lead", absent=absent, genes=["gene"]
    )


def _add_methods(result: Result, folders: Mapping[int, str], samples: int, page: Report) -> None:
    folder = next(iter(folders.values()))
    runs = len(result.columns(f"{folder}runs")["run"])
    genes = result.record["inputs"]["data"]["genes"]
    findings, options = result.record["findings"], result.record["options"]
    method, project = findings["method"], options["project"]
    what = "projected onto fixed metagenes" if project else "factorised"
    starts = f" Of {runs:,} restarts, the one with the lowest objective is reported." if runs > 1 else ""
    page.methods(
        f"A matrix of {genes:,} genes and {samples:,} samples was {what} by non-negative matrix "
        f"factorisation (Brunet et al. 2004) at {ranks.in_words(list(folders))}, {_FITS[method]}.{starts}",
        _PAPERS["nmf"],
        *([_PAPERS[method]] if method in _PAPERS else []),
    )
    if chosen := findings.get("chosen_genes"):
        page.methods(f"Only the {chosen:,} genes of highest variance were used.")
    if "subtracted" in findings:
        where = " in the data that gave the metagenes" if project else ""
        page.methods(f"Each gene's minimum{where} was first subtracted.")
    if method == "nsnmf" and not project:
        theta = DEFAULT_THETA if options["theta"] is None else options["theta"]
        page.methods(f"The smoothing was θ = {theta:g}.")
    if any(name.endswith("consensus") for name in result):
        page.methods("The restarts' clusters were compared in a consensus matrix, cut by average linkage.")
    if shuffles := findings.get("shuffles"):
        page.methods(
            f"As a baseline, each gene was shuffled among the samples {shuffles:,} times, and each shuffle "
            f"was factorised with {runs_for(runs)} restarts."
        )
    if not project:
        scaled = ", with the columns of W scaled to sum 1" if _has_scaled_markers(result) else ""
        text = f"Marker genes were chosen as by Kim and Park (2007){scaled}."
        if _scales_factors(result):
            text += f" A loading of {MARKER_FOLD} times the gene's next also counted as one-sided."
        page.methods(text, _PAPERS["markers"])
