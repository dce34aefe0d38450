"""The ways in which people and programs save one table."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import openpyxl
import pyarrow as pa
from hypothesis import strategies as st

NUMBERS = {
    "point": "{:g}".format,
    "exponent": "{:.8E}".format,
    "comma": lambda value: f"{value:.2f}".replace(".", ","),
    "English": "{:,.2f}".format,
    "German": lambda value: f"{value:,.2f}".translate(str.maketrans(",.", ".,")),
    "French": lambda value: f"{value:,.2f}".translate(str.maketrans(",.", "\xa0,")),
    "Swiss": lambda value: f"{value:,.2f}".replace(",", "'"),
}
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def zipped(content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("../../table.txt", content)
        archive.writestr("__MACOSX/._table.txt", b"\0")
    return packed.getvalue()


PACKINGS = {
    "none": bytes,
    "gzip": gzip.compress,
    "gzip in parts": lambda content: gzip.compress(content[:33]) + gzip.compress(content[33:]),
    "gzip twice": lambda content: gzip.compress(gzip.compress(content)),
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda content: pa.compress(content, "zstd", asbytes=True),
    "lz4": lambda content: pa.compress(content, "lz4", asbytes=True),
    "zip": zipped,
}


@st.composite
def dialects(draw, separators="\t,; "):
    return {
        "separator": draw(st.sampled_from(separators)),
        "quoting": draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
        "numbers": draw(st.sampled_from(sorted(NUMBERS))),
        "ending": draw(st.sampled_from(["\n", "\r\n", "\r"])),
        "encoding": draw(st.sampled_from(ENCODINGS)),
        "packing": draw(st.sampled_from([*sorted(PACKINGS), "workbook"])),
    }


def saved(rows, separator, quoting, numbers, ending, encoding, packing):
    """The file's bytes."""
    if packing == "workbook":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(content := io.BytesIO())
        return content.getvalue()
    rows = [[NUMBERS[numbers](cell) if isinstance(cell, float) else cell for cell in row] for row in rows]
    if separator == " " and any("" in row for row in rows):  # a run of spaces is one separator
        quoting = csv.QUOTE_ALL
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting, lineterminator=ending).writerows(
        rows
    )
    return PACKINGS[packing](text.getvalue().encode(encoding))
