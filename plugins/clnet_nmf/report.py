"""The page of a factorisation or a survey. Of a survey, one rank is drawn in full."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from clnet import Grid, Report, Result, Table, plots
from clnet_nmf import features, figures, finding
from clnet_nmf.baseline import runs_for
from clnet_nmf.figures import Groups

_BROWSED_GENES, _MOST_MAPS, _MAPPED_SAMPLES = 100, 12, 1000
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
_SURVEY = (
    *(
        "k",
        "beats_shuffled",
        "cophenetic",
        "shuffled_cophenetic",
        "dispersion",
        "shuffled_dispersion",
        "silhouette",
    ),
    *("explained_variance", "explained_beyond_means", "misclassified", "misclassified_by_chance"),
)
_MEANINGS = {
    "cophenetic": "How well a tree fits the consensus; 1 if the restarts all agree.",
    "dispersion": "How near the consensus is to only 0s and 1s; 1 if the restarts all agree.",
    "silhouette": "How clearly a sample belongs to its consensus cluster, up to 1.",
    "explained_variance": "The share of the data's sum of squares that the best run fits.",
    "explained_beyond_means": "The same, of the sum of squares that each gene's mean leaves.",
    "misclassified": "Samples outside their consensus cluster's commonest class.",
    "misclassified_by_chance": "The same on average, with the classes shuffled.",
    "shuffled_cophenetic": "The same, with each gene shuffled among the samples.",
    "shuffled_dispersion": "The same, with each gene shuffled among the samples.",
    "beats_shuffled": "Whether the rank is at least as stable as shuffled data, and fits clearly better.",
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
    advised = finding.advised_rank(survey, list(folders))
    rank = figures.choose_rank(list(folders), advised or min(folders), page)
    folder = folders[rank]
    clusters, runs = result.columns(f"{folder}clusters"), result.columns(f"{folder}runs")
    classes = (
        {"class": figures.groups_of(clusters["sample"], clusters["class"])} if "class" in clusters else {}
    )
    row = finding.row_of(survey, rank) if survey else result.record["findings"]
    page.lead(finding.lead(rank, clusters, survey, row, advised))
    _methods(result, list(folders), len(runs["run"]), page)

    if survey and len(folders) > 1:
        _add_survey(survey, rank, advised, page)
    if f"{folder}consensus" in result:
        _add_consensus(result, folders, rank, classes, page)
    w = result.grid(f"{folder}W") if f"{folder}W" in result else None
    _add_h(result, folder, w, classes, page)
    if w:
        markers = result.columns(f"{folder}markers")
        _add_w(w, result.grid(f"{folder}H"), set(markers["gene"].tolist()), page)
        caption = f"From {folder}markers.tsv: the genes whose loadings are one-sided, and not small"
        caption += (
            ", with each factor scaled to a sum of 1."
            if _has_scaled_markers(result)
            else ". The factors kept their arbitrary scales, so another seed may give other genes."
        )
        page.table("Marker genes", caption, markers, meanings=_MEANINGS, rows=2000)
    figures.add_convergence(page, result, rank, runs)
    caption = f"From {folder}clusters.tsv." + _numbering(clusters)
    page.table("The samples' clusters", caption, clusters, meanings=_MEANINGS, rows=2000)


def _has_scaled_markers(result: Result) -> bool:
    """Before revision 2, only nsNMF's were, whose W sums to 1 in any case."""
    record = result.record
    scaled = record.get("revision", 1) > 1 and record["options"]["labels"] == "scaled"
    return bool(scaled or record["findings"]["method"] == "nsnmf")


def _numbering(clusters: Table) -> str:
    """Say how the consensus clusters are named. Before revision 2 they were numbers."""
    if "consensus_cluster" not in clusters:
        return ""
    names = np.ma.compressed(clusters["consensus_cluster"]).tolist()
    if not isinstance(names[0], str):
        return " The consensus clusters' numbers are not those of the factors."
    told = " A consensus cluster is named after the factor that most of its samples have in the best run."
    unmatched = any(name.startswith("Unmatched") for name in names)
    return told + " It is unmatched if another has more of that factor's samples." * unmatched


def _add_survey(survey: Table, rank: int, advised: int | None, page: Report) -> None:
    titles = [title for title in _CURVES if title in survey and np.ma.count(survey[title])]
    if "explained_beyond_means" in titles:
        titles.remove("explained_variance")
    curves = {title: _CURVES[title] for title in titles[:_MOST_CURVES]}
    figures.add_curves(page, finding.advice(survey, advised), survey, curves, rank)
    shown = {title: survey[title] for title in _SURVEY if title in survey}
    page.table("The survey", "survey.tsv has more measures.", shown, meanings=_MEANINGS)


def _add_consensus(
    result: Result, folders: Mapping[int, str], rank: int, classes: Groups, page: Report
) -> None:
    maps, strips = {}, {title: dict[str, str]() for title in (*classes, "cluster")}
    for each in sorted(sorted(folders, key=lambda each: abs(each - rank))[:_MOST_MAPS]):
        whole = result.grid(f"{folders[each]}consensus")
        kept = np.arange(0, len(whole.rows), -(-len(whole.rows) // _MAPPED_SAMPLES))
        distances = squareform(1 - whole.values[np.ix_(kept, kept)], checks=False)
        order = kept[leaves_list(linkage(distances, "average"))]
        prefix = f"{each}:" * (len(folders) > 1)  # a sample's cluster differs from map to map
        names, clusters = (
            [prefix + whole.rows[at] for at in order],
            result.columns(f"{folders[each]}clusters"),
        )
        for title, strip in strips.items():
            strip |= figures.groups_of(prefix + clusters["sample"].astype(object), clusters[title])
        maps[f"k = {each}"] = Grid(whole.values[np.ix_(order, order)], names, names, "Samples")
    rows = 1 if len(maps) < 4 else 2 if len(maps) < 7 else 3
    side = 5.2 if len(maps) == 1 else 2.7 if len(maps) in (2, 4) else 1.9
    page.figure(
        "consensus",
        "Consensus maps" if len(maps) > 1 else "Consensus map",
        "Rows and columns are the samples, and a cell is the share of restarts that put two of them in one "
        "cluster. Sharp blocks are stable clusters. Above is each sample's factor in the best run"
        + (", and its known class." if classes else ".")
        + f" Only the {len(maps)} ranks nearest to k = {rank} are drawn." * (len(maps) < len(folders))
        + f" {len(kept):,} evenly spaced samples are drawn." * (len(kept) < len(whole.rows)),
        partial(plots.heat_map, grids=maps, scale="Share of restarts", groups=strips),
        height=rows * (side + 0.25) + 0.4 * len(strips),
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


def _add_w(w: Grid, h: Grid, markers: set[str], page: Report) -> None:
    """A gene leads a factor by how much more it weighs there than in any other. Factors sum to 1."""
    loadings, rank, genes = figures.shares(w.values, 0), len(w.columns), np.array(w.rows, object)
    loadings[:, features.dead_factors(w.values, h.values.T / h.values.max())] = 0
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
    if chosen := record["findings"].get("chosen_genes"):
        page.methods(f"Only the {chosen:,} genes of highest variance were used.")
    if "subtracted" in record["findings"]:
        where = " in the data that gave the metagenes" * bool(project)
        page.methods(f"Each gene's minimum{where} was first subtracted.")
    if method == "nsnmf" and not project:
        theta = record["options"]["theta"]
        page.methods(f"The smoothing was θ = {0.5 if theta is None else theta:g}.")
    if any(name.endswith("consensus") for name in result):
        page.methods("The restarts' clusters were compared in a consensus matrix, cut by average linkage.")
    if shuffles := record["findings"].get("shuffles"):
        page.methods(
            f"As a baseline, each gene was shuffled among the samples {shuffles:,} times, and each shuffle "
            f"was factorised with {runs_for(runs)} restarts."
        )
    if not project:
        scaled = ", with the columns of W scaled to sum 1" * _has_scaled_markers(result)
        text = f"Marker genes were chosen as by Kim and Park (2007){scaled}."
        if record.get("revision", 1) > 1 and record["options"]["labels"] == "scaled":
            text += f" A loading of {features.MARKER_FOLD} times the gene's next also counted as one-sided."
        page.methods(text, _PAPERS["markers"])
