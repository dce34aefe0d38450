"""Signatures: tables of weights such as ``.sig``, tables of differential expression, lists and gene sets."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet.data.matching import GeneNames
from clnet.data.matrix import Matrix
from clnet.inputs.gene_sets import listed_sets
from clnet.inputs.sheet import Reading, Sheet, is_result
from clnet.inputs.signature_columns import find_genes, find_weights, is_unsigned, warn_of_weights
from clnet.read.formats import differential
from clnet.read.formats.differential import MAX_PADJ, NO_DIRECTION
from clnet.read.log import Correction
from clnet.read.table.cells import is_absent, is_whole
from clnet.read.table.groups import group_rows
from clnet.read.table.outline import is_value
from clnet.read.table.text_table import Floats, TextTable
from clnet.read.vocabulary import ADJUSTED, CHANGE, RATIO, TEST_RESULTS, split_direction
from clnet.util.errors import InputError
from clnet.util.messages import Messages
from clnet.util.package import RECORD
from clnet.util.wording import examples, shorten

_RESULT_TABLE = "signatures"


@dataclass(frozen=True)
class Signature:
    """The genes that go up or down in one condition, as their file lists them.

    Repeats are included. ``GeneList(signature.genes).find`` matches the genes to a matrix's.

    Parameters
    ----------
    name, source
        The signature's name, and what messages call its file.
    genes, weights
        A weight has its gene's direction, and a size that grows with the gene's importance.
    weighted, tested
        Whether the weights are the file's own, or come from p-values. Else they come from the genes' order.
    sign
        1 or -1 for a list of one direction that has no partner yet, and else 0.
    """

    name: str
    source: str
    genes: list[str]
    weights: NDArray[np.float64]
    weighted: bool = False
    tested: bool = False
    sign: int = 0

    @staticmethod
    def paired(parts: "Iterable[Signature]", context: Messages) -> "list[Signature]":
        """Join each list that goes up with the list of its name that goes down.

        Parameters
        ----------
        parts
            Signatures that were read with ``pair=False``, from any number of files.
        context
            The run's context, which gets a warning of lists without a partner.
        """
        whole: dict[str, Signature] = {}
        signs = set()
        for part in parts:
            signs.add(part.sign)
            if (earlier := whole.setdefault(part.name, part)) is part:
                continue
            if earlier.sign * part.sign >= 0:
                raise InputError(
                    f"{examples([earlier.source, part.source])}: two signatures are called "
                    f"{shorten(part.name)}. Rename one. A file that has both up and down sets goes with "
                    "--signature."
                )
            whole[part.name] = Signature(
                part.name,
                source=" and ".join(dict.fromkeys([earlier.source, part.source])),
                genes=earlier.genes + part.genes,
                weights=np.append(earlier.weights, part.weights),
                tested=earlier.tested or part.tested,
            )
        if (lone := [each.name for each in whole.values() if each.sign]) and {1, -1} <= signs:
            context.warn(
                f"Some lists have no partner of their name in the other direction ({len(lone):,}), and are "
                f"scored alone: {examples(lone)}."
            )
        return list(whole.values())


class Signatures:
    """The signatures of one file, as an option's type. Its ``name`` is the file's or the Series', or empty.

    It takes whatever ``connect -s`` does. Its ``source`` is what messages call it.

    Parameters
    ----------
    data
        A file, or any Python data that ``Sheet`` takes.
    """

    def __init__(self, data: Any, _reading: Reading | None = None) -> None:
        self._sheet = sheet = Sheet(data, _reading or Reading("the signature"))
        self.source = sheet.source
        self.name = sheet.name
        self.provenance = sheet.provenance
        if not sheet.cells.codes.any():
            sheet.cells.log.fail("there are no genes in it. Give at least one.")

    def read(
        self,
        genes: Matrix | GeneNames,
        context: Messages,
        *,
        max_padj: float = MAX_PADJ,
        min_lfc: float = 0,
        split_by: list[str] | None = None,
        sign: int = 0,
        unnamed: str = "query",
        pair: bool = True,
    ) -> list[Signature]:
        """Give the columns their meaning, and return the signatures.

        Parameters
        ----------
        genes, context
            A matrix, whose genes show which column names them, and the run's context. Give ``GeneNames`` in
            place of the matrix if annotations name the genes too.
        max_padj, min_lfc
            The cut-offs for a table of differential expression.
        split_by
            The columns that tell a table's signatures apart, or ``["none"]``. By default its content decides.
        sign
            1 or -1 if all the genes are known to go up or down.
        unnamed
            The name of a signature that has none.
        pair
            Join sets such as A_UP and A_DN. To pair across files, leave that to ``Signature.paired``.
        """
        stem = PurePath(self.name).stem
        _, sign_in_name = split_direction(stem)
        if sign_in_name * sign < 0:
            flag = "--up" if sign > 0 else "--down"
            context.warn(f"{self.source} is given with {flag}, but its name says the opposite.")
        names = genes if isinstance(genes, GeneNames) else GeneNames(genes.genes, genes.source, {})
        reader = _Reader(self._sheet.reporting_to(context, self), stem or unnamed, names, sign, split_by)
        parts = reader.read(max_padj, min_lfc)
        return Signature.paired(parts, context) if pair else parts


def signatures_in(data: Any) -> Any:
    """Return the table of signatures in a result or its folder. Anything else is given back as it is."""
    if is_result(data):
        if _RESULT_TABLE in data:
            return data[_RESULT_TABLE]
        source = f"This result of {data.record['algorithm']}"
    elif isinstance(data, str | os.PathLike) and os.path.isfile(Path(data, RECORD)):  # noqa: PTH113
        if os.path.lexists(file := Path(data, f"{_RESULT_TABLE}.tsv")):
            return file
        source = f"{os.fspath(data)}: this result"
    else:
        return data
    raise InputError(
        f"{source} has no {_RESULT_TABLE}.tsv. Give the result of a run that compares groups, or name one of "
        "this one's tables."
    )


@dataclass
class _Reader:
    """Finds which form a sheet has, and makes its signatures, not yet paired. See ``Signatures.read``."""

    sheet: Sheet
    name: str
    genes: GeneNames
    sign: int
    split_by: list[str] | None

    def read(self, max_padj: float, min_lfc: float) -> list[Signature]:
        if (sets := listed_sets(self.sheet)) is not None:
            return [self._of_list(each.name, each.genes) for each in sets]
        if self._is_pasted_list():
            return [self._of_list(self.name, [cell for row in self.sheet.rows for cell in row])]
        table = self.sheet.table(replace(differential.HINTS, is_name=self._is_in_matrix))
        if differential.is_differential(table):
            return self._of_tests(table, max_padj, min_lfc)
        signs = {c: sign for c, name in enumerate(table.header) if (sign := split_direction(name)[1])}
        if set(signs.values()) != {1, -1}:
            return self._of_weights(table)
        if len(signs) > 2:
            table.fail(
                f"several columns list genes of one direction ({table.describe(*signs)}). Keep one that "
                "goes up and one that goes down, or give the sets as GMT."
            )
        if self.sign:
            raise self._both_directions()
        return [self._of_list(self.name, table.cells(column), sign) for column, sign in signs.items()]

    def _is_in_matrix(self, name: str) -> bool:
        _, count = self.genes.best_labels([name])
        return count > 0

    def _is_gene(self, name: str) -> bool:
        """NA names no gene, unless the matrix has one of that name."""
        return not is_absent(name) or name in self._matrix_genes

    @cached_property
    def _matrix_genes(self) -> set[str]:
        return set(self.genes.labels[""])

    def _is_pasted_list(self) -> bool:
        """Tell whether the cells are just names side by side. Entrez ids are numbers, but 1 is a weight."""
        if self.sheet.has_header or self.sheet.cells.widths.max() < 2:
            return False
        head = self.sheet.head(200)
        later = [cell for row in head for cell in row[1:] if cell]  # the cells after each row's first
        numbers = list(filter(is_value, later))
        is_ragged = len({sum(map(bool, row)) for row in head}) > 1 or (len(head) == 1 and len(later) > 1)
        if not later or (numbers and not (is_ragged and all(map(is_whole, numbers)) and "1" not in numbers)):
            return False
        if any(map(differential.HINTS.is_column_name, head[0])) and not self._is_in_matrix(head[0][0]):
            return False
        labels_of_later, known = self.genes.best_labels(later)
        labels_of_first, _ = self.genes.best_labels(row[0] for row in head)
        return labels_of_later == labels_of_first and (len(head) == 1 or 2 * known > len(set(later)))

    def _of_list(self, name: str, genes: Sequence[str], sign: int = 0) -> Signature:
        """Weigh genes by their order. Without a sign they go up, unless the name ends in _DN or _DOWN."""
        name, sign_in_name = split_direction(name)
        sign = sign or self.sign or sign_in_name or 1
        genes = list(filter(self._is_gene, genes))
        weights = sign / np.arange(1, len(genes) + 1)
        return Signature(name or "query", self.sheet.source, genes, weights, sign=sign)

    def _of_tests(self, table: TextTable, max_padj: float, min_lfc: float) -> list[Signature]:
        """Take the genes of a table of differential expression that pass the cut-offs, by p-value."""
        tests = differential.read_differential(table)
        figures = table.find(TEST_RESULTS)
        if not table.find(ADJUSTED):
            message = "it has no adjusted p-values, so --max-padj applies to its raw ones."
            table.log.warn("raw p-values", message)
        sizes = np.abs(tests.change)
        ranks = np.argsort(np.lexsort((-sizes, -np.abs(tests.strength), tests.raw)))
        passing = (tests.adjusted <= max_padj) & (sizes >= min_lfc) & (sizes > 0)
        gene_column = find_genes(table, self.genes, [*figures, tests.change_column])
        rule = f"{table.describe(tests.adjusted_column)} of at most {max_padj:g}"
        rule += f" and a log fold change of at least {min_lfc:g}" if min_lfc else ""
        is_usual = table.find(f"{CHANGE}|{RATIO}") and not table.find("weight")
        table.log.note(
            "chose genes" if is_usual else Correction.APPLIED_CUT_OFF,  # that outdates older checkpoints
            f"{passing.sum():,} of its {len(table):,} rows have {rule}. Their genes are taken from "
            f"{table.describe(gene_column)} and their directions from "
            f"{table.describe(tests.change_column)}, by p-value.",
        )
        groups = self._groups(table, gene_column, np.sign(tests.change) / (1 + ranks), figures, passing)
        if not any(each.genes for each in groups):
            remedy = "Raise --max-padj" + (", or lower --min-lfc." if min_lfc else ".")
            if np.isnan(tests.adjusted).all():
                remedy = "None was tested: see the run that wrote the table."
            table.log.fail(f"no named gene has {rule}. {remedy}")
        return [self._with_given_sign(replace(each, tested=True)) for each in groups]

    def _of_weights(self, table: TextTable) -> list[Signature]:
        """Take all the genes of a table, with its weights if it has any."""
        column = find_weights(table, is_sig=self.sheet.name.lower().endswith(".sig"))
        figures = [] if column is None else [column]
        gene_column = find_genes(table, self.genes, figures)
        if column is not None and is_unsigned(table, column):
            if not self.sign:
                table.fail(NO_DIRECTION)
            column = None
        if len(table.columns) > 2:
            more = "" if column is None else f", and their weights from {table.describe(column)}"
            table.log.note("chose columns", f"the genes are taken from {table.describe(gene_column)}{more}.")
        if column is None:
            groups = self._groups(table, gene_column, np.ones(len(table)), figures)
            return [self._of_list(each.name, each.genes) for each in groups]
        weights = differential.directed(table, table.values(column, words=True))
        if np.isnan(weights).any():
            row = int(np.isnan(weights).argmax())
            wanted = ". Give a number, above 0 for a gene that goes up and below 0 for one that goes down."
            table.refuse(column, row, wanted, f"the weight of {shorten(table.cells(gene_column)[row])}")
        limit = 2 * np.abs(weights[np.isfinite(weights)]).max(initial=1)  # for infinity, as of a p-value of 0
        weights = weights.clip(-limit, limit)
        if not self.sign:
            warn_of_weights(table, column, weights)
        groups = self._groups(table, gene_column, weights, figures)
        return [self._with_given_sign(replace(each, weighted=True)) for each in groups]

    def _groups(
        self, table: TextTable, gene_column: int, weights: Floats, figures: list[int], passing: Any = None
    ) -> list[Signature]:
        """Make a signature of each group of rows, such as a contrast's. The ``figures`` define no groups.

        ``passing`` masks the rows of a table of tests that are kept. There, rows without a gene are usual.
        """
        cells = table.cells(gene_column)
        kept = np.ones(len(table), bool) if passing is None else passing
        usable = kept & np.array(list(map(self._is_gene, cells)), bool)
        if unnamed := np.count_nonzero(kept & ~usable):
            say = table.log.warn if passing is None else table.log.note
            say("dropped rows", f"rows that name no gene are left out ({unnamed:,}).")
        signs = np.where(kept, np.sign(weights), 0)
        signatures = []
        for name, rows in group_rows(table, gene_column, signs, figures, self.split_by).items():
            rows = rows[usable[rows]]
            genes = [cells[row] for row in rows.tolist()]
            signatures.append(Signature(name or self.name, self.sheet.source, genes, weights[rows]))
        return signatures

    def _with_given_sign(self, signature: Signature) -> Signature:
        """If the table is given as the up or the down list, let its weights only put it in order."""
        if not self.sign:
            return signature
        if (signature.weights < 0).any() and (signature.weights > 0).any():
            raise self._both_directions()
        ranks = np.argsort(np.argsort(-np.abs(signature.weights), kind="stable"))
        weights = np.where(signature.weights != 0, self.sign / (1 + ranks), 0.0)
        name, _ = split_direction(signature.name)
        return replace(signature, name=name or "query", weights=weights, weighted=False, sign=self.sign)

    def _both_directions(self) -> InputError:
        return InputError(f"{self.sheet.source} has genes of both directions. Give it with --signature.")
