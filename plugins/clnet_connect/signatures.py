"""Gathering a run's signatures from its options, and pairing up with down."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from clnet import Context, GeneNames, Signature, Signatures


def gather(
    signed: Sequence[Signatures],
    up: Signatures | None,
    down: Signatures | None,
    genes: GeneNames,
    context: Context,
    **settings: Any,
) -> list[Signature]:
    """Read the signatures with the ``settings`` of ``Signatures.read``."""

    def read(signatures: Signatures, **own: Any) -> list[Signature]:
        return signatures.read(genes, context, pair=False, **settings, **own)

    sides = [read(each, sign=sign) for each, sign in ((up, 1), (down, -1)) if each]
    if [len(side) for side in sides] == [1, 1]:
        sides[1] = [replace(sides[1][0], name=sides[0][0].name)]
    alone = len(signed) == 1 and not sides
    parts = [read(each, unnamed="query" if alone else f"query{n}") for n, each in enumerate(signed, 1)]
    return Signature.paired((part for own in parts + sides for part in own), context)
