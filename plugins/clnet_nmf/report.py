"""The page of a factorisation or a survey. Of a survey, one rank is drawn in full."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from clnet import Grid, Report, Result, Table, plots
from clnet_nmf import figures
from clnet_nmf.figures import Groups

_BROWSED_GENES, _MOST_MAPS, _MAPPED_SAMPLES = 100, 12, 1000
_AS_STABLE, _FIRM = 0.01, 0.8
_CURVES = {
    "cophenetic": "Cophenetic correlation",
    "dispersion": "Dispersion",
    "silhouette": "Silhouette",
    "explained_variance": "Explained variance",
    "sparseness_w": "Sparseness of W",
    "purity": "Purity against known classes",
}
_MEANINGS = {
    "cophenetic": "How well a tree fits the consensus; 1 if the restarts all agree.",
    "dispersion": "How near the consensus is to only 0s and 1s; 1 if the restarts all agree.",
    "silhouette": "How clearly a sample belongs to its consensus cluster, up to 1.",
    "explained_variance": "The share of the data's sum of squares that the best run fits.",
    "misclassified": "Samples outside their cluster's commonest class.",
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
    surveyed = figures.folders_of(result)
    folders = surveyed or {result.record["findings"]["k"]: ""}
    survey = result.columns("survey") if "survey" in result else None
    stable = figures.most_stable(survey, "cophenetic", list(folders), _AS_STABLE) if survey else None
    rank = figures.choose_rank(list(folders), stable or min(folders), page)
    folder = folders[rank]
    clusters, runs = result.columns(f"{folder}clusters"), result.columns(f"{folder}runs")
    classes = (
        {"class": figures.groups_of(clusters["sample"], clusters["class"])} if "class" in clusters else {}
    )
    why = figures.why_drawn("cophenetic correlation", rank, stable) * (len(folders) > 1)
    page.lead(_finding(rank, clusters, survey) + why + _doubt(rank, survey))
    _methods(result, list(folders), len(runs["run"]), page)

    if survey and len(folders) > 1:
        caption = "Choose a k after which the restarts' agreement falls. " * bool(stable)
        caption += "The fit always gains with k, so it cannot choose."
        figures.add_curves(page, caption, survey, _CURVES, rank)
        titles = "k", "runs", "cophenetic", "dispersion", "silhouette", "explained_variance", "misclassified"
        shown = {title: survey[title] for title in titles if title in survey}
        page.table("The survey", "survey.tsv has more measures.", shown, meanings=_MEANINGS)
    if f"{folder}consensus" in result:
        _add_consensus(result, folders, rank, classes, page)
    w = result.grid(f"{folder}W") if f"{folder}W" in result else None
    _add_h(result, folder, w, classes, page)
    if w:
        markers = result.columns(f"{folder}markers")
        _add_w(w, set(markers["gene"].tolist()), page)
        caption = (
            f"From {folder}markers.tsv: the genes whose loadings are unusually one-sided, and not small."
        )
        page.table("Marker genes", caption, markers, meanings=_MEANINGS, rows=2000)
    figures.add_convergence(page, result, rank, runs)
    page.table(
        "The samples' clusters", f"From {folder}clusters.tsv.", clusters, meanings=_MEANINGS, rows=2000
    )


def _finding(rank: int, clusters: Table, survey: Table | None) -> str:
    """Of the best run, whose H is drawn."""
    sizes = np.unique(np.ma.compressed(clusters["cluster"]), return_counts=True)[1]
    *first, last = [f"{size:,}" for size in sorted(sizes.tolist(), reverse=True)]
    groups = f"{len(sizes)} clusters" + (f" (of {', '.join(first)} and {last})" if len(sizes) <= 8 else "")
    finding = f"At k = {rank} the {'best ' * bool(survey)}run puts the {sizes.sum():,} samples in "
    finding += groups if first else "one cluster"
    if survey and "classified" in survey:
        titles = "misclassified_best_run", "classified"
        wrong, known = (int(survey[title][survey["k"] == rank][0]) for title in titles)
        finding += f", where {known - wrong:,} of {known:,} have their cluster's commonest known class"
    return f"{finding}."


def _doubt(rank: int, survey: Table | None) -> str:
    """NMF finds clusters in noise too, and with a high cophenetic correlation."""
    dispersion = survey["dispersion"][survey["k"] == rank].tolist()[0] if survey else None
    if dispersion is None or dispersion >= _FIRM:
        return ""
    return f" The restarts often disagree (dispersion {dispersion:.2f}), so these clusters may be noise."


def _add_consensus(
    result: Result, folders: Mapping[int, str], rank: int, classes: Groups, page: Report
) -> None:
    maps = {}
    for each in sorted(sorted(folders, key=lambda each: abs(each - rank))[:_MOST_MAPS]):
        whole = result.grid(f"{folders[each]}consensus")
        kept = np.arange(0, len(whole.rows), -(-len(whole.rows) // _MAPPED_SAMPLES))
        distances = squareform(1 - whole.values[np.ix_(kept, kept)], checks=False)
        order = kept[leaves_list(linkage(distances, "average"))]
        names = [whole.rows[at] for at in order]
        maps[f"k = {each}"] = Grid(whole.values[np.ix_(order, order)], names, names, "Samples")
    rows = 1 if len(maps) < 4 else 2 if len(maps) < 7 else 3
    side = 5.2 if len(maps) == 1 else 2.7 if len(maps) in (2, 4) else 1.9
    page.figure(
        "consensus",
        "Consensus maps" if len(maps) > 1 else "Consensus map",
        "Rows and columns are the samples, and a cell is the share of restarts that put two of them in one "
        "cluster. Sharp blocks are stable clusters."
        + " The strip above has the known classes." * bool(classes)
        + f" Only the {len(maps)} ranks nearest to k = {rank} are drawn." * (len(maps) < len(folders))
        + f" {len(kept):,} evenly spaced samples are drawn." * (len(kept) < len(whole.rows)),
        partial(plots.heat_map, grids=maps, scale="Share of restarts", groups=classes),
        height=rows * (side + 0.25) + 0.4 * len(classes),
        width=6.3 if len(maps) == 1 else 7,
    )


def _add_h(result: Result, folder: str, w: Grid | None, classes: Groups, page: Report) -> None:
    h = result.grid(f"{folder}H")
    weights = w.values.sum(axis=0) if w else result.columns("figure_data/weights")["weight"]
    scaled = result.record["options"]["labels"] == "scaled"
    values = figures.shares(h.values * figures.shares(weights, 0)[:, None] if scaled else h.values, 0)
    figures.add_heat_map(
        page,
        "h",
        "H: the factors in each sample",
        f"At k = {len(h.rows)}, each factor's share of a sample's "
        f"{'fitted expression' if scaled else 'column of H'}. The samples are grouped by their largest "
        "factor, which is their cluster.",
        figures.by_leader(Grid(values, h.rows, h.columns, ""), classes),
        "Share",
        "Samples",
        classes,
    )


def _add_w(w: Grid, markers: set[str], page: Report) -> None:
    """A gene leads a factor by how much more it weighs there than in any other. Factors sum to 1."""
    loadings, rank, genes = figures.shares(w.values, 0), len(w.columns), np.array(w.rows, object)
    ordered, owners = np.sort(loadings, axis=1), loadings.argmax(axis=1)
    lead = ordered[:, -1] - (ordered[:, -2] if rank > 1 else 0)
    order = np.argsort(-lead, kind="stable")[: np.count_nonzero(lead)]
    tops = [order[owners[order] == factor][:_BROWSED_GENES] for factor in range(rank)]
    drawn = np.concatenate([top[: max(1, figures.NAMED_GENES // rank)] for top in tops])
    if not len(drawn):
        return
    shares, rows = figures.shares(loadings, 1), np.concatenate(tops)
    figures.add_heat_map(
        page,
        "w",
        "W: the genes of each factor",
        f"At k = {rank}, the genes that most set each factor apart from the others. Each factor is first "
        "scaled to a sum of 1, and a column is one gene's shares of them.",
        Grid(shares[drawn].T, w.columns, genes[drawn].tolist(), ""),
        "Share",
        "Genes",
        {},
    )
    page.viewer(
        "Top genes",
        "Pick a factor. A gene's loading is its part of the factor, in percent, and its lead is how far that "
        "exceeds its loading in any other factor.",
        {
            "factor": np.array(w.columns, object)[owners[rows]],
            "gene": genes[rows],
            "lead": 100 * lead[rows],
            "loading": 100 * ordered[rows, -1],
            "marker": np.array([gene in markers for gene in genes[rows]]),
        },
        pick="factor",
        label="gene",
        size="lead",
    )


def _methods(result: Result, ranks: list[int], runs: int, page: Report) -> None:
    record: Mapping[str, Any] = result.record
    data, method, project = (
        record["inputs"]["data"],
        record["findings"]["method"],
        record["options"]["project"],
    )
    what = "projected onto fixed metagenes" if project else "factorised"
    starts = f" Of {runs:,} restarts, the one with the lowest objective is reported." * (runs > 1)
    page.methods(
        f"A matrix of {data['genes']:,} genes and {data['samples']:,} samples was {what} by non-negative "
        f"matrix factorisation (Brunet et al. 2004) at k = {', '.join(map(str, ranks))}, "
        f"{_FITS[method]}.{starts}",
        _PAPERS["nmf"],
        *([_PAPERS[method]] if method in _PAPERS else []),
    )
    if method == "nsnmf" and not project:
        theta = record["options"]["theta"]
        page.methods(f"The smoothing was θ = {0.5 if theta is None else theta:g}.")
    if any(name.endswith("consensus") for name in result):
        page.methods("The restarts' clusters were compared in a consensus matrix, cut by average linkage.")
    if not project:
        page.methods("Marker genes were chosen as by Kim and Park (2007).", _PAPERS["markers"])
