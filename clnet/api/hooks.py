"""What a plugin tells clnet. A plugin is a module named in the entry point group ``clnet``."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, get_args

import pluggy

from clnet.read.compression import uncompressed_name
from clnet.results.orientation import Orientation

if TYPE_CHECKING:
    from clnet.data.matrix import Matrix
    from clnet.data.tables import Grid, Table
    from clnet.results.result import Result

PLUGIN_API = 4
"""A number that rises when plugins gain something. A plugin's ``CLNET_API`` is the one that it needs.

That is 1 unless it is set, and gives all that is not listed here.

API 2
    ``select``, ``prepare``, ``counts_layer``, ``Expression``, ``clnet.shared`` and ``clnet.networks``;
    ``GeneSets``, ``Signatures``, ``Signature``, ``GeneNames`` and ``GeneList.count_in``;
    ``Context.depends_on`` and ``choose_backend``; a device's ``is_nvidia`` and ``has_matrix_units``; the
    ``out`` of ``Buffer.read``; the ``narrow`` of ``Matrix.blocks``; the conversion of a kernel's numbers;
    ``Algorithm.revision``, ``Algorithm.cases`` and ``Case``; ``Option.former_default``; the ``absent`` of
    ``Report.viewer``; ``gene_symbols``, ``Symbols``, ``Report.symbols`` and the ``genes`` of that class's
    methods. In ``clnet.ops``: ``DeviceExpression``, ``DeviceRanks``, ``GeneSorter``, ``SharedFactors``,
    ``annotation_of``, ``annotation_texts``, ``check_samples``, ``drop_constant_genes``, ``for_each``,
    ``gene_ranks``, ``importing``, ``meeting``, ``nearest_first``, ``null_order``, ``one_blas_thread``,
    ``plural``, ``random_permutations``, ``row_blocks``, ``signed_ranks``, ``sort_genes`` and
    ``stable_order``.
API 3
    ``Algorithm.tables``, ``shared.Export`` and ``Result.annotate``; ``EarlierResult``; ``add_matrix``;
    ``find_counts``; ``Matrix.sparse_blocks`` and ``is_sparse``; ``ops.batches_of`` and ``depth_columns``.
API 4
    ``Report.switch``; the ``floors`` of ``Report.table``; the ``meanings``, ``highest_first`` and ``groups``
    of ``Report.viewer``; ``ops.joined`` and ``leaders``.
"""

_LONGEST_SIGNATURE = 4096
_OWN_ENDINGS = {"tsv", "csv", "txt", "tab", "dat", "xlsx", "gct", "gctx", "h5", "h5ad", "loom", "mtx", "npy"}
_OWN_ENDINGS |= {"parquet", "feather", "arrow", "zip", "tar"}

hookspec = pluggy.HookspecMarker("clnet")
hookimpl = pluggy.HookimplMarker("clnet")
"""Marks a plugin's hooks, as ``@clnet.hookimpl``. Its module has one or both of them.

``clnet_algorithms()`` returns a list of ``Algorithm``, and ``clnet_formats()`` a list of ``Format``.
"""


@dataclass(frozen=True, kw_only=True)
class Algorithm:
    """An algorithm's entry in the list. Its code is named as ``module:function`` and imported only to run.

    Parameters
    ----------
    name, summary
        The word after ``clnet run``, and a sentence for the list of algorithms.
    function
        ``f(data: Matrix, context: Context, *, options...) -> Mapping[str, Table | Grid]``. Its docstring is
        the algorithm's help, in which a paragraph that starts "Example: " is set apart. A table named
        ``counts`` is saved as ``counts.tsv``, and ``k2/W`` goes in a subfolder.
    demo
        ``f(seed: int) -> Demo``, for ``clnet demo NAME``.
    report
        ``f(result: Result, report: Report)``, which fills the page. Without one the page has the summary, the
        warnings, the tables' first rows and the options. It gets no matrix, and often runs in another
        process, so keep what else it needs with ``Context.add_figure_data``.
    tuning
        ``f(engine: Engine)``, which returns by name the jobs that ``clnet tune`` times: functions without
        arguments that build and run the kernels, and return or yield their answers as arrays. A job is called
        many times, so keep it to a fraction of a second, with the same answer every time. The work-group
        sizes of its kernels are tried, and so are the values that it gives to ``Engine.choose``.
    cases
        ``f(engine: Engine)``, which returns by title each ``Case`` that ``clnet check`` runs on that device
        and on NumPy. Without it the check runs the demo, which passes only with equal results, and is left
        unjudged if floats differ by under 1e-4.
    revision
        Raise it when a correction changes the results. ``--resume`` then does not take a result of an earlier
        revision for finished. It keeps a checkpoint's work: ``Context.depends_on`` outdates that.
    tables
        What the tables are about, for ``Result.annotate`` and ``--export h5ad``: "samples in rows", "samples
        in columns", "genes in rows", "genes in columns", "edges" or "left out". A key is a table's name
        without its folder, and may hold ``*``. Results that were saved earlier follow this too.

    Where tables go in an AnnData
    -----------------------------
    "samples in rows", "genes in rows"
        To ``obsm`` and ``obs``, or to ``varm``. The names are a ``Grid``'s rows, or a table's first column.
        Keep them in the matrix's order, which tells repeated names apart.
    "samples in columns", "genes in columns"
        The same, turned. The names are the table's columns.
    "edges"
        To ``uns``, and each gene's number of edges to ``varm``. The first two columns have the regulator and
        the target.
    "left out"
        Nowhere. This is for a table that is too large, or repeats another.
    Not listed
        To ``uns``.

    If ``tables`` is None, the labels decide. A table is about samples or genes if its first column is titled
    sample, cell, barcode or gene and repeats no name, or if most labels of its rows or columns are the
    AnnData's. Labels that are numbers count only if there is one for each sample or gene of the run, and
    either they or the AnnData's include all of the other. Other tables go to ``uns``, if they have at most 5
    million rows.
    """

    name: str
    summary: str
    function: str
    demo: str | None = None
    report: str | None = None
    tuning: str | None = None
    cases: str | None = None
    revision: int = 1
    tables: Mapping[str, Orientation] | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        kinds = get_args(Orientation)
        if not isinstance(self.tables, Mapping | None) or not {*(self.tables or {}).values()} <= {*kinds}:
            raise ValueError(f"the tables of {self.name} must be a dict whose values are among {kinds}")


@dataclass(frozen=True, kw_only=True)
class Format:
    """An input format that a plugin adds.

    Plugins are asked before clnet's own readers, so claim no more than is yours. An ending that clnet reads
    itself needs a signature too, and a file that two formats claim is an error.

    Parameters
    ----------
    name, summary
        A word and a sentence for ``clnet list-algorithms``.
    function
        ``f(path: Path)``, named as ``module:function``. It gets the file decompressed, and returns a
        DataFrame, an AnnData, a ``Matrix`` or an array, to which the reading options then apply. A ``Matrix``
        cannot hold missing values or repeated genes, so for those return a DataFrame. Raise ``InputError``
        for a bad file. Any other error is reported with the file's and the package's names.
    endings, signature
        It takes the files that have one of these endings, in any case, and start with these bytes, at most
        4,096. Both are judged after unpacking, and either may be left out. Only a format without a signature
        takes folders. Standard input has no name, so only a format without endings takes it.
    """

    name: str
    summary: str
    function: str
    endings: Sequence[str] = ()
    signature: bytes = b""

    def __post_init__(self) -> None:
        listed = isinstance(self.endings, Sequence) and not isinstance(self.endings, str)
        if not listed or not all(re.fullmatch(r"(\.\w+)+", e) for e in self.endings):
            raise ValueError(f"the endings of {self.name} must be a list, such as ['.abc']")
        for ending in self.endings:
            if uncompressed_name(f"file{ending}") != f"file{ending}":
                raise ValueError(
                    f"clnet unpacks {ending} files itself, so give {self.name} the ending inside"
                )
        if not isinstance(self.signature, bytes) or len(self.signature) > _LONGEST_SIGNATURE:
            raise ValueError(f"the signature of {self.name} must be at most {_LONGEST_SIGNATURE} bytes")
        if not self.signature and not self.endings:
            raise ValueError(f"the format {self.name} needs endings or a signature")
        if not self.signature and (taken := [e for e in self.endings if e[1:].lower() in _OWN_ENDINGS]):
            raise ValueError(f"clnet reads {taken[0]} files itself, so {self.name} needs a signature too")


@dataclass(frozen=True, kw_only=True)
class Demo:
    """A simulated job with a known answer.

    Parameters
    ----------
    data, options
        What the algorithm is run with.
    judge
        Says in a sentence how much of the answer a result holds.
    files
        Texts by file name, which are saved beside the result and the matrix.
    """

    data: "Matrix"
    judge: "Callable[[Result], str]"
    options: Mapping[str, object] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Case:
    """A small job with which ``clnet check`` compares a device with NumPy.

    Keep it to a second or two on NumPy. One that launches no kernel, or whose result is empty, is reported as
    not checked.

    Parameters
    ----------
    data, options
        As for ``clnet.run``. The seed is 0.
    within
        The share of its column's largest size by which a float may differ. All else must be equal.
    tables
        The names of the tables to compare, if rounding may change the others. The default is all, with any
        files.
    device_memory
        The most megabytes to use, so that a small job is cut into tiles or streamed.
    function
        ``f(data, context, **options)``, which gets the data as it is and returns tables. It runs in place of
        the algorithm, for a step that no small run reaches.
    """

    data: Any
    options: Mapping[str, object] = field(default_factory=dict)
    within: float = 0
    tables: Sequence[str] = ()
    device_memory: float | None = None
    function: "Callable[..., Mapping[str, Table | Grid]] | None" = None


@hookspec
def clnet_algorithms() -> Iterable[Algorithm]:  # type: ignore[empty-body]
    """Return the algorithms that this plugin provides. Import nothing heavy: every command calls this."""


@hookspec
def clnet_formats() -> Iterable[Format]:  # type: ignore[empty-body]
    """Return the input formats that this plugin provides. Every algorithm and command then reads them."""
