"""How a case of the check can end, and what that means for its algorithm."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Status = Literal["same", "within", "unchecked", "differs", "error", "crashed", "hung", "stopped"]
Standing = Literal["passed", "unchecked", "failed"]


@dataclass(frozen=True)
class Verdict:
    """The outcome of one case. ``case`` is empty if the algorithm did not get as far as one."""

    algorithm: str
    case: str
    status: Status
    detail: str = ""
    within: float | None = None  # the tolerance, and the largest difference in the same unit
    difference: float | None = None

    @property
    def has_passed(self) -> bool:
        return self.status in ("same", "within")

    @property
    def has_failed(self) -> bool:
        return not self.has_passed and self.status != "unchecked"


def standings(verdicts: Iterable[Verdict]) -> dict[str, Standing]:
    """Judge each algorithm. It has passed if one of its cases has, and none has failed."""
    found: dict[str, Standing] = {}
    for each in verdicts:
        if each.has_failed:
            found[each.algorithm] = "failed"
        elif found.setdefault(each.algorithm, "unchecked") == "unchecked" and each.has_passed:
            found[each.algorithm] = "passed"
    return found
