"""Ready-made parts for the figures of a report.

The colours ``UP`` and ``DOWN`` are for positive and negative values, ``MUTED`` for what is in the background,
and ``INK`` for lines and text. All text in a figure is plain, so ``$...$`` makes no formula.
"""

from clnet.report.plots import DOWN, INK, MUTED, UP, bars, heat_map, label

__all__ = ["DOWN", "INK", "MUTED", "UP", "bars", "heat_map", "label"]
