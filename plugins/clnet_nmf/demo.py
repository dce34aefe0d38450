"""Simulated data with planted groups of samples, and with planted programs."""

import numpy as np

from clnet import Demo, Matrix, Result, ops
from clnet_nmf.arrays import Doubles

_GENES = 400
_RAISED = 30  # genes of each factor


def planted_groups(seed: int) -> Demo:
    """Simulate three groups of 20 samples that raise genes of their own. A survey should single out k = 3."""
    groups = np.arange(60) % 3
    usage = np.eye(3)[groups] + 0.3 * _uniform(seed, "mixing", 60, 3)
    data = _counts(seed, usage, [f"S{number:02}" for number in range(1, 61)])
    classes = {sample: "ABC"[group] for sample, group in zip(data.samples, groups, strict=True)}

    def judge(result: Result) -> str:
        survey = result["survey"].set_index("k")
        stable = survey.index[survey["dispersion"] >= survey["dispersion"].max() - 0.01].max()
        right = len(groups) - int(survey["misclassified"][3])
        return (
            f"recovered the group of {right} of {len(groups)} samples ({right / len(groups):.0%}); "
            f"the highest stable rank is {stable}, and 3 groups were planted."
        )

    text = "sample\tgroup\n" + "".join(f"{sample}\t{group}\n" for sample, group in classes.items())
    options = {"k": "2-4", "runs": 10, "classes": classes}
    return Demo(data=data, options=options, judge=judge, files={"classes.tsv": text})


def planted_programs(seed: int) -> Demo:
    """Simulate three cell types, and an activity that a third of the cells of every type have some of."""
    cells = [f"cell{number:03}" for number in range(1, 601)]
    chance, strength = _uniform(seed, "activity", 2, len(cells))
    activity = np.where(chance < 1 / 3, 0.2 + 0.5 * strength, 0)
    usage = np.column_stack([np.eye(3)[np.arange(len(cells)) % 3] * (1 - activity)[:, None], activity])

    def judge(result: Result) -> str:
        found = result["usage"].to_numpy()
        matches = np.corrcoef(usage.T, (found / found.sum(axis=1, keepdims=True)).T)[:4, 4:].max(axis=1)
        right = int(np.count_nonzero(matches > 0.9))
        return (
            f"recovered {right} of 4 planted programs ({right / 4:.0%}); their usages correlate with the "
            f"true ones at {matches.min():.2f} or more."
        )

    rows = "".join(
        "\t".join([cell, *(f"{x:.4f}" for x in row)]) + "\n" for cell, row in zip(cells, usage, strict=True)
    )
    return Demo(
        data=_counts(seed, usage, cells),
        options={"k": 4, "runs": 20, "genes": 200},
        judge=judge,
        files={"planted.tsv": "cell\ttype_A\ttype_B\ttype_C\tactivity\n" + rows},
    )


def _uniform(seed: int, name: str, rows: int, columns: int) -> Doubles:
    keys = ops.random_keys(seed, [f"demo:{name}"], rows * columns).reshape(rows, columns)
    return np.asarray(((keys >> np.uint64(12)) + 0.5) / 2.0**52)


def _counts(seed: int, usage: Doubles, samples: list[str]) -> Matrix:
    """Draw Poisson counts, in which each factor raises its own genes sixfold."""
    with ops.importing():
        from scipy.special import pdtr

    raised = np.arange(_GENES)[:, None] // _RAISED == np.arange(usage.shape[1])
    means = (0.5 + 4 * _uniform(seed, "levels", _GENES, 1)) * np.where(raised, 6, 1) @ usage.T
    chances = _uniform(seed, "counts", *means.shape)
    counts = np.zeros(means.shape)
    rising = np.ones(means.shape, bool)  # each count rises until its distribution function reaches its chance
    while rising.any():
        rising[rising] = pdtr(counts[rising], means[rising]) < chances[rising]
        counts[rising] += 1
    genes = [f"G{number:03}" for number in range(1, _GENES + 1)]
    return Matrix(counts, genes, samples, source="the simulated matrix")
