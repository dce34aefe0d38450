"""The options that algorithms share.

An algorithm asks for one by using it as a parameter's type, as in ``batch: shared.Batch = None``, and passes
the value to ``clnet.select`` or ``clnet.prepare``. The message, the record in ``run.json`` and the report's
figure of depth then come by themselves.

``Export`` needs only to be declared, and clnet then writes the h5ad. ``networks.Export`` includes it. An
option that is named export and has another type stays the algorithm's own.
"""

from typing import Annotated, Literal

from clnet.api.options import ExportOption, Option
from clnet.inputs.annotations import Annotations

__all__ = ["Batch", "Export", "GeneAnnotations", "Normalise", "SampleAnnotations", "Where"]

_GROUP = "Samples"

SampleAnnotations = Annotated[
    Annotations | None, Option("A table about the samples, with a column of their names.", group=_GROUP)
]
Where = Annotated[
    list[str] | None, Option("Keep samples, as in tissue=liver,lung or 'age>40'. May repeat.", group=_GROUP)
]
GeneAnnotations = Annotated[
    Annotations | None, Option("A table about the genes. Other inputs may use its names.", group=_GROUP)
]
Batch = Annotated[
    str | None, Option("Compare samples only within their batch, which this annotation names.", group=_GROUP)
]
Normalise = Annotated[
    bool | None,
    Option(
        "Remove depth, or take the values as they are. By default the values decide.",
        group=_GROUP,
        former_default=False,
    ),
]
Export = Annotated[
    list[Literal["h5ad"]] | None,
    ExportOption("Also write annotated.h5ad, the input with the results, for scanpy.", group="Output"),
]
