"""Connectivity mapping from start to end. The signature of ``connect`` is also its command line and help."""

from functools import partial
from typing import Annotated, Literal, cast

import numpy as np
from numpy.typing import NDArray

from clnet import Annotations, Context, GeneList, Grid, InputError, Matrix, Option, Signatures, Table, ops
from clnet_connect.backend import Walk
from clnet_connect.background import choose_background
from clnet_connect.centred_zhang import CentredZhang
from clnet_connect.enrichment import Enrichment
from clnet_connect.evidence import add_evidence
from clnet_connect.facts import SSCMAP, ProfileFacts
from clnet_connect.genes import Genes, Space
from clnet_connect.matching import as_queries, find_genes, genes_table
from clnet_connect.nulls import Rule
from clnet_connect.panel import Panel, choose_panel, normalising_groups
from clnet_connect.progression import shorten
from clnet_connect.reference import Reference
from clnet_connect.signatures import gather
from clnet_connect.summary import summarise
from clnet_connect.tables import make_tables
from clnet_connect.wording import counted
from clnet_connect.zhang import Zhang

Score = Literal["zhang", "wtcs", "ks", "xsum"]
Null = Literal["auto", "reference", "sscmap", "exact", "saddlepoint", "monte-carlo"]
_DRAWS, _EXTREMES = 100_000, 500
_WALKS = {"wtcs": Walk.WEIGHTED_ES, "ks": Walk.KS, "xsum": Walk.XSUM}
_BYTES_PER_ROW = {"zhang": 110, "wtcs": 90, "ks": 90, "xsum": 60}
_FULL_BACKGROUND = 100
_MAX_PADJ = 0.05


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
        Option("Keep profiles, as in cell_id=MCF7,A375 or 'tas>0.2'. May repeat.", group="Reference"),
    ] = None,
    group_by: Annotated[
        list[str] | None, Option("The annotations that make a set, or none. For sscMap: drug,dose,cell.")
    ] = None,
    show: Annotated[
        list[str] | None, Option("Annotations to add to the tables, or none.", group="Output")
    ] = None,
    name_separator: Annotated[
        str | None,
        Option("Cut the profiles' names into the annotations 0, 1, 2 and so on.", group="Reference"),
    ] = None,
    ranked: Annotated[
        bool | None,
        Option(
            "The reference holds signed ranks already; by default, if it is sscMap's folder.",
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
        Option("Write only this many sets from each end, for each query.", least=1, group="Output"),
    ] = None,
    matrix: Annotated[bool, Option("Also write scores.tsv, of sets by queries.", group="Output")] = False,
) -> dict[str, Table | Grid]:
    """Find the treatments that mimic or reverse a gene signature (Lamb et al. 2006; Zhang and Gant 2008).

    INPUT is the reference: a matrix of changes in expression with a profile in each column, or sscMap's
    folder of .ref.tab files. Writes connections.tsv, from the best mimic to the best reverser.

    Example: clnet run connect level5.gctx -s deseq2.csv --annotations sig_info.txt --gene-annotations
    gene_info.txt --group-by pert_iname
    """
    if not (signature or up or down):
        raise InputError("Give a signature with --signature, or its genes with --up and --down.")
    of_zhang = {
        f"null {null}": null not in ("auto", "reference"),
        "stability": stability,
        "progression": progression,
        "ordered": ordered,
    }
    _check_belongs("--score zhang", score == "zhang", **of_zhang, ranked=ranked)
    _check_belongs("--null monte-carlo", null == "monte-carlo", draws=draws != _DRAWS)
    _check_belongs(
        "--score wtcs", score == "wtcs", no_weighted=not weighted, ncs_by=ncs_by, background=background
    )
    _check_belongs("--score xsum", score == "xsum", extremes=extremes != _EXTREMES)
    if name_separator == "":
        raise InputError("--name-separator is empty. Give the text between the fields, such as _.")
    context.digits = 12 if score == "zhang" else 8

    with context.stage("prepare"):
        space = Genes(data, gene_annotations, gene_space, genes, context)
        read = partial(gather, genes=space.names, context=context, max_padj=max_padj, min_lfc=min_lfc)
        listed, rival_lists = (
            read(signature or [], up, down, split_by=split_by),
            read(background or [], None, None),
        )
        found = find_genes(listed, space, max_genes, context)
        queries = as_queries(found, space, ordered if score == "zhang" else False, context)
        rivals = as_queries(find_genes(rival_lists, space, max_genes, context), space, False, context)
        if not any(each.tested for each in listed + rival_lists) and (max_padj != _MAX_PADJ or min_lfc):
            raise InputError(
                "--max-padj and --min-lfc apply to a table with columns such as logFC and FDR, and no "
                "signature is one. Leave them out; --max-genes shortens any signature."
            )
        facts = ProfileFacts(data, annotations, name_separator, context)
        panel = choose_panel(data, facts, where, group_by, show, context)
    sizes = f"{counted(len(queries), 'query', 'queries')} against {counted(len(panel.sets), 'set')}"
    size = len(queries) * (len(panel.sets) + panel.grouped * len(panel.profiles)) * _BYTES_PER_ROW[score]
    context.require_memory(
        size, f"Scoring {sizes}", "Split the queries among runs, or keep fewer profiles with --where."
    )
    if ranked and space.kept is not None:
        raise InputError("In a smaller gene space the profiles must be ranked anew. Leave out --ranked.")
    ranked = data.format == SSCMAP and space.kept is None if ranked is None else ranked
    reference = Reference(data, space.kept, ranked)
    with context.stage("prepare"):
        reference.check_signs(panel.columns, context)
    context.summarise(
        f"{sizes}, of {counted(len(panel.profiles), 'profile')} and {space.count:,} genes, by {score}.",
        queries=len(queries),
        sets=len(panel.sets),
        profiles=len(panel.profiles),
        genes=space.count,
    )

    more: dict[str, Table] = {}
    if score == "zhang":
        _check_set_sizes(panel, reference.genes)
    if null == "auto" or null == "reference":
        context.depends_on("significance by the reference null")
        with context.stage("prepare"):
            others = choose_background(reference, facts, panel, context.seed)
        method: Zhang | CentredZhang | Enrichment
        if score == "zhang":
            method = CentredZhang(reference, panel, others, context)
        else:
            groups = _ncs_groups(facts, panel, ncs_by, score == "wtcs", context)
            walk = _WALKS[score] if weighted else Walk.PLAIN_ES
            method = Enrichment(reference, panel, others, walk, extremes, groups, context)
    else:
        method = Zhang(reference, panel, Rule(null, draws, context.seed, len(panel.sets)), context)
    if isinstance(method, Enrichment):
        if background:
            _name_background(background, len(rivals), context)
        scores = method.scores(queries, rivals)
    else:
        if progression:
            queries, more["progression"] = shorten(queries, progression, method, context)
        scores = method.scores(queries, stability)
    with context.stage("tables"):
        summarise(scores, queries, panel, context)
        tables, by_value = make_tables(scores, queries, panel, top, matrix), score == "wtcs" and weighted
        add_evidence(cast(Table, tables["connections"]), scores, queries, panel, reference, by_value, context)
        return {**tables, **more, "queries": genes_table(found, queries, space)}


def _check_set_sizes(panel: Panel, genes: int) -> None:
    """Refuse a set whose summed ranks would not fit in 32 bits."""
    if (largest := int(panel.sizes.max())) > (most := (2**31 - 1) // (2 * genes)):
        raise InputError(
            f"The set {panel.sets[int(panel.sizes.argmax())]} has {largest:,} profiles, and with "
            f"{genes:,} genes the limit is {most:,}. Add a column to --group-by, or use --where."
        )


def _ncs_groups(
    facts: ProfileFacts, panel: Panel, ncs_by: list[str] | None, has_ncs: bool, context: Context
) -> NDArray[np.intp]:
    titles, groups = normalising_groups(facts, panel, ncs_by if has_ncs else ["none"])
    if has_ncs:
        within = f"each {' and '.join(titles)} ({counted(groups.max() + 1, 'group')})" if titles else ""
        context.summarise(f"NCS is normalised within {within or 'all the profiles'}.")
    return groups


def _check_belongs(setting: str, chosen: bool, **given: object) -> None:
    for name, value in given.items():
        if value and not chosen:
            raise InputError(f"--{name.replace('_', '-')} belongs to {setting}. Add that, or leave it out.")


def _name_background(background: list[Signatures], count: int, context: Context) -> None:
    sources = ops.examples(each.source for each in background)
    context.summarise(
        f"Tau compares with the {counted(count, 'signature')} of {sources}, so it is not clue.io's.",
        background=count,
    )
    if count < _FULL_BACKGROUND:
        context.warn(
            f"{sources}: with {counted(count, 'signature')}, tau moves in steps of {100 / count:.3g}. Add "
            "more."
        )
