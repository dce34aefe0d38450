"""Conditional MI and MINDy's difference in float64 and plain recursion. Nothing here comes from clnet."""

import math
from itertools import product

import numpy as np
from scipy.stats import rankdata

from oracles import mutual_information


def conditional_mi(x, y, z):
    """I(x; y | z). Ties are ranked by position, and the largest value lies at 1."""
    n = len(x)
    places = [n + 1 - rankdata(each, "ordinal") for each in (x, y, z)]

    def halves(side):
        return (side[0], sum(side) // 2), (sum(side) // 2, side[1])

    def within(cell):
        return [(low < each) & (each <= high) for each, (low, high) in zip(places, cell, strict=True)]

    def visit(cell, root=False):
        in_x, in_y, in_z = within(cell)
        k = (in_x & in_y & in_z).sum()
        if not k:
            return 0.0
        octants = list(product(*map(halves, cell)))
        if root or (
            k >= 16 and chi_square([np.all(within(each), axis=0).sum() for each in octants]) > 14.067
        ):
            return sum(map(visit, octants))
        return k / n * math.log(k * in_z.sum() / ((in_x & in_z).sum() * (in_y & in_z).sum()))

    return visit([(0, n)] * 3, root=True)


def chi_square(counts):
    expected = np.mean(counts)
    return sum((count - expected) ** 2 / expected for count in counts)


def tail_mis(regulator, target, modulator):
    """The MI where the modulator is low, and where it is high."""
    rising, size = np.argsort(modulator, kind="stable"), len(modulator) * 35 // 100
    return [
        mutual_information(regulator[tail], target[tail], "aracne-ap")
        for tail in (rising[:size], rising[-size:])
    ]
