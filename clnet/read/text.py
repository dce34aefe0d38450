"""From bytes to numbered lines, in any encoding and with any line ending."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from clnet.errors import shorten
from clnet.read import limits
from clnet.read.source import PIECE_BYTES, Source

PADDING = " \xa0\ufeff\u200b\x1a"
_BLANK = PADDING + "\t\n"
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_UNDECODED = re.compile("[\udc80-\udcff]")
_AS_UTF8 = "Name its encoding with --encoding, or save it as UTF-8."


class Line(NamedTuple):
    number: int
    text: str


def encoding_of(head: bytes) -> str | None:
    """The encoding that a text's first bytes show, or None if they are not text."""
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    if b"\0" not in head[:16]:
        return "utf-8"
    for encoding in ("utf-16-le", "utf-16-be"):
        text = head.decode(encoding, "ignore")
        if not _CONTROLS.search(text) and 2 * sum(map(str.isascii, text)) > len(text):
            return encoding
    return None


def as_text(content: bytes) -> str:
    """A label from a binary format: UTF-8, or else Windows-1252."""
    try:
        return content.decode()
    except UnicodeDecodeError:
        return content.decode("cp1252", "replace")


class Text:
    """Text that is not valid UTF-8, and has no mark or named encoding, is read as Windows-1252."""

    def __init__(self, source: Source, encoding: str | None) -> None:
        self.encoding = encoding or encoding_of(source.head) or "utf-8"
        if codecs.lookup(self.encoding).name == "utf-8" and source.head.startswith(codecs.BOM_UTF8):
            self.encoding = "utf-8-sig"
        self.open_ended = False
        if (source.size() or 0) > PIECE_BYTES:
            source.checksum_meanwhile()
        self._log = source.log
        self._guessed = not encoding and self.encoding.startswith("utf-8")
        errors = "surrogateescape" if self._guessed else "replace"
        self._stream = io.TextIOWrapper(io.BufferedReader(source), self.encoding, errors)
        self._stream._CHUNK_SIZE = 1 << 17  # type: ignore[attr-defined]

    def lines(self) -> Iterator[Line]:
        """The lines that are not empty, from the first that is not blank, without their ends."""
        last = 0
        for number in count(1):
            if not (text := self._next(0, number)):
                return
            if text.lstrip(_BLANK):
                self.open_ended = text[-1].isdigit()
                yield Line(last := number, text.removesuffix("\n"))
            elif number - last > limits.MAX_BLANK_LINES:
                self._log.fail(
                    f"the blank lines that start here are past the limit of {limits.MAX_BLANK_LINES:,}. "
                    "Check the step that wrote the file.",
                    last + 1,
                )
            elif last and text != "\n":  # the blanks may be inside a quoted field
                yield Line(number, text.removesuffix("\n"))

    def chunks(self) -> Iterator[Line]:
        """Runs of whole lines, each with the number of its first."""
        number = 1
        while chunk := self._next(PIECE_BYTES, number):
            yield Line(number, chunk)
            number += chunk.count("\n")

    def _next(self, least: int, number: int) -> str:
        """At least that many characters, and on to the end of their last line."""
        try:
            text = self._stream.read(least) + self._stream.readline(limits.MAX_LINE_CHARACTERS + 1)
        except UnicodeError as error:
            self._log.fail(f"this is not {self.encoding} text ({error}). {_AS_UTF8}")
        if (zero := text.find("\0")) >= 0:
            self._log.fail(
                "a zero byte shows that this is not text, or is damaged. Save or copy the file again.",
                number + text.count("\n", 0, zero),
            )
        if len(text) > least + limits.MAX_LINE_CHARACTERS and not text.endswith("\n"):
            self._log.fail(
                f"this line is longer than the limit of {limits.MAX_LINE_CHARACTERS:,} characters. "
                "If the file is a table, save it with a line for each row, or as h5ad or GCTX.",
                number + text.count("\n"),
            )
        return text if text.isascii() else self._checked(text, number)

    def _checked(self, chunk: str, first: int) -> str:
        if not self._guessed:
            if (place := chunk.find("\ufffd")) >= 0:
                line = first + chunk.count("\n", 0, place)
                self._log.fail(f"this is not {self.encoding} text, or it is cut short. {_AS_UTF8}", line)
            return chunk
        if not (found := _UNDECODED.search(chunk)):
            return chunk
        lines = [as_text(line.encode("utf-8", "surrogateescape")) for line in chunk.split("\n")]
        if self.encoding != "cp1252":
            self.encoding, row = "cp1252", chunk.count("\n", 0, found.start())
            word = next(word for word in re.split("[\t,;]", lines[row]) if not word.isascii())
            self._log.warn(
                "assumed encoding",
                f"this is not UTF-8, so it is read as Windows-1252: {shorten(word)!r}. "
                "If that is misspelled, name the right encoding with --encoding.",
                line=first + row,
            )
        return "\n".join(lines)
