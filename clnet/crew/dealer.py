"""Which items a free worker gets next."""

from collections.abc import Iterable


class Dealer:
    """A worker starts with the ``least``. Then it gets about ``seconds`` of work, and at most half of what is
    left for one of its speed, so that all end together. ``taken`` runs are never dealt.
    """

    def __init__(
        self, count: int, taken: Iterable[slice], workers: int, least: int, most: int, seconds: float
    ) -> None:
        edges = [0, *(edge for run in sorted(taken, key=_start) for edge in (run.start, run.stop)), count]
        self._free = [run for run in map(range, edges[::2], edges[1::2]) if run]
        self._least, self._most, self._seconds = least, most, seconds
        self._rates: dict[int, float | None] = dict.fromkeys(range(workers))

    def finished(self, worker: int, items: int, seconds: float) -> None:
        self._rates[worker] = items / max(seconds, 1e-6)

    def deal(self, worker: int) -> slice | None:
        if not self._free or worker not in self._rates:
            return None
        size, rate = self._least, self._rates[worker]
        others = [each for number, each in self._rates.items() if number != worker]
        if not others and self._seconds == float("inf"):
            size = self._most
        elif rate:
            left = sum(map(len, self._free))
            faster = sum(each for each in others if each and each > 2 * rate)
            if min(size, left) * faster > 2 * left * rate:  # the others would end up waiting for this one
                del self._rates[worker]
                return None
            fair = left * rate / (rate + sum(each or rate for each in others)) / 2 if others else self._most
            size *= max(1, int(min(rate * self._seconds, fair)) // size)
        run = self._free.pop(0)
        size = min(size, self._most, len(run))
        if rest := run[size:]:
            self._free.insert(0, rest)
        return slice(run.start, run.start + size)


def _start(run: slice) -> int:
    return int(run.start)
