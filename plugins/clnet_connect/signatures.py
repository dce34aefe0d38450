"""Reading signatures: weighted tables such as ``.sig``, plain lists and GMT, and pairing up with down."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from clnet import Context, InputError, Sheet, ops
from clnet_connect.backend import Floats
from clnet_connect.columns import Columns
from clnet_connect.differential import Cutoffs, is_differential, read_differential
from clnet_connect.genes import Genes
from clnet_connect.listed import Listed, goes_both_ways
from clnet_connect.roles import gene_column, no_direction, weight_column
from clnet_connect.titles import MISSING, RATIO, SIGNIFICANCE, UNSIGNED, WEIGHT, direction, weight

_MEMBERSHIP = re.compile(r",\d*\.?\d+$")  # as in Enrichr's "TP53,1.0"


class Reader:
    """``has_cut`` says whether any table had p-values to which the cut-offs applied."""

    def __init__(self, genes: Genes, cutoffs: Cutoffs, context: Context) -> None:
        self._genes, self._cutoffs, self._context = genes, cutoffs, context
        self.has_cut = False

    def read(
        self, signed: Sequence[Sheet], up: Sheet | None = None, down: Sheet | None = None
    ) -> list[Listed]:
        sides = [self._one(sheet, "query", sign) for sheet, sign in ((up, 1), (down, -1)) if sheet]
        if [len(side) for side in sides] == [1, 1]:
            sides[1][0].name = sides[0][0].name
        unnamed = (
            ["query"] if len(signed) == 1 and not sides else [f"query{n}" for n in range(1, len(signed) + 1)]
        )
        parts = [
            part for sheet, name in zip(signed, unnamed, strict=True) for part in self._one(sheet, name, 0)
        ]
        whole = self._paired([*parts, *(part for side in sides for part in side)])
        return [replace(each, most=self._cutoffs.max_genes or each.most) for each in whole]

    def _one(self, sheet: Sheet, unnamed: str, sign: int) -> list[Listed]:
        if not any(map(any, sheet.rows)):
            raise InputError(f"{sheet.source}: there are no genes in it. Give at least one.")
        name = PurePath(sheet.name).stem or unnamed
        if direction(name)[1] * sign < 0:
            flag = "--up" if sign > 0 else "--down"
            self._context.warn(f"{sheet.source} is given with {flag}, but its name says the opposite.")
        if _is_gmt(sheet):
            return [
                _listed(cells[0], [(_MEMBERSHIP.sub("", gene), row) for gene in cells[2:]], sheet, sign)
                for row, cells in enumerate(sheet.rows)
            ]
        table = Columns(sheet, self._genes)
        if is_differential(table):
            self.has_cut = True
            signatures = read_differential(table, name, self._genes, self._cutoffs, self._context)
            return [_as_side(each, sign) for each in signatures] if sign else signatures
        if sides := _side_by_side(table):
            if sign:
                raise _not_one_side(sheet.source)
            return [
                _listed(name, [(gene, at + table.skipped) for at, gene in enumerate(cells)], sheet, way)
                for way, cells in sides.items()
            ]
        if _is_heap(table, self._genes):
            members = [(gene, row) for row, cells in enumerate(sheet.rows) for gene in cells]
            return [_listed(name, members, sheet, sign)]
        return self._of_table(table, name, sign)

    def _of_table(self, table: Columns, name: str, sign: int) -> list[Listed]:
        sheet, first, of_weights = table.sheet, table.skipped, weight_column(table)
        of_genes = gene_column(table, self._genes, [of_weights], self._context)
        names, sets = table.cells(of_genes), table.by_set(name)
        if of_weights is not None and _tells_no_direction(table, of_weights):
            if not sign:
                raise no_direction(table)
            of_weights = None
        if len(table.titles) > 2 + (table.set_column is not None):
            weighed = "" if of_weights is None else f", and their weights from {table.named([of_weights])}"
            self._context.note(
                f"{sheet.source}: the genes are taken from {table.named([of_genes])}{weighed}."
            )
        if of_weights is None:
            return [
                _listed(own, [(names[p], p + first) for p in at], sheet, sign) for own, at in sets.items()
            ]

        values = _finite_weights(table, of_weights, names)
        if unnamed := len(names) - table.counts(of_genes).total():
            self._context.warn(f"{sheet.source}: rows that name no gene are left out ({unnamed:,}).")
            sets = {own: [p for p in at if names[p] in table.counts(of_genes)] for own, at in sets.items()}
        signatures = [
            Listed.of(own, sheet, [p + first for p in at], [names[p] for p in at], values[at], weighted=True)
            for own, at in sets.items()
        ]
        if sign:
            return [_as_side(each, sign) for each in signatures]
        self._voice_doubts(table, of_weights, values)
        return signatures

    def _voice_doubts(self, table: Columns, column: int, values: Floats) -> None:
        source = table.sheet.source
        if table.titles[column] == "weight" or (np.abs(values) == 1).all():
            return
        if column not in table.find(WEIGHT) and (values >= 0).all() and (values % 1).any():
            self._context.warn(
                f"{source}: no weight is below 0, so every gene goes up. If they are ratios or p-values, "
                "give log fold changes instead."
            )
        if unused := table.find(SIGNIFICANCE):
            self._context.warn(
                f"{source}: every gene is taken, whatever its {table.named(unused)}. For a cut-off, give "
                "columns such as logFC and FDR."
            )

    def _paired(self, parts: list[Listed]) -> list[Listed]:
        whole: dict[str, Listed] = {}
        for part in parts:
            earlier = whole.setdefault(part.name, part)
            if earlier is part:
                continue
            if earlier.sign * part.sign >= 0:
                raise InputError(
                    f"{ops.examples([earlier.source, part.source])}: two signatures are called "
                    f"{ops.examples([part.name])}. Rename one. A file that has both up and down sets goes "
                    "with --signature."
                )
            whole[part.name] = earlier.joined(part)
        signs = Counter(part.sign for part in parts)
        lone = [each for each in whole.values() if each.sign]
        if lone and signs[1] and signs[-1]:
            self._context.warn(
                f"Some lists have no partner of their name in the other direction ({len(lone):,}), and are "
                f"scored alone: {ops.examples(each.name for each in lone)}."
            )
        return list(whole.values())


def _listed(name: str, members: list[tuple[str, int]], sheet: Sheet, sign: int) -> Listed:
    """Without a sign, a name that ends in _DN or _DOWN gives one. Any other list goes up."""
    name, own = direction(name)
    sign, named = sign or own or 1, [(gene, row) for gene, row in members if gene.lower() not in MISSING]
    genes, rows = [gene for gene, _ in named], [row for _, row in named]
    return Listed.of(name or "query", sheet, rows, genes, sign / np.arange(1, len(genes) + 1), sign=sign)


def _as_side(listed: Listed, sign: int) -> Listed:
    """A table that is given as the up or the down list. Its weights only put it in order."""
    if goes_both_ways(listed.weights):
        raise _not_one_side(listed.source)
    places = np.argsort(np.argsort(-np.abs(listed.weights), kind="stable"))
    weights = sign * (listed.weights != 0) / (1 + places)
    return replace(
        listed, name=direction(listed.name)[0] or "query", weights=weights, weighted=False, sign=sign
    )


def _not_one_side(source: str) -> InputError:
    return InputError(f"{source} has genes of both directions. Give it with --signature.")


def _tells_no_direction(table: Columns, column: int) -> bool:
    sizes = column in table.find(f"{RATIO}|rank") and not (table.weights(column) < 0).any()
    return sizes or column in table.find(f"{SIGNIFICANCE}|{UNSIGNED}")


def _finite_weights(table: Columns, column: int, names: list[str]) -> Floats:
    values = table.directed(table.weights(column))
    for place in np.flatnonzero(~np.isfinite(values))[:1]:
        raise InputError(
            f"{table.place(place)}: the weight of {ops.examples([names[place]])} is "
            f"{ops.examples([table.cells(column)[place]])!r}. Give a finite number, above 0 for a gene that "
            "goes up and below 0 for one that goes down."
        )
    return values


def _side_by_side(table: Columns) -> dict[int, list[str]]:
    """By sign, the cells of two columns that are titled as up and down."""
    signs = {column: sign for column, title in enumerate(table.header) if (sign := direction(title)[1])}
    if set(signs.values()) != {1, -1}:
        return {}
    if len(signs) > 2:
        raise InputError(
            f"{table.place()}: several columns list genes of one direction ({table.named(list(signs))}). "
            "Keep one that goes up and one that goes down, or give the sets as GMT."
        )
    return {sign: table.cells(column) for column, sign in signs.items()}


def _is_gmt(sheet: Sheet) -> bool:
    named = all(len(row) > 2 and all(direction(row[0])) for row in sheet.rows)
    return named or sheet.name.lower().endswith(".gmt")


def _is_heap(table: Columns, genes: Genes) -> bool:
    """Names side by side, as they are pasted. Entrez ids are numbers too, but no weight of theirs is."""
    rows = table.sheet.rows
    others = [cell for row in rows for cell in row[1:] if cell]
    if table.skipped or not others or any(weight(cell) in (1, -1) for cell in others):
        return False
    whole = all(weight(cell) is None or cell.isdecimal() for cell in others)
    uneven = len({sum(map(bool, row)) for row in rows}) > 1 or (len(rows) == 1 and len(others) > 1)
    words = all(weight(cell) is None for cell in others)
    if not (whole and (uneven or words)):
        return False
    title, known = genes.best_labels(others)
    same = title == genes.best_labels(row[0] for row in rows)[0]
    return same and (len(rows) == 1 or 2 * known > len(set(others)))
