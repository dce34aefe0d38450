"""The ranks that ``-k`` asks for, and going through them."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

from clnet import ClnetError, Context, DeviceError, InputError

_Answer = TypeVar("_Answer")
_MOST = 100_000


def parse_ranks(texts: Iterable[str]) -> list[int]:
    """From ``3``, ``2-10`` or ``2,3,5``."""
    ranks: set[int] = set()
    for part in ",".join(texts).split(","):
        found = re.fullmatch(r"\s*([0-9]{1,9})(?:\s*[-:]\s*([0-9]{1,9}))?\s*", part)
        first, last = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
        if not 2 <= first <= last <= _MOST:
            raise InputError(
                f"-k is {part!r}. Give a rank from 2 to {_MOST:,}, a rising range such as 2-10, or a "
                "list such as 2,3,5."
            )
        ranks.update(range(first, last + 1))
    return sorted(ranks)


def check_rank(rank: int, shape: tuple[int, int], source: str, samples: str = "samples") -> None:
    if rank > min(shape):
        remedy = f"Lower -k to {min(shape):,} or less." if min(shape) > 1 else "NMF needs at least 2 of each."
        raise InputError(
            f"{source}: k = {rank} is too high for the {shape[0]:,} genes and {shape[1]:,} {samples} "
            f"that can be fitted. {remedy}"
        )


def each_rank(ranks: list[int], work: Callable[[int], _Answer], context: Context) -> dict[int, _Answer]:
    """A rank that fails costs no other, unless it is the device that fails: then the run can be resumed."""
    answers, failures = {}, {}
    for rank in ranks:
        try:
            answers[rank] = work(rank)
        except DeviceError:
            raise
        except ClnetError as error:
            failures[rank] = error
    if not answers:
        raise failures[ranks[0]]
    for rank, failure in failures.items():
        context.warn(f"There is no result for k = {rank}. {failure}")
    return answers
