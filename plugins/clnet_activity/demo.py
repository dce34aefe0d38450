"""Simulated expression in which regulators are switched on or off, with no change in their own level."""

import numpy as np

from clnet import Demo, Matrix, Result, ops

_REGULATORS, _TARGETS_EACH, _SAMPLES = 30, 40, 60


def planted_activity(seed: int) -> Demo:
    """In each sample one regulator shifts its targets by one standard deviation. It represses every third."""
    regulators = [f"TF{number:02}" for number in range(1, _REGULATORS + 1)]
    targets = [f"G{number:04}" for number in range(1, _REGULATORS * _TARGETS_EACH + 1)]
    samples = [f"S{number:02}" for number in range(1, _SAMPLES + 1)]
    values = ops.random_normals(seed, [f"demo:{gene}" for gene in targets + regulators], _SAMPLES)

    owner, mode = np.arange(len(targets)) // _TARGETS_EACH, np.where(np.arange(len(targets)) % 3, 1, -1)
    changed, sign = np.arange(_SAMPLES) % _REGULATORS, np.where(np.arange(_SAMPLES) < _REGULATORS, 1, -1)
    values[: len(targets)] += (owner[:, None] == changed) * mode[:, None] * sign
    regulon: list[tuple[str, ...]] = [("regulator", "target", "mor")]
    regulon += [(regulators[at], *edge) for at, *edge in zip(owner, targets, map(str, mode), strict=True)]
    planted: list[tuple[str, ...]] = [("sample", "regulator", "change")]
    planted += [
        (s, regulators[at], "on" if up > 0 else "off")
        for s, at, up in zip(samples, changed, sign, strict=True)
    ]

    def judge(result: Result) -> str:
        scores = result["activity"].loc[regulators].to_numpy()
        right = (np.abs(scores).argmax(axis=0) == changed) & (scores[changed, np.arange(_SAMPLES)] * sign > 0)
        return (
            f"recovered {right.sum()} of {_SAMPLES} planted changes ({right.mean():.0%}), each as its "
            f"sample's furthest from 0 of {_REGULATORS} regulators, and with its sign."
        )

    tables = {"regulon.tsv": regulon, "planted.tsv": planted}
    return Demo(
        data=Matrix(np.round(values + 8, 3), targets + regulators, samples, source="the simulated matrix"),
        options={"regulon": regulon},
        judge=judge,
        files={name: "".join("\t".join(row) + "\n" for row in rows) for name, rows in tables.items()},
    )
