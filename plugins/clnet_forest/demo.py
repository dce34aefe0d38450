"""Simulated expression with a planted network."""

import numpy as np

from clnet import Demo, Matrix, Result, ops

_REGULATORS, _TARGETS, _BYSTANDERS, _SAMPLES = 30, 150, 60, 300
_TREES = 100  # enough for so clear a network, and quick even in NumPy
_RESPONSES = (np.positive, np.negative, lambda x: np.tanh(2 * x), np.square)


def planted_network(seed: int) -> Demo:
    """Simulate targets of two regulators each, whose effects rise, fall, saturate or are U-shaped."""
    regulators = [f"TF{number:02}" for number in range(1, _REGULATORS + 1)]
    genes = regulators + [f"G{number:03}" for number in range(1, _TARGETS + _BYSTANDERS + 1)]
    values = ops.random_normals(seed, [f"demo:{gene}" for gene in genes], _SAMPLES)

    planted: list[tuple[str, str]] = []
    targets = genes[_REGULATORS : _REGULATORS + _TARGETS]
    for row, sources in enumerate(ops.random_permutations(seed, targets, _REGULATORS)[:, :2], _REGULATORS):
        for source in sources:
            response = _RESPONSES[len(planted) % 5 % len(_RESPONSES)](values[source])
            values[row] += (0.8 + 0.1 * (row % 5)) * response / response.std()
            planted.append((genes[source], genes[row]))

    def judge(result: Result) -> str:
        network = result["network"]
        found = set(zip(network["regulator"], network["target"], strict=True))
        true = len(found.intersection(planted))
        return (
            f"recovered {true} of {len(planted)} planted edges ({true / len(planted):.0%}), "
            f"with {len(found) - true} false ones among the {len(found)} reported."
        )

    samples = [f"S{number:03}" for number in range(1, _SAMPLES + 1)]
    return Demo(
        data=Matrix(np.round(values + 8, 3), genes, samples, source="the simulated matrix"),
        options={"regulators": regulators, "trees": _TREES},
        judge=judge,
        files={
            "regulators.txt": "".join(f"{name}\n" for name in regulators),
            "planted.tsv": "regulator\ttarget\n" + "".join(f"{a}\t{b}\n" for a, b in planted),
        },
    )
