"""The programs that ``--project`` names: a result of ``programs``, a run of cNMF, or one table of spectra."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from clnet import EarlierResult, Grid, InputError, Matrix, Result, Table, ops, read_matrix
from clnet_nmf.arrays import Doubles, Indices
from clnet_nmf.programs.counts import MILLION
from clnet_nmf.programs.saved import result_around
from clnet_nmf.ranks import folders_of

_OF_CNMF = re.compile(
    r"(.+)\.(?:gene_spectra_tpm|gene_spectra_score|starcat_spectra|spectra|usages)"
    r"\.(k_(\d+)\.dt_\w+)(?:\.consensus)?\.txt(\.gz)?"
)
_LEAST_TPM = 1e5  # the sum of a spectrum in TPM; one in units of sd comes to a few thousand at most
_ROUNDING = 1e-3
_Choice = TypeVar("_Choice")


@dataclass(frozen=True)
class Reference:
    """Saved programs, with their ``spectra`` as ``genes`` by ``programs``, and what is known of their fit."""

    source: str
    programs: Sequence[str]
    genes: Sequence[str]
    spectra: Doubles
    in_tpm: bool  # or else in units that the new cells must settle
    factorised: Indices | None = None  # the genes of the fit
    sd: Doubles | None = None  # of those genes' TPM in the original cells
    cells: int | None = None  # how many those were
    batch_column: str | None = None
    batch_spectra: dict[str, Doubles] = field(default_factory=dict)  # of the factorised genes
    symbols: dict[str, str] = field(default_factory=dict)
    top_genes: Table | None = None

    def as_tpm(self) -> "Reference":
        """Scale spectra that are a multiple of TPM, so that the median program sums to a million."""
        if self.in_tpm:
            return self
        spectra = self.spectra * MILLION / np.median(self.spectra.sum(axis=0))
        return replace(self, spectra=spectra, in_tpm=True)


def read_reference(earlier: EarlierResult, rank: int | None) -> Reference:
    """Read the programs. Of several k, ``rank`` chooses one. A file leads to the run that it is part of."""
    path, source = earlier.path, earlier.source
    if earlier.result is not None:
        reference = _of_result(earlier.result, source, rank)
    elif path and (found := result_around(path)):
        result, own_rank = found
        reference = _of_result(result, source, own_rank or rank)
    elif earlier.matrix:
        reference = _beside_in_cnmfs_run(earlier.matrix, path) or _of_table(earlier.matrix)
    else:
        reference = _of_cnmfs_folder(Path(path or ""), source, rank)
    if rank not in (None, len(reference.programs)):
        raise InputError(f"{source} has {len(reference.programs)} programs, and -k is {rank}. Leave out -k.")
    return reference


def _of_result(result: Result, source: str, rank: int | None) -> Reference:
    record = result.record
    folders = {k: folder for k, folder in folders_of(result).items() if f"{folder}spectra" in result}
    if record["algorithm"] != "programs" or not (folders or "spectra" in result):
        remedy = "Give the result of the run of programs that found them."
        if record["algorithm"] == "nmf":
            remedy = "To project on its W, use clnet run nmf --project."
        raise InputError(f"{source}: this result of {record['algorithm']} holds no spectra. {remedy}")
    advised = record["findings"].get("recommended_k")
    folder = _choose(folders, rank or (advised if advised in folders else None), source) if folders else ""
    tpm, factorised = result.grid(f"{folder}spectra_tpm"), result.grid(f"{folder}spectra").columns
    has_batches, symbols = f"{folder}batch_spectra" in result, "figure_data/gene_symbols"
    scales = result.columns("gene_scales") if "gene_scales" in result else None
    own = (
        _spectra_by_batch(result.grid(f"{folder}batch_spectra"), tpm.rows, factorised, source)
        if has_batches
        else {}
    )
    return Reference(
        source=source,
        programs=tpm.rows,
        genes=tpm.columns,
        spectra=tpm.values.T,
        in_tpm=True,
        factorised=_places(factorised, tpm.columns, source),
        sd=scales["tpm_sd"][_places(factorised, scales["gene"].tolist(), source)] if scales else None,
        cells=record["findings"]["cells"],
        batch_column=record["options"]["batch"] if has_batches else None,
        batch_spectra=own,
        symbols=dict(zip(*result.columns(symbols).values(), strict=True)) if symbols in result else {},
        top_genes=result.columns(f"{folder}top_genes"),
    )


def _choose(by_rank: dict[int, _Choice], rank: int | None, source: str) -> _Choice:
    if rank is None and len(by_rank) == 1:
        (rank,) = by_rank
    if rank is None or rank not in by_rank:
        ranks = ", ".join(map(str, sorted(by_rank)))
        raise InputError(f"{source} has programs for k = {ranks}. Choose one of those with -k.")
    return by_rank[rank]


def _of_cnmfs_folder(folder: Path, source: str, rank: int | None) -> Reference:
    by_rank: dict[int, list[Path]] = {}
    for file in sorted(folder.glob("*.gene_spectra_tpm.*")):
        if named := _OF_CNMF.fullmatch(file.name):
            by_rank.setdefault(int(named[3]), []).append(file)
    if not by_rank:
        raise InputError(
            f"{source}: this folder has no run.json of clnet, and no *.gene_spectra_tpm.*.txt of cNMF. Give "
            "a result of programs, the folder of one of cNMF's runs, or a table such as spectra_tpm.tsv."
        )
    file, *others = files = _choose(by_rank, rank, source)
    if others:
        names = ops.examples(each.name for each in files)
        raise InputError(
            f"{source} has several sets of programs at that k: {names}. Name one of these files."
        )
    tpm = read_matrix(file, transpose=False)
    return _beside_in_cnmfs_run(tpm, file) or _of_table(tpm)


def _beside_in_cnmfs_run(given: Matrix, file: Path | None) -> Reference | None:
    """Read the TPM spectra beside one of cNMF's files, with the genes and the sd that the others tell."""
    if not (file and (named := _OF_CNMF.fullmatch(file.name))):
        return None

    def read(kind: str, ending: str = "") -> Matrix | None:
        other = file.with_name(f"{named[1]}.{kind}.{named[2]}{ending}.txt{named[4] or ''}")
        if other == file:
            return given
        return read_matrix(other, transpose=False) if other.is_file() else None

    tables = read("gene_spectra_tpm"), read("starcat_spectra"), read("spectra", ".consensus")
    tpm, over_sd, consensus = (table and _of_table(table) for table in tables)
    if not (tpm and (scaled := over_sd or consensus)):
        return None
    factorised, sd = _places(scaled.genes, tpm.genes, tpm.source), None
    if over_sd:  # each is a TPM spectrum, scaled to a million, over the genes' sd
        sums = (tpm.spectra * MILLION / tpm.spectra.sum(axis=0))[factorised].sum(axis=1)
        loaded = over_sd.spectra.any(axis=1) & (sums > 0)
        factorised, sd = factorised[loaded], sums[loaded] / over_sd.spectra[loaded].sum(axis=1)
    usages = read("usages", ".consensus")
    return replace(tpm.as_tpm(), factorised=factorised, sd=sd, cells=len(usages.genes) if usages else None)


def _of_table(table: Matrix) -> Reference:
    """Take a table of spectra, whose longer side has the genes, without a spreadsheet's closing totals."""
    programs, genes, spectra = table.genes, table.samples, table.values.T
    if len(programs) > len(genes):
        programs, genes, spectra = genes, programs, spectra.T
    if _ends_in_total(spectra):
        genes, spectra = genes[:-1], spectra[:-1]
    if _ends_in_total(spectra.T):
        programs, spectra = programs[:-1], spectra[:, :-1]
    remedy = "Give spectra_tpm.tsv, cNMF's gene_spectra_tpm file, or the folder that it is in."
    if spectra.min() < 0:
        gene, program = np.argwhere(spectra < 0)[0]
        raise InputError(
            f"{table.source}: program {programs[program]} has {spectra[gene, program]:g} for {genes[gene]}. "
            f"Spectra are never negative, so these may be gene scores. {remedy}"
        )
    sums = spectra.sum(axis=0)
    if not sums.all():
        raise InputError(f"{table.source}: program {programs[sums.argmin()]} is all zero. Remove it.")
    genes_repeat = len(set(genes)) < len(genes)
    if genes_repeat or 2 * len(programs) > len(genes):
        fault = "genes repeat" if genes_repeat else f"it is {len(programs):,} by {len(genes):,}"
        raise InputError(f"{table.source}: this is no table of spectra, since {fault}. {remedy}")
    return Reference(table.source, programs, genes, spectra, in_tpm=bool(np.median(sums) >= _LEAST_TPM))


def _ends_in_total(rows: Doubles) -> bool:
    """Tell whether the last row is the sum of the others, but for rounding."""
    return len(rows) > 2 and bool(np.abs(rows[-1] - rows[:-1].sum(axis=0)).sum() < _ROUNDING * rows[-1].sum())


def _spectra_by_batch(
    table: Grid, programs: Sequence[str], genes: Sequence[str], source: str
) -> dict[str, Doubles]:
    """Take ``batch_spectra`` apart, into each batch's genes by programs."""
    values = table.values[:, _places(genes, table.columns, source)]
    return {
        name: values[_places([f"{name}/{program}" for program in programs], table.rows, source)].T
        for name in dict.fromkeys(row.rpartition("/")[0] for row in table.rows)
    }


def _places(names: Sequence[str], genes: Sequence[str], source: str) -> Indices:
    place_of = {gene: place for place, gene in enumerate(genes)}
    if absent := [name for name in names if name not in place_of]:
        raise InputError(
            f"{source}: one of its tables lacks what the others have: {ops.examples(absent)}. "
            "Restore the files as the run wrote them."
        )
    return np.array([place_of[name] for name in names])
