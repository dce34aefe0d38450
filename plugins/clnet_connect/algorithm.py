"""Connectivity mapping from start to end. The signature of ``connect`` is also its command line and help."""

from functools import partial
from typing import Annotated, Literal

import numpy as np

from clnet import Annotations, Context, GeneList, Grid, InputError, Matrix, Option, Signatures, Table, ops
from clnet_connect.backend import Walk
from clnet_connect.classes.membership import Classes, read_classes
from clnet_connect.classes.table import BYTES_PER_CLASS, classes_table, summarise_classes
from clnet_connect.enrichment_scores import EnrichmentScorer, describe_tau
from clnet_connect.figure_data import add_figure_data
from clnet_connect.inputs.ncs_groups import ncs_groups
from clnet_connect.inputs.reference import GeneSpace, Space, open_reference
from clnet_connect.inputs.sets import ProfileAnnotations, ProfileSets, choose_sets
from clnet_connect.inputs.signatures import make_queries, match_genes, queries_table, read_signatures
from clnet_connect.ncs import NcsGroups
from clnet_connect.progression import shorten
from clnet_connect.reference_null.background import choose_background
from clnet_connect.sscmap_null.pvalues import Settings
from clnet_connect.sscmap_null.scoring import SscmapScorer
from clnet_connect.summary import summarise
from clnet_connect.tables import make_tables
from clnet_connect.zhang_score import ZhangScorer

Score = Literal["zhang", "wtcs", "ks", "xsum"]
Null = Literal["auto", "reference", "sscmap", "exact", "saddlepoint", "monte-carlo"]
_DRAWS, _EXTREMES, _MAX_PADJ = 100_000, 500, 0.05
_WALKS = {"wtcs": Walk.WEIGHTED_ES, "ks": Walk.KS, "xsum": Walk.XSUM}
_BYTES_PER_ROW = {"zhang": 110, "wtcs": 90, "ks": 90, "xsum": 60}  # of memory, for a row of the tables


def connect(
    data: Matrix,
    context: Context,
    *,
    signature: Annotated[
        list[Signatures] | None,
        Option("A .sig, GMT, list or DESeq2 or limma table, or a folder of them. May repeat.", short="-s"),
    ] = None,
    up: Annotated[Signatures | None, Option("The genes that go up: a list, GRP or GMT.")] = None,
    down: Annotated[Signatures | None, Option("The genes that go down.")] = None,
    ordered: Annotated[
        bool | None,
        Option(
            "Weigh the genes by their order; by default, if their weights differ in size.", group="Signature"
        ),
    ] = None,
    max_padj: Annotated[
        float, Option("From a DESeq2 or limma table: the cut-off.", above=0, most=1, group="Signature")
    ] = _MAX_PADJ,
    min_lfc: Annotated[
        float, Option("From such a table: the least log fold change, either way.", least=0, group="Signature")
    ] = 0,
    max_genes: Annotated[
        int | None,
        Option("The most genes each way; by default 150 from such a table.", least=1, group="Signature"),
    ] = None,
    split_by: Annotated[
        list[str] | None,
        Option("The column that tells a table's signatures apart, or none. May repeat.", group="Signature"),
    ] = None,
    score: Annotated[Score, Option("sscMap's, clue.io's, the first CMap's, or the extreme sum.")] = "zhang",
    null: Annotated[
        Null,
        Option(
            "auto is reference, which allows for co-regulation. The others are sscMap's null, for zhang.",
            group="P-values",
            former_default="sscmap",
        ),
    ] = "auto",
    draws: Annotated[
        int, Option("Random signatures, for --null monte-carlo.", least=1, most=2e9, group="P-values")
    ] = _DRAWS,
    stability: Annotated[
        bool, Option("Leave out each gene in turn, and count what stays significant.", group="P-values")
    ] = False,
    progression: Annotated[
        float | None,
        Option(
            "Use the fewest top genes that reach this FDR, such as 0.05.", above=0, most=1, group="Signature"
        ),
    ] = None,
    weighted: Annotated[
        bool, Option("For wtcs: weigh each gene by its value in the profile.", group="Scores")
    ] = True,
    ncs_by: Annotated[
        list[str] | None,
        Option("For wtcs: the groups of NCS, or none; by default cell line and pert_type.", group="Scores"),
    ] = None,
    ncs_among: Annotated[
        str | None,
        Option(
            "For wtcs: what marks the profiles for NCS's means, or none; by default is_ncs_sig.",
            group="Scores",
            former_default="none",
        ),
    ] = None,
    background: Annotated[
        list[Signatures] | None,
        Option("For wtcs: the signatures that tau compares with. May repeat.", group="Scores"),
    ] = None,
    extremes: Annotated[
        int, Option("For xsum: the genes that count at each end.", least=1, group="Scores")
    ] = _EXTREMES,
    annotations: Annotated[
        Annotations | None, Option("A table about the profiles, such as sig_info.")
    ] = None,
    where: Annotated[
        list[str] | None,
        Option(
            "Keep profiles, as in cell_id=MCF7,A375 or 'tas>0.2'. Also !=, <, <= and >=. May repeat.",
            group="Reference",
        ),
    ] = None,
    group_by: Annotated[
        list[str] | None, Option("What makes a set, or none. For sscMap: drug,dose,cell.")
    ] = None,
    class_column: Annotated[
        str | None, Option("Find enriched classes in this annotation, such as moa.")
    ] = None,
    perturbagen: Annotated[
        list[str] | None,
        Option(
            "The annotations that count once in a class, or none for each set. By default the first of "
            "cmap_name, pert_iname, pert_name, sm_name, perturbagen, drug, drug_name, compound, "
            "compound_name, pert_id, drug_id and compound_id.",
            group="Reference",
        ),
    ] = None,
    class_separator: Annotated[
        str | None,
        Option(
            "The text between a cell's classes, or none; by default |, ; or a comma. An empty cell, NA, "
            "-666, -, none and unknown are no class, and case is ignored.",
            group="Reference",
        ),
    ] = None,
    show: Annotated[
        list[str] | None,
        Option(
            "Annotations to add to the tables, or none; by default LINCS's drug and cell line, and the "
            "columns of --group-by if there are several.",
            group="Output",
        ),
    ] = None,
    name_separator: Annotated[
        str | None,
        Option(
            "Cut the profiles' names into the annotations 0, 1, 2 and so on, also called drug, dose, cell "
            "and instance. sscMap's names are cut at _, or at -- if all have it, and signatureSearch's "
            "into drug, cell and type.",
            group="Reference",
        ),
    ] = None,
    ranked: Annotated[
        bool | None,
        Option(
            "The reference holds signed ranks already; by default, if it is sscMap's folder with all its "
            "genes.",
            group="Reference",
        ),
    ] = None,
    gene_annotations: Annotated[
        Annotations | None,
        Option(
            "A table about the genes, such as gene_info. Signatures may use its names.", group="Reference"
        ),
    ] = None,
    gene_space: Annotated[Space, Option("LINCS's genes to rank among.", group="Reference")] = "all",
    genes: Annotated[GeneList | None, Option("Rank among only these genes.", group="Reference")] = None,
    top: Annotated[
        int | None,
        Option(
            "Write only this many sets from each end, for each query. Classes are still tested on all sets.",
            least=1,
            group="Output",
        ),
    ] = None,
    matrix: Annotated[bool, Option("Also write scores.tsv, of sets by queries.", group="Output")] = False,
) -> dict[str, Table | Grid]:
    """Find the treatments that mimic or reverse a gene signature (Lamb et al. 2006; Zhang and Gant 2008).

    INPUT is the reference: a matrix of changes in expression with a profile in each column, or sscMap's
    folder of .ref.tab files. Writes connections.tsv, from the best mimic to the best reverser.

    Example: clnet run connect level5.gctx -s deseq2.csv --annotations sig_info.txt --gene-annotations
    gene_info.txt --group-by pert_iname
    """
    # 1. Check the options.
    if not (signature or up or down):
        raise InputError("Give a signature with --signature, or its genes with --up and --down.")
    if score != "zhang":
        _refuse("--score zhang", {f"--null {null}": null not in ("auto", "reference"), "--ordered": ordered})
        _refuse("--score zhang", {"--stability": stability, "--progression": progression, "--ranked": ranked})
    if null != "monte-carlo":
        _refuse("--null monte-carlo", {"--draws": draws != _DRAWS})
    if score != "wtcs":
        _refuse("--score wtcs", {"--no-weighted": not weighted, "--ncs-by": ncs_by})
        _refuse("--score wtcs", {"--ncs-among": ncs_among, "--background": background})
    if score != "xsum":
        _refuse("--score xsum", {"--extremes": extremes != _EXTREMES})
    if name_separator == "":
        raise InputError("--name-separator is empty. Give the text between the fields, such as _.")
    if class_column is None:
        _refuse("--class-column", {"--perturbagen": perturbagen, "--class-separator": class_separator})
    if class_separator == "":
        raise InputError(
            "--class-separator is empty. Give the text between the classes, such as ';', or none."
        )
    context.digits = 12 if score == "zhang" else 8

    with context.stage("prepare"):
        # 2. Read the signatures, and make queries of their genes that the reference has.
        space = GeneSpace(data, gene_annotations, gene_space, genes, context)
        read = partial(read_signatures, space=space, context=context, max_padj=max_padj, min_lfc=min_lfc)
        signatures = read(signature or [], up, down, split_by=split_by)
        tau_signatures = read(background or [], None, None)
        matches = match_genes(signatures, space, max_genes, context)
        queries = make_queries(matches, space, ordered if score == "zhang" else False, context)
        tau_matches = match_genes(tau_signatures, space, max_genes, context)
        tau_queries = make_queries(tau_matches, space, False, context)
        has_cutoffs = max_padj != _MAX_PADJ or min_lfc
        if has_cutoffs and not any(each.tested for each in signatures + tau_signatures):
            raise InputError(
                "--max-padj and --min-lfc apply to a table with columns such as logFC and FDR, and no "
                "signature is one. Leave them out; --max-genes shortens any signature."
            )

        # 3. Choose the profiles, and group them into sets.
        metadata = ProfileAnnotations(data, annotations, name_separator, context)
        sets = choose_sets(metadata, where, group_by, show, perturbagen, context)
        classes = None
        if class_column is not None:
            classes = read_classes(metadata, sets, class_column, class_separator, perturbagen, context)
        reference = open_reference(space, ranked, sets.columns, context)
        _check_size(len(queries), sets, classes, reference.genes, score, context)

    # 4. Score the queries on the devices, and test them. For --progression, shorten them first.
    extra = {}
    class_design = of_classes = None  # sscMap's null calls too much, so there classes get a pass of their own
    if score == "zhang":
        scorer: ZhangScorer | SscmapScorer
        if null == "auto" or null == "reference":
            scorer = ZhangScorer(choose_background(reference, metadata, sets, context), context)
        else:
            class_design = choose_background(reference, metadata, sets, context) if classes else None
            scorer = SscmapScorer(reference, sets, Settings(null, draws, context.seed, len(sets)), context)
        if progression:
            queries, extra["progression"] = shorten(queries, progression, scorer, context)
        scores = scorer.score(queries, stability)
        if class_design:
            of_classes = ZhangScorer(class_design, context).test_only("Classes", queries)
    else:
        design = choose_background(reference, metadata, sets, context)
        groups = NcsGroups(np.empty(0, np.intp), np.empty(0, bool))
        if score == "wtcs":
            groups = ncs_groups(metadata, sets, ncs_by, ncs_among, context)
        if background:
            describe_tau(background, len(tau_queries), context)
        walk = _WALKS[score] if weighted else Walk.PLAIN_ES
        scores = EnrichmentScorer(walk, extremes, groups, design, context).score(queries, tau_queries)

    # 5. Say what was found, and make the tables.
    with context.stage("tables"):
        summarise(scores, queries, sets, context)
        if classes:
            tested = of_classes or scores
            extra["classes"] = classes_table(classes, tested, queries)
            summarise_classes(extra["classes"], classes, tested.is_tested_by_reference, context)
        tables = make_tables(scores, queries, sets, top, matrix)
        weighted_curves = score == "wtcs" and weighted
        add_figure_data(tables["connections"], scores, queries, sets, reference, weighted_curves, context)
        return {**tables, **extra, "queries": queries_table(matches, queries, space, space.symbols(context))}


def _refuse(missing: str, options: dict[str, object]) -> None:
    """Refuse any of these options that is given, since it belongs to a setting that is ``missing``."""
    for flag, given in options.items():
        if given:
            raise InputError(f"{flag} belongs to {missing}. Add that, or leave it out.")


def _check_size(
    queries: int, sets: ProfileSets, classes: Classes | None, genes: int, score: Score, context: Context
) -> None:
    """Say how large the search is. Refuse it if its tables, or a set's 32-bit sums, would not fit."""
    profiles = len(sets.profiles)
    search = f"{ops.plural(queries, 'query', 'queries')} against {ops.plural(len(sets), 'set')}"
    rows = queries * (len(sets) + profiles if sets.grouped_by else len(sets))
    remedy = "Split the queries among runs, or keep fewer profiles with --where."
    size = rows * _BYTES_PER_ROW[score] + (queries * len(classes.names) * BYTES_PER_CLASS if classes else 0)
    context.require_memory(size, f"Scoring {search}", remedy)
    line = f"{search}, of {ops.plural(profiles, 'profile')} and {genes:,} genes, by {score}."
    context.summarise(line, queries=queries, sets=len(sets), profiles=profiles, genes=genes)
    if score == "zhang" and (largest := int(sets.sizes.max())) > (limit := (2**31 - 1) // (2 * genes)):
        raise InputError(
            f"The set {sets.names[int(sets.sizes.argmax())]} has {largest:,} profiles, and with "
            f"{genes:,} genes the limit is {limit:,}. Add a column to --group-by, or use --where."
        )
