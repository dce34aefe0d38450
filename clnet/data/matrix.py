"""The expression matrix that every algorithm takes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clnet.data import storage
from clnet.data.checksum import content_sha256
from clnet.data.listing import NOTEBOOK_COLUMNS, NOTEBOOK_ROWS, notebook_html
from clnet.data.sparse_on_disk import SparseOnDisk
from clnet.data.storage import OnDisk, Stored, is_on_disk, is_sparse
from clnet.data.tables import Grid
from clnet.util.errors import InputError
from clnet.util.threads import thread_map
from clnet.util.wording import examples, shorten

if TYPE_CHECKING:
    from scipy.sparse import csc_array, sparray, spmatrix

_READING_THREADS = 16  # each works up to two sparse blocks ahead, which makes about 0.5 GB in all


@dataclass(frozen=True)
class Origin:
    """Where a matrix came from, and what was done to it on the way."""

    path: str | None = None
    sha256: str | Callable[[], str] | None = None  # a function, if it is still to be computed
    format: str = "Matrix"
    details: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)  # the reading options that were given
    steps: list[dict[str, Any]] = field(default_factory=list)
    reopen: "Callable[[], Matrix] | None" = None  # lets another MPI rank open values that stay on disk
    layers: "Mapping[str, Callable[[], Matrix]]" = field(default_factory=dict)  # read the file's other layers
    all_samples: tuple[str, ...] = ()  # as they were before some were left out, as by --where
    kept_samples: NDArray[np.intp] | None = None  # the matrix's own, as indices into all_samples

    def checksum(self) -> str | None:
        """Return the file's SHA-256, and wait for it if need be. Data that is no file has none."""
        return self.sha256() if callable(self.sha256) else self.sha256


class Matrix:
    """An expression matrix: finite numbers, read-only, with distinct genes in rows and samples in columns.

    Parameters
    ----------
    values
        A dense or sparse array. Float64 values are not copied, so leave them unchanged while it is in use.
    genes, samples
        Labels for the rows and the columns, kept as tuples of text. By default they count from "0".
    gene_annotations, sample_annotations
        Columns of metadata by name, each an array with a value for every gene or sample. Those of a text
        format are text, and missing text is "".
    source
        What messages call the matrix.
    """

    def __init__(
        self,
        values: "ArrayLike | sparray | spmatrix | storage.Borrowed",
        genes: Iterable[object] | None = None,
        samples: Iterable[object] | None = None,
        *,
        gene_annotations: Mapping[str, ArrayLike] | None = None,
        sample_annotations: Mapping[str, ArrayLike] | None = None,
        source: str = "the matrix",
    ) -> None:
        self.source = source
        if hasattr(values, "columns") and genes is None and samples is None:
            raise InputError(f"{source}: this table's labels would be lost. Give it to clnet.read_matrix.")
        self.held: Stored = storage.as_stored(values, source)  # to pass on without loading it
        rows, columns = self.held.shape
        self.genes = tuple(map(str, range(rows) if genes is None else genes))
        self.samples = tuple(map(str, range(columns) if samples is None else samples))
        self._check_labels()
        self.gene_annotations = self._checked_annotations(gene_annotations, rows)
        self.sample_annotations = self._checked_annotations(sample_annotations, columns)
        self.origin = Origin()
        if not is_on_disk(self.held):
            self._check_finite(self.held, range(columns))

    def __repr__(self) -> str:
        return f"<Matrix of {len(self.genes):,} genes by {len(self.samples):,} samples, from {self.source}>"

    def _repr_html_(self) -> str:
        genes, samples = self.genes[:NOTEBOOK_ROWS], self.samples[:NOTEBOOK_COLUMNS]
        corner = Grid(self.peek(range(len(samples)), range(len(genes))).T, genes, samples, "gene")
        return notebook_html(repr(self)[1:-1], {"The first values": corner})

    def __getstate__(self) -> dict[str, Any]:
        """An open file cannot be pickled, so values that are on disk go along."""
        state = {name: value for name, value in vars(self).items() if name != "values"}
        state["held"] = self.values if isinstance(self.held, OnDisk) else self.storage
        state["origin"] = replace(self.origin, sha256=self.origin.checksum(), layers={})
        return state

    @property
    def storage(self) -> Stored:
        """The values as an array, dense or sparse, or as ``OnDisk``. Not public."""
        return self.load_if_sparse().held

    def load_if_sparse(self) -> "Matrix":
        """Load and check any sparse values that are still on disk, and return the matrix. Not public."""
        if isinstance(held := self.held, SparseOnDisk):
            self._check_finite(held.whole(), range(len(self.samples)))
            self.held = held.whole()
        return self

    @cached_property
    def values(self) -> NDArray[np.float64]:
        """All the values, as a read-only float64 array.

        For a sparse matrix or a large HDF5 file it is made on first use, and takes memory.
        """
        self.held = storage.widened(self.storage)
        return self._read_only(storage.dense(self.storage, self.source), 0)

    @property
    def is_sparse(self) -> bool:
        """Whether the input is sparse. Unlike ``sparse``, this loads nothing."""
        return is_sparse(self.held) or isinstance(self.held, SparseOnDisk)

    @property
    def sparse(self) -> "csc_array[np.float64] | None":
        """A sparse input's values as a SciPy ``csc_array``, or None. Do not change them. A file is loaded."""
        if not is_sparse(self.storage):
            return None
        wide: csc_array[np.float64] = storage.widened(self.storage)
        self.held = wide
        return wide

    @property
    def title(self) -> str:
        """The name that its file gives the matrix or its column of labels, if any."""
        return str(self.origin.details.get("name") or self.origin.details.get("labels") or "")

    @property
    def format(self) -> str:
        """The identifier of what it was read from, such as "h5ad". The manual lists them, and they stay."""
        return self.origin.format

    def blocks(self, size: int | None = None, narrow: bool = False) -> Iterator[tuple[slice, NDArray[Any]]]:
        """Yield one block of samples after another, each as its slice and its dense values.

        A matrix that is sparse, or still on disk, is never dense as a whole.

        Parameters
        ----------
        size
            The samples in a block. By default a block has about four million values.
        narrow
            The values are float64, unless this lets a dense matrix that is held in float32 stay so.
        """
        if size is not None and size < 1:
            raise ValueError(f"a block holds at least one sample, not {size}")
        if not (narrow or is_sparse(self.storage)):
            self.held = storage.widened(self.storage)
        stored = self.storage
        for columns in storage.column_slices(stored.shape, size):
            block = (
                storage.as_float64(stored.read(columns)) if isinstance(stored, OnDisk) else stored[:, columns]
            )
            block = storage.dense(block, self.source) if is_sparse(block) else block
            yield columns, self._read_only(block, columns.start)

    def sparse_blocks(self) -> "Iterator[tuple[slice, csc_array[Any]]]":
        """Yield one block of samples after another, each as its slice and a sparse array of genes by samples.

        A block has up to about two million stored values, with sorted indices and no cell twice. It is
        float32 if that changes none of them, and else float64. It is a copy, which the caller may change.
        In a run that is given its path, a large HDF5 file that stores its values by sample is never held
        whole.
        """
        read, spans = storage.sparse_reader(self.held)
        is_unchecked = is_on_disk(self.held)

        def checked(span: slice) -> tuple[slice, Any]:
            block = read(span)
            if is_unchecked and not np.isfinite(block.data).all():
                self._check_finite(block, range(span.start, span.stop))
            return span, storage.with_entries(block, storage.narrowed(block.data))

        return thread_map(checked, spans, _READING_THREADS, ahead=2)

    def profiles(
        self,
        samples: ArrayLike,
        genes: ArrayLike | None = None,
        allocate: Callable[[tuple[int, int], type], NDArray[Any]] = np.empty,
    ) -> NDArray[Any]:
        """Return a row for each of some samples: in float32 if that changes no value, and else in float64.

        Parameters
        ----------
        samples, genes
            Indices: the samples' in rising order, and by default all genes'. Only these samples are read.
        allocate
            Makes the array to fill, from a shape and a type.
        """
        return self.load_if_sparse().peek(samples, genes, allocate)

    def peek(
        self,
        samples: ArrayLike,
        genes: ArrayLike | None = None,
        allocate: Callable[[tuple[int, int], type], NDArray[Any]] = np.empty,
    ) -> NDArray[Any]:
        """Return ``profiles``, and leave sparse values on disk. That pays for a single look. Not public."""
        stored, columns = self.held, np.asarray(samples, np.intp)
        kept = None if genes is None else np.asarray(genes, np.intp)
        if (np.diff(columns, prepend=-1, append=len(self.samples)) < 1).any():
            raise ValueError("profiles needs the positions of samples, in rising order")

        def fill(part: slice) -> bool:
            """Fill some of the rows, and tell whether their type holds the values exactly."""
            block = storage.read_columns(stored, columns[part])
            if is_on_disk(stored) and not np.isfinite(block).all():
                self._check_finite(block, columns[part])
            block = block.T if kept is None else block.T.take(kept, axis=1)
            with np.errstate(over="ignore"):
                rows[part] = block
            return np.can_cast(block.dtype, rows.dtype) or np.array_equal(rows[part], block)

        types = (np.float32, np.float64) if storage.may_fit_float32(stored, columns) else (np.float64,)
        for dtype in types:
            rows = allocate((len(columns), len(self.genes if kept is None else kept)), dtype)
            with closing(thread_map(fill, storage.slices_to_read(stored, columns))) as exact:
                if all(exact):
                    break
        return rows

    def with_values(self, values: Stored) -> "Matrix":
        """Return a matrix with the same labels and origin, and these values in its own kind of storage."""
        other = object.__new__(Matrix)
        vars(other).update({name: value for name, value in vars(self).items() if name != "values"})
        other.held, other.origin = values, replace(self.origin, reopen=None)
        return other

    def with_sample_annotations(self, more: Mapping[str, NDArray[Any]]) -> "Matrix":
        """Return a matrix that shares these values, and has ``more`` annotations. Not public."""
        other = self.with_values(self.held)
        other.sample_annotations = {**self.sample_annotations, **more}
        return other

    def _read_only(self, block: NDArray[np.float64], first_sample: int) -> NDArray[np.float64]:
        """Return a view that cannot be written to. Values from disk are checked only here, as they come."""
        if isinstance(self.storage, OnDisk):
            self._check_finite(block, range(first_sample, len(self.samples)))
        block = block.view()
        block.flags.writeable = False
        return block

    def _check_labels(self) -> None:
        if self.held.shape != (len(self.genes), len(self.samples)):
            raise InputError(
                f"{self.source}: the shape is {self.held.shape}, but there are {len(self.genes):,} gene "
                f"names and {len(self.samples):,} sample names. Give one for each row and each column."
            )
        if len(set(self.genes)) < len(self.genes):
            repeated = [gene for gene, count in Counter(self.genes).items() if count > 1]
            raise InputError(
                f"{self.source}: these genes have more than one row: {examples(repeated)}. "
                "Merge their rows, or give a DataFrame to read_matrix with duplicates=."
            )

    def _checked_annotations(
        self, annotations: Mapping[str, ArrayLike] | None, count: int
    ) -> Mapping[str, NDArray[Any]]:
        given = () if annotations is None else annotations.items()
        arrays = {str(name): np.asarray(values) for name, values in given}
        if wrong := [name for name, values in arrays.items() if values.shape != (count,)]:
            raise InputError(f"{self.source}: the annotation {wrong[0]} must have {count:,} values.")
        return arrays

    def _check_finite(self, values: Stored, samples: range | NDArray[np.intp]) -> None:
        rows, columns = storage.non_finite_cells(values)
        if len(rows):
            gene, sample = self.genes[rows[0]], self.samples[samples[columns[0]]]
            raise InputError(
                f"{self.source}: gene {shorten(gene)}, sample {shorten(sample)} is "
                f"{values[rows[0], columns[0]]}. Correct infinite values; for missing ones, read the data "
                "with --missing (in Python, missing=)."
            )

    def provenance(self) -> dict[str, Any]:
        """Describe the matrix for ``run.json``."""
        origin = self.origin
        return {
            "path": origin.path,
            "sha256": origin.checksum() or self.content_sha256(),
            "genes": len(self.genes),
            "samples": len(self.samples),
            "format": origin.format,
            **({"package": origin.details["package"]} if "package" in origin.details else {}),
            "options": dict(origin.options),
            "steps": list(origin.steps),
        }

    def content_sha256(self, whole: bool = False) -> str:
        """Return the checksum of the labels and values, as ``clnet.data.checksum`` defines it. Not public."""
        stored = self.values if isinstance(self.storage, OnDisk) else self.storage
        return content_sha256(self.genes, self.samples, stored, whole)
