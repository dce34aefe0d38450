"""From bytes to numbered lines, in any encoding and with any line ending."""

import codecs
import io
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from charset_normalizer import from_bytes

from clnet.errors import shorten
from clnet.read import limits
from clnet.read.source import PIECE_BYTES, Source

PADDING = " \xa0\ufeff\u200b\x1a"
_BLANK = PADDING + "\t\n"
_PLAIN = re.compile("[\t\n\r -~]")
# Letters that seldom occur in UTF-8, except where the two bytes of a Chinese character happen to be valid.
_RARE = re.compile("[\u0180-\u0217\u021c-\u02ff\u0460-\u058f\u0700-\u07ff]")
_ADVICE = "Save it as UTF-8, or if all of it is in one encoding, name that with --encoding."


class Line(NamedTuple):
    number: int
    text: str


def _readings(content: bytes, *encodings: str) -> dict[str, str]:
    """Decode in each encoding that fits. The library's ranking is left off, as it misjudges short names."""
    matches = from_bytes(content, 1, 4, math.inf, list(encodings), preemptive_behaviour=False)
    return {codecs.lookup(match.encoding).name: str(match) for match in matches}


def _wide_encoding(head: bytes, named: str | None) -> str | None:
    """Return the form of UTF-16 or UTF-32 that a file starts in, if any."""
    for end in (len(head) // 2 * 2, len(head) // 2 * 2 - 2):  # one of them cuts no character in half
        for name, text in _readings(head[:end], "utf_16", "utf_32", "utf_16_le", "utf_16_be").items():
            plain = 0 if "\0" in text else len(_PLAIN.findall(text))  # other bytes give next to no ASCII
            if name in ("utf-16", "utf-32") or plain > max(len(text) // 10, head.count(b"\n") // 2):
                return name
    return named if named and named.lower().endswith(("le", "be")) and b"\0" in head else None


def is_text(head: bytes, encoding: str | None) -> bool:
    """Tell text from a binary format, whose first numbers hold zero bytes."""
    return b"\0" not in head[:16] or bool(_wide_encoding(head, encoding))


def as_text(content: bytes) -> str:
    """Decode a label of a binary format: UTF-8, or else Windows-1252."""
    readings = {"utf-8": content.decode()} if content.isascii() else _readings(content, "utf_8")
    return readings.get("utf-8") or content.decode("cp1252", "replace")


class Text:
    """A file's text. What has no mark and is not UTF-8 or UTF-16 is read as named, or as Windows-1252."""

    def __init__(self, source: Source, encoding: str | None) -> None:
        self._log = source.log
        self._wide = _wide_encoding(source.head, encoding)
        self._named = encoding if encoding and b"\0" not in "\n".encode(encoding) else None
        marked = "utf-8-sig" if source.head.startswith(codecs.BOM_UTF8) else self._wide
        self.encoding = marked or self._named or "utf-8"
        self._settled = bool(marked)
        self.open_ended = False
        if (source.size() or 0) > PIECE_BYTES:
            source.checksum_meanwhile()
        # Latin-1 hands on the bytes as they are, so that whole lines can be judged and decoded.
        self._stream = io.TextIOWrapper(io.BufferedReader(source), self._wide or "latin-1", "replace")
        self._stream._CHUNK_SIZE = 1 << 17  # type: ignore[attr-defined]

    def lines(self) -> Iterator[Line]:
        """The lines that are not empty, from the first that is not blank, without their ends."""
        last = 0
        for first, chunk in self.chunks():
            self.open_ended = chunk[-1].isdigit()
            for number, text in enumerate(chunk.removesuffix("\n").split("\n"), first):
                if text.lstrip(_BLANK):
                    yield Line(last := number, text)
                elif number - last > limits.MAX_BLANK_LINES:
                    self._log.fail(
                        f"the blank lines that start here are past the limit of {limits.MAX_BLANK_LINES:,}. "
                        "Check the step that wrote the file.",
                        last + 1,
                    )
                elif last and text:  # the blanks may be inside a quoted field
                    yield Line(number, text)

    def chunks(self) -> Iterator[Line]:
        """Runs of whole lines, each with the number of its first."""
        number, longest = 1, limits.MAX_LINE_CHARACTERS
        while chunk := self._stream.read(PIECE_BYTES) + self._stream.readline(longest + 1):
            if (zero := chunk.find("\0")) >= 0:
                self._log.fail(
                    "a zero byte shows that this is not text, or is damaged. Save or copy the file again.",
                    number + chunk.count("\n", 0, zero),
                )
            if len(chunk) - chunk.rfind("\n") - 1 > longest:
                self._log.fail(
                    f"this line is longer than the limit of {longest:,} characters. "
                    "If the file is a table, save it with a line for each row, or as h5ad or GCTX.",
                    number + chunk.count("\n"),
                )
            if text := chunk if chunk.isascii() and not self._named else self._decoded(chunk, number):
                yield Line(number, text)
            number += chunk.count("\n")

    def _decoded(self, chunk: str, first: int) -> str:
        if not self._settled and not chunk.isascii():
            self._settle(chunk.encode("latin-1"), first)
        if self.encoding == "cp1252" and not self._named:
            for number, line in enumerate(chunk.split("\n"), first):
                if not line.isascii() and _readings(line.encode("latin-1"), "utf_8"):
                    self._log.fail(f"this line is UTF-8, and others are not. {_ADVICE}", number)
        text = chunk if self._wide else chunk.encode("latin-1").decode(self.encoding, "replace")
        if text.count("\ufffd") > chunk.count("\xef\xbf\xbd"):  # UTF-8 may spell the sign of damage itself
            number = first + text.count("\n", 0, text.find("\ufffd"))
            self._log.fail(f"this is not {self.encoding} text, or it is cut short. {_ADVICE}", number)
        return text

    def _settle(self, content: bytes, first: int) -> None:
        """Choose the encoding by the first lines that are not ASCII, and say if it is not as expected."""
        other = self._named or "cp1252"
        as_utf8 = _readings(content, "utf_8").get("utf-8")
        as_other = content.decode(other, "replace")
        by_chance = len(as_other) < len(content) and "\ufffd" not in as_other and _RARE.search(as_utf8 or "")
        self.encoding, text = ("utf-8", as_utf8) if as_utf8 and not by_chance else (other, as_other)
        self._settled = True
        row, cells = next((at, each) for at, each in enumerate(text.split("\n"), first) if not each.isascii())
        word = shorten(next(cell for cell in re.split("[\t,;]", cells) if not cell.isascii()))
        if self._named and text != as_other:
            self._log.note("kept UTF-8", f"this is UTF-8, not {other}: {word!r}.", line=row)
        elif not self._named and not as_utf8:
            self._log.warn(
                "assumed encoding",
                f"this is not UTF-8, so it is read as Windows-1252: {word!r}. "
                "If that is misspelled, name the right encoding with --encoding.",
                line=row,
            )
