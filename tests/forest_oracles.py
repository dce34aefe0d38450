"""forest's trees and regression, written plainly: one node, and one regression, at a time."""

import numpy as np

BITS = 1 << 32


def branch(key, number):
    key = (key + (number + 1) * 0x9E3779B9) % BITS
    key = (key ^ key >> 16) * 0x85EBCA6B % BITS
    key = (key ^ key >> 13) * 0xC2B2AE35 % BITS
    return key ^ key >> 16


def squares(values):
    return float(np.square(values - values.mean()).sum()) if len(values) else 0.0


def rounded_gain(y, is_left):
    """What a split removes, times the node's count, as it is rounded: in float32, then down to 16 bits."""
    left, right = int(is_left.sum()), int((~is_left).sum())
    if not left or not right:
        return np.float32(0)
    contrast = np.float32(int(y[is_left].sum()) * len(y) - int(y.sum()) * left)
    fraction, exponent = np.frexp((contrast * contrast) * (np.float32(1 / left) * np.float32(1 / right)))
    return np.float32(np.ldexp(np.floor(fraction * 2**16) / 2**16, exponent))


def splits(x, y, key, allowed, candidates, least_split):
    """Yield each split's column of x, what it is credited, and the sum of squares that it truly removes."""
    if len(y) < least_split:
        return
    columns = x.shape[1]
    first, rest = divmod(key * columns, BITS)
    thresholds = x[rest * len(y) // BITS]
    tried = [(first + step) % columns for step in range(candidates)]
    sides = {column: x[:, column] <= thresholds[column] for column in tried if allowed[column]}
    best = max(sides, key=lambda column: rounded_gain(y, sides[column]))
    gain, is_left = rounded_gain(y, sides[best]), sides[best]
    if gain > 0:
        yield (
            best,
            int(gain * np.float32(1 / len(y))),
            squares(y) - squares(y[is_left]) - squares(y[~is_left]),
        )
        for number, side in enumerate([is_left, ~is_left]):
            yield from splits(x[side], y[side], branch(key, number), allowed, candidates, least_split)


def importances(codes, forest, targets):
    """The credits and the true sums of squares, as two arrays of targets by regulators.

    Of the forest's layouts it takes only the order of the regulators and the choice of samples.
    """
    found = np.zeros((2, len(targets.keys), len(codes)))
    for row, (values, key, own) in enumerate(zip(*targets, strict=True)):
        for tree in range(forest.trees):
            _, order, samples = forest.layouts[tree % len(forest.layouts)]
            order = order[: len(codes)]
            x, y = codes[order][:, samples].T, values[samples].astype(np.int64)
            shape = order != own, round(len(codes) ** 0.5), max(10, len(samples) // 100)
            for column, *removed in splits(x, y, branch(int(key), tree), *shape):
                found[:, row, order[column]] += removed
    return found


def ridge(regulators, target):
    """The coefficients of a standardised target on standardised regulators, with a penalty of n."""
    x, y = ((each - each.mean(axis=0)) / each.std(axis=0) for each in (regulators.T, target))
    penalty = np.sqrt(len(y)) * np.eye(len(regulators))
    return np.linalg.lstsq(np.vstack([x, penalty]), np.append(y, np.zeros(len(regulators))))[0]
