"""Telling apart the contrasts or signatures that are stacked in one table."""

import re

import numpy as np
from numpy.typing import NDArray

from clnet.errors import examples
from clnet.read.table.cells import is_absent
from clnet.read.table.signs import sign_of
from clnet.read.table.text_table import Floats, TextTable
from clnet.read.vocabulary import alike

SET = r"set|query|signature|contrast|comparison|cluster"
GROUP = r"group|cell(type|line)|(seurat)?clusters?(id)?|ident|leiden|louvain|condition|treatment|sample[12]"
_OF_GENES = r".*(chr|strand|biotype|genetype|transcripttype|signif|status|description|family|tier).*|sig"
_GENE_FACT = re.compile(r"chr\w+|protein.coding|[\W_]+", re.IGNORECASE)
_LEAST_ROWS = 3  # in a group that only the content shows
_MANY_REPEATS = 0.2  # a share of the rows


def group_rows(
    table: TextTable, of_genes: int, signs: Floats, figures: list[int], split_by: list[str] | None = None
) -> dict[str, NDArray[np.intp]]:
    """Return each group's rows by its name. A table that is not stacked has one group, called "".

    ``signs`` are the rows' directions, or 0 where they do not count. The ``figures`` are no candidates.
    """
    if split_by:
        if absent := [title for title in split_by if title not in (*table.header, "none")]:
            table.fail(f"--split-by names {absent[0]!r}, but the columns are {table.named(*table.columns)}.")
        columns = [table.header.index(title) for title in split_by if title in table.header]
    else:
        free = [column for column in table.columns if column != of_genes and column not in figures]
        columns = _splitting_columns(table, of_genes, signs, free)
    codes = table.joined_codes(columns)
    groups = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    groups.sort(key=lambda rows: rows[:1].tolist())
    if len(groups) > 1 and columns != table.find(SET)[:1]:
        message = f"its rows are told apart by {table.named(*columns)}, in {len(groups):,} groups."
        table.log.note("split rows", message)
    return {"_".join(cell for c in columns for cell in table.cells(c, rows[:1])): rows for rows in groups}


def _splitting_columns(table: TextTable, of_genes: int, signs: Floats, free: list[int]) -> list[int]:
    """A title says so, or the column repeats the genes, or it runs in blocks that are numbered."""
    undirected = [c for c in free if table.titles[c] == "set" or not _has_directions(table, c)]
    named = [column for column in table.find(SET) if column in undirected][:1]
    few = [c for c in undirected if c not in named and _may_group(table, c)]
    titled = [c for c in table.find(GROUP) if c in undirected and not _follows_signs(table, c, signs)]
    few = sorted({*few, *table.find(GROUP)}.intersection(undirected), key=lambda c: (c not in titled, c))

    def repeats(columns: list[int]) -> int:
        return len(table) - int(table.joined_codes([of_genes, *named, *columns]).max(initial=-1)) - 1

    before, after = repeats([]), repeats(few)
    if before >= max(_MANY_REPEATS * len(table), 4 * after, 1):
        for column in few[::-1]:
            others = [each for each in few if each != column]
            few = others if repeats(others) <= after + before // 20 else few
        return sorted([*named, *few])
    if chosen := named or [c for c in titled if len(table.distinct(c)) > 1 or table.titles[c] == "group"]:
        return chosen
    blocks = [c for c in few if _runs_in_blocks(table, c, signs) and not _follows_signs(table, c, signs)]
    numbered = [c for c in blocks if all(alike(cell, table.distinct(c)[0]) for cell in table.distinct(c))]
    if blocks and not numbered:
        title = table.named(blocks[0])
        table.fail(
            f"the column {title} ({examples(table.distinct(blocks[0]), 3)}) may tell several contrasts "
            f"apart. If it does, title it contrast, or give connect --split-by {title}. If the genes "
            "belong together, remove it, or give --split-by none."
        )
    return numbered[:1]


def _has_directions(table: TextTable, column: int) -> bool:
    signs = set(map(sign_of, set(table.sample(column))))
    return {1, -1} <= signs or (None not in signs and any(signs))


def _may_group(table: TextTable, column: int) -> bool:
    """Few values, of which none is missing, and no fact about genes such as a chromosome or a yes or no."""
    if not table.has_header or re.fullmatch(_OF_GENES, table.titles[column]) or table.holds_truths(column):
        return False
    values = table.distinct(column)
    few = 1 < len(values) <= len(table) // _LEAST_ROWS
    return few and not any(is_absent(value) or _GENE_FACT.fullmatch(value) for value in values)


def _follows_signs(table: TextTable, column: int, signs: Floats) -> bool:
    """Tell whether a column only says, in any words, which genes go up and which down."""
    up, down = (set(table.codes(column)[signs == sign].tolist()) for sign in (1, -1))
    return bool(up - down) and bool(down - up) and len(up & down) <= 1


def _runs_in_blocks(table: TextTable, column: int, signs: Floats) -> bool:
    codes = table.codes(column)[signs != 0]
    sizes = np.unique(codes, return_counts=True)[1]
    in_blocks = 1 < len(sizes) == np.count_nonzero(np.diff(codes)) + 1
    return bool(in_blocks and sizes.min() >= _LEAST_ROWS and not table.holds_values(column))
