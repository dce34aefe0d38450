"""The samples' known classes, and how well clusters match them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Annotations, Context, InputError, Matrix
from clnet_nmf.wording import listing


@dataclass(frozen=True)
class Classes:
    """A class for each of the data's samples; "" where it is unknown."""

    title: str
    values: NDArray[np.object_]

    def known(self, samples: NDArray[np.intp]) -> int:
        return int(np.count_nonzero(self.values[samples] != ""))

    def misclassified(self, samples: NDArray[np.intp], clusters: NDArray[Any]) -> int:
        """How many of these samples are outside their cluster's most common class."""
        known = self.values[samples] != ""
        codes = np.unique(self.values[samples][known], return_inverse=True)[1]
        groups = [codes[clusters[known] == cluster] for cluster in np.unique(clusters[known])]
        return sum(len(group) - int(np.bincount(group).max()) for group in groups)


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
        column = next(
            (title for title, values in columns.items() if len(set(values)) < len(values)),
            next(iter(columns)),
        )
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
