"""Where a table of text begins and ends: its captions, its header and the notes below it.

A matrix's header is known by the numbers below it. These tables may have none, so their reader gives hints.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median_high

from clnet.errors import shorten
from clnet.read.table.cells import is_missing, is_number, is_whole
from clnet.read.table.coded import Cells
from clnet.read.table.fields import trimmed
from clnet.read.table.signs import TRUTH, direction, sign_of
from clnet.read.vocabulary import bare, is_corner_title

_HEAD_ROWS, _MOST_CAPTIONS, _MOST_NOTES = 200, 40, 20


@dataclass(frozen=True)
class Hints:
    """What is known of a table: a pattern for its ``bare`` titles, and a test for names among its data.

    ``header`` says that its first row is one unless that holds such a name.
    """

    titles: str = "(?!)"
    is_name: Callable[[str], bool] = lambda cell: False
    header: bool = False

    def is_title(self, cell: str) -> bool:
        return bool(re.fullmatch(self.titles, bare(cell))) or is_corner_title(cell) or direction(cell)[1] != 0


def is_value(cell: str) -> bool:
    """Tell whether a cell is a number, a direction, or yes or no."""
    return is_number(cell) or sign_of(cell) is not None or (len(cell) > 1 and cell.lower() in TRUTH)


class Outline:
    """``header`` has a title for each column, or is empty. The data are the rows from ``start`` to ``end``."""

    def __init__(self, cells: Cells, hints: Hints, titled: bool) -> None:
        """With ``titled``, the first row is sure to be the header."""
        self._cells, self._hints, count = cells, hints, len(cells.widths)
        self.header, self.start, self.end = list[str](), 0, count
        self._head = [trimmed(cells.row(row)) or [""] for row in range(min(count, _HEAD_ROWS))]
        if titled or not count:
            self.header, self.start = cells.row(0) if count else [], min(count, 1)
            return
        self._head = self._head[: self._find_end()]
        self.start, place = self._find_start()
        if place is not None:
            self.header = self._with_corner(cells.row(place))
        elif self._is_commented_header(comment := cells.comments.get(self.start, [])):
            self.header = comment
        for rows, where in (
            (range(self.start if place is None else place), "above"),
            (range(self.end, count), "below"),
        ):
            if rows:
                first = shorten(" ".join(filter(None, cells.row(rows[0]))))
                message = f"{cells.log.unit}s {where} the table are skipped ({len(rows):,}), from {first!r}."
                say = (
                    cells.log.note if where == "above" and self._count_titles(self.header) else cells.log.warn
                )
                say("skipped captions", message, line=int(cells.lines[rows[0]]))

    def _measure(self, rows: list[list[str]]) -> None:
        """Take the usual width, the usual number of filled cells and the columns of values from these rows."""
        self._width = median_high(map(len, rows))
        self._filled = median_high(len(row) - row.count("") for row in rows)
        columns = (
            [row[at] for row in rows if at < len(row) and row[at]] for at in range(min(self._width, 200))
        )
        self._valued = [at for at, cells in enumerate(columns) if 2 * sum(map(is_value, cells)) > len(cells)]

    def _has_values(self, row: list[str]) -> bool:
        """pandas calls an untitled column 0."""
        cells = [row[at] for at in self._valued if at < len(row) and row[at] not in ("", "0")]
        return any(is_value(cell) or is_missing(cell) for cell in cells)

    def _has_name(self, row: list[str]) -> bool:
        return (bool(row[0]) and self._hints.is_name(row[0])) or any(
            map(self._hints.is_name, filter(None, row[1:]))
        )

    def _find_end(self) -> int:
        """Notes follow an empty line, and are unlike the rows."""
        cells, lines = self._cells, self._cells.lines
        tail = range(max(2, self.end - _MOST_NOTES), self.end)
        gaps = [row for row in tail if lines[row] > lines[row - 1] + 1]
        for end in [*gaps, self.end]:
            body = self._head[:end]
            self._measure(body[len(body) // 2 :])
            rows = (trimmed(cells.row(row)) for row in range(end, self.end))
            if end == self.end or (self._filled > 1 and all(map(self._is_note, rows))):
                self.end = end
                break
        return self.end

    def _is_note(self, row: list[str]) -> bool:
        unlike = len(row) != self._width or bool(self._valued)
        return unlike and not self._has_values(row[:1] * (len(row) > 1) + row[1:]) and not self._has_name(row)

    def _count_titles(self, row: list[str]) -> int:
        """Genes such as TF and SET are spelled like titles, but beside other genes or above themselves."""
        cells = list(filter(None, row))
        count = sum(self._hints.is_title(cell) and not (is_value(cell) and cell != "0") for cell in cells)
        if {1, -1} <= {direction(cell)[1] for cell in cells} and not any(map(sign_of, self._head[-1])):
            return len(cells)
        like_genes = count < len(cells) and all(cell.isupper() for cell in cells)
        return 0 if like_genes or self._recurs(row) else count

    def _recurs(self, row: list[str]) -> bool:
        return any(row[:1]) and any(other[0] == row[0] and other != trimmed(row) for other in self._head)

    def _is_caption(self, place: int) -> bool:
        row, widths = self._head[place], self._cells.widths
        filled = len(row) - row.count("")
        cut_up = self._cells.separator != "\t" and widths[place] > widths[place + 1 : self.end].max()
        return bool(
            (filled == 1 < self._filled and len(row) < self._width)
            or 2 * filled <= self._filled > 3
            or cut_up
        )

    def _find_start(self) -> tuple[int, int | None]:
        """Return the first row of data, and the row of the header if there is one."""
        head, hints = self._head, self._hints
        if len(head) == 1:
            return (1, 0) if 1 < len(head[0]) == self._count_titles(head[0]) else (0, None)
        last = min(len(head) - 1, _MOST_CAPTIONS)
        last = next((at for at in range(last) if head[at][0] and self._is_data(at)), last)
        fitting = [at for at in range(last) if not self._is_caption(at)]
        first = (fitting or [last])[0]
        valued = next((at for at in fitting if self._has_values(head[at]) and not hints.header), last)
        counts = {
            at: self._count_titles(head[at]) for at in range(last) if at in fitting or len(head[at]) > 1
        }
        # Further down it takes two titles to be a header, since the rows above it would be lost.
        worded = self._filled > 1 and bool(self._valued)
        sure = [
            at
            for at, count in counts.items()
            if (count > 1 and not any(is_number(cell) and cell != "0" for cell in head[at]))
            or (count and at in fitting and at < valued and (at == first or worded or self._are_prose(at)))
        ]
        if sure:
            return (best := max(sure, key=lambda at: (counts[at], len(head[at])))) + 1, best
        if first and self._width == 2 and len(head[first - 1]) == 1 and " " not in head[first - 1][0]:
            return first, first - 1  # R's write.table of one column
        if self._is_commented_header(self._cells.comments.get(0, [])):
            return 0, None
        above = [at for at in fitting if at < valued and (hints.header or not self._recurs(head[at]))]
        if above and self._valued and not hints.header:
            return above[-1] + 1, above[-1]
        unnamed_corner = not head[first][0] or self._is_short(self._cells.row(first), first + 1)
        if above[:1] == [first] and (hints.header or unnamed_corner):
            return first + 1, first
        return first, None

    def _is_commented_header(self, comment: list[str]) -> bool:
        return len(comment) == self._cells.widths[0] > 1 and self._count_titles(comment) > 0

    def _is_data(self, place: int) -> bool:
        """A gene may be called Symbol or TF, so a name counts only beside something that is no title."""
        row = self._head[place]
        return self._has_name(row) and not 1 < len(row) == self._count_titles(row)

    def _are_prose(self, end: int) -> bool:
        return all(" " in " ".join(row) and not self._count_titles(row) for row in self._head[:end])

    def _is_short(self, header: list[str], start: int) -> bool:
        below = self._head[start:]
        return bool(below) and {len(row) for row in below} == {len(trimmed(header)) + 1}

    def _with_corner(self, header: list[str]) -> list[str]:
        """R's write.table gives the rows' names no title. But a last column may lack one, too."""
        widths = self._cells.widths[self.start : self.end]
        titles, rows = trimmed(header), self._head[self.start :]
        if not (titles and titles[0] and len(widths) and (widths == len(titles) + 1).all()):
            return header
        ids = all(is_whole(row[1]) and row[1] != "1" for row in rows if row[1:2] and not is_missing(row[1]))
        numbered = all(is_whole(row[0]) for row in rows)
        names_first = len(titles) > 1 and is_corner_title(titles[0]) and not numbered
        if len(header) > len(titles):  # a spreadsheet has filled up the header
            keep = names_first or not self._is_short(header, self.start)
        else:
            keep = self._width == max(map(len, rows)) == len(titles) or (
                names_first and 1 in self._valued and not ids
            )
        return header if keep else ["", *titles]
