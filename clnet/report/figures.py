"""Drawing one figure, in one style whatever the user's settings, as SVG and PDF with its text as text."""

import io
import logging
import math
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib import font_manager, ticker
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font

from clnet.report.plots import INK, PALETTE
from clnet.results.folder import FIGURES
from clnet.util.locks import ProcessLock
from clnet.util.messages import ignoring
from clnet.util.wording import examples

_FONT = "DejaVu Sans"  # matplotlib brings it
_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a label such as $x$ is a name
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # TrueType, which journals ask for and editors can change
    "font.sans-serif": [_FONT, "Arial", "Helvetica"],
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "axes.edgecolor": INK,
    "axes.prop_cycle": f"cycler(color={PALETTE})",
    "savefig.dpi": 300,
    "figure.constrained_layout.wspace": 0.05,
    "figure.constrained_layout.hspace": 0.04,
}
_NOT_STYLE = "backend", "interactive"
_DRAWING = ProcessLock()  # matplotlib has one set of settings for all threads
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Picture(NamedTuple):
    """A figure that has been drawn."""

    name: str
    inline_svg: str  # for the page
    width: float  # in inches
    files: dict[str, bytes]  # by their names in the result folder
    why_no_pdf: str  # empty unless one was asked for and could not be made

    @property
    def pdf(self) -> bytes | None:
        return self.files.get(f"{FIGURES}/{self.name}.pdf")


def draw_figure(
    name: str, draw: Callable[[Figure], object], width: float, height: float, with_pdf: bool = True
) -> Picture:
    """Have ``draw`` fill a figure of this size in inches, and return it as SVG and, if asked, as PDF."""
    extra_fonts: list[str] = []
    while True:
        with _styled(name, extra_fonts):
            figure = Figure((width, height), layout="constrained")
            draw(figure)
            _plain_ticks(figure)
            svg = _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], _export(figure, "svg").decode())
            beyond_ascii = frozenset(each for each in set(svg) if each > "~" and each.isprintable())
            fonts, absent = _fonts_for(beyond_ascii)
            if fonts and not extra_fonts:  # only the SVG shows which characters are used, so draw again
                extra_fonts = fonts
                continue
            files = {f"{FIGURES}/{name}.svg": svg.encode()}
            why_no_pdf = ""
            if with_pdf and absent:
                why_no_pdf = (
                    f"no font on this machine has {examples(absent)}, so there is no PDF. The page and the "
                    "SVG use the reader's fonts. For a PDF, install one such as Noto Sans and run clnet "
                    "report."
                )
            elif with_pdf:
                figure.set_layout_engine(None)  # with "none", saving would first draw it once in vain
                files[f"{FIGURES}/{name}.pdf"] = _export(figure, "pdf")
        inline_svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])  # ids would clash on the page
        return Picture(name, inline_svg, width, files, why_no_pdf)


@contextmanager
def _styled(name: str, fonts: list[str]) -> Iterator[None]:
    """Apply clnet's style with these extra fonts, and silence what matplotlib says about fonts."""
    style: Any = {key: value for key, value in mpl.rcParamsDefault.items() if key not in _NOT_STYLE} | _STYLE
    style |= {"svg.hashsalt": name, "font.family": [_FONT, *fonts, "sans-serif"]}
    if fonts:
        style["pdf.fonttype"] = 3  # many fonts for other scripts are not TrueType
    glyphs = ignoring(UserWarning, "Glyph|Matplotlib currently does not support")
    with _DRAWING.held(), glyphs, ExitStack() as undo:
        for key, value in style.items():
            if (before := mpl.rcParams[key]) != value:
                mpl.rcParams[key] = value
                undo.callback(_put_back, key, mpl.rcParams[key], before)
        for logger in map(logging.getLogger, ("matplotlib", "fontTools")):
            undo.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        yield


def _put_back(key: Any, own: object, before: object) -> None:
    """Restore a setting, unless another thread has set it meanwhile. ``rc_context`` would undo that too."""
    if mpl.rcParams[key] is own:
        mpl.rcParams[key] = before


def _export(figure: Figure, ending: str) -> bytes:
    """Return a figure's file. It has no date, so that one result gives the same bytes each time."""
    stream = io.BytesIO()
    blank = ("Date", "Creator", "Format", "Type") if ending == "svg" else ("CreationDate",)
    figure.savefig(stream, format=ending, metadata=dict.fromkeys(blank))
    return stream.getvalue()


def _plain_ticks(figure: Figure) -> None:
    """Label logarithmic axes in plain text. matplotlib would use mathematics, which is switched off."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if isinstance(axis.get_major_formatter(), ticker.LogFormatterMathtext):
            low, high = sorted(axis.get_view_interval())
            if axis.get_scale() == "log":
                if high < 30 * low:
                    locator = ticker.LogLocator(subs=(1, 2, 5)) if high > 4 * low else ticker.MaxNLocator(5)
                    axis.set_major_locator(locator)
                axis.set_minor_locator(ticker.NullLocator())
            axis.set_major_formatter(_power_of_ten if low < 1e-3 or high > 2e4 else "{x:,g}")
            axis.set_minor_formatter(ticker.NullFormatter())


def _power_of_ten(value: float, position: object) -> str:
    if value <= 0 or (exponent := math.log10(value)) != round(exponent) or exponent in (0, 1):
        return f"{value:g}"
    return "10" + str(round(exponent)).translate(_SUPERSCRIPTS)


@cache
def _fonts_for(characters: frozenset[str]) -> tuple[list[str], list[str]]:
    """Find the installed fonts that have what the usual one lacks, and the characters that none has."""
    usual = font_manager.get_font(font_manager.findfont(_FONT))
    absent = sorted(each for each in characters if not usual.get_char_index(ord(each)))
    names: list[str] = []
    for file in sorted(font_manager.findSystemFonts() if absent else [], key=_plain_fonts_first):
        with suppress(OSError, RuntimeError, ValueError):  # a bitmap font, or a damaged one
            font = FT2Font(file)
            rest = [each for each in absent if not font.get_char_index(ord(each))]
            if len(rest) < len(absent) and "lastresort" not in font.family_name.replace(" ", "").lower():
                font_manager.fontManager.addfont(file)
                names.append(font.family_name)
                absent = rest
        if not absent:
            break
    return names, absent


def _plain_fonts_first(file: str) -> tuple[bool, bool, str]:
    return bool(re.search("bold|italic|oblique|mono|emoji", file, re.I)), "sans" not in file.lower(), file
