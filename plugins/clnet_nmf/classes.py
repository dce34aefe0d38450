"""The samples' known classes, and how well clusters match them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Annotations, Context, InputError, Matrix, ops
from clnet_nmf.wording import listing

_DRAWS, _DRAWN_CELLS = (20, 1000), 1 << 20


@dataclass(frozen=True)
class Classes:
    """A class for each of the data's samples; "" where it is unknown."""

    title: str
    values: NDArray[np.object_]

    def known(self, samples: NDArray[np.intp]) -> int:
        return int(np.count_nonzero(self.values[samples] != ""))

    def misclassified(self, samples: NDArray[np.intp], clusters: NDArray[Any]) -> int:
        """How many of these samples are outside their cluster's most common class."""
        codes, groups = self._coded(samples, clusters)
        return int(_misplaced(codes[None], groups)[0])

    def by_chance(self, samples: NDArray[np.intp], clusters: NDArray[Any], seed: int) -> float:
        """Return the mean of ``misclassified`` when the classes are shuffled among these samples."""
        codes, groups = self._coded(samples, clusters)
        draws = int(np.clip(_DRAWN_CELLS // len(codes), *_DRAWS))
        keys = ops.random_keys(seed, [f"nmf:chance:{draw}" for draw in range(draws)], len(codes))
        return float(_misplaced(codes[keys.argsort(axis=1)], np.sort(groups)).mean())

    def _coded(self, samples: NDArray[np.intp], clusters: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Number the classes and the clusters of the samples that have a class."""
        known = self.values[samples] != ""
        codes = np.unique(self.values[samples][known], return_inverse=True)[1]
        return codes, np.unique(clusters[known], return_inverse=True)[1]


def _misplaced(codes: NDArray[np.intp], groups: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each row of class ``codes``, count those outside their group's most common."""
    classes = int(codes.max()) + 1
    cells = (int(groups.max()) + 1) * classes
    counts = (np.bincount(groups * classes + row, minlength=cells).reshape(-1, classes) for row in codes)
    return np.array([len(groups) - each.max(axis=1).sum() for each in counts])


def find_classes(
    data: Matrix, table: Annotations | None, column: str | None, samples: NDArray[np.intp], context: Context
) -> Classes | None:
    """From a table, or else from the data's own annotations. Some of ``samples`` must have one."""
    if table is None and column is None:
        return None
    if table:
        source, columns = table.source, table.of_samples(data, context)
    else:
        source = data.source
        columns = {
            title: ["" if value is None or value != value else str(value) for value in values]
            for title, values in data.sample_annotations.items()
        }
    if column is None:
        column = next((title for title in columns if _could_classify(columns[title])), next(iter(columns)))
        others = [title for title in columns if title != column]
        if others:
            context.note(
                f"{source}: the classes are {column}. --class-column takes another {listing(others)}."
            )
    elif column not in columns:
        remedy = (
            f"Choose among its columns {listing(list(columns), 20)}." if columns else "Give --classes FILE."
        )
        raise InputError(f"{source}: there is no column {column} about the samples. {remedy}")
    classes = Classes(column, np.array(columns[column], object))
    if len(set(classes.values[samples]) - {""}) < 2:
        raise InputError(
            f"{source}: {column} gives a class to {classes.known(samples):,} of the {len(samples):,} "
            "samples, and a comparison needs at least two classes. Give a row for each sample, named as "
            "in the matrix, or choose another --class-column."
        )
    return classes


def _could_classify(values: list[str]) -> bool:
    """Tell whether a column has several classes, of which some repeat."""
    present = list(filter(None, values))
    return 1 < len(set(present)) < len(present)
