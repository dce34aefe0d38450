"""A simulated reference in which some compounds mimic a disease, and some reverse it."""

import numpy as np

from clnet import Demo, Matrix, Result, ops

_GENES, _COMPOUNDS, _REPLICATES, _LISTED, _PLANTED = 1000, 100, 3, 30, 5


def planted_compounds(seed: int) -> Demo:
    """Simulate the reference and the disease's signature, and judge a run by the compounds that it finds."""
    with ops.importing():
        from scipy.special import ndtri

    genes = [f"G{number:04}" for number in range(1, _GENES + 1)]
    compounds = [f"drug{number:03}" for number in range(1, _COMPOUNDS + 1)]
    profiles = [f"{compound}_{number}" for compound in compounds for number in range(1, _REPLICATES + 1)]
    keys = ops.random_keys(seed, [f"demo:{name}" for name in profiles], _GENES)
    noise = ndtri(((keys >> np.uint64(12)) + 0.5) / 2.0**52).T

    disease = np.zeros(_GENES)
    disease[: 2 * _LISTED] = np.repeat([1, -1], _LISTED)
    chosen = np.argsort(ops.random_keys(seed, ["demo:compounds"], _COMPOUNDS)[0])[: 2 * _PLANTED]
    effects = np.zeros(_COMPOUNDS)
    effects[chosen] = np.repeat([0.6, -0.6], _PLANTED)
    values = np.round(noise + np.outer(disease, effects.repeat(_REPLICATES)), 3)
    signature = {gene: int(sign) for gene, sign in zip(genes, disease, strict=True) if sign}
    roles = {compounds[at]: "mimic" if effects[at] > 0 else "reverser" for at in chosen}

    def judge(result: Result) -> str:
        table = result["connections"]
        called = table[table["significant"]]
        ends = {"mimic": called["set"][called["z"] > 0], "reverser": called["set"][called["z"] < 0]}
        right = sum(roles.get(name) == role for role, names in ends.items() for name in names)
        false = sum(name not in roles for name in called["set"])
        return (
            f"recovered {right} of {len(roles)} planted mimics and reversers ({right / len(roles):.0%}); of "
            f"the other {_COMPOUNDS - len(roles)} compounds, {false} passed as significant."
        )

    def text(header: str, cells: dict[str, int] | dict[str, str]) -> str:
        return header + "".join(f"{name}\t{cell}\n" for name, cell in cells.items())

    return Demo(
        data=Matrix(values, genes, profiles, source="the simulated reference"),
        options={"signature": {"disease": signature}, "name_separator": "_", "group_by": "drug"},
        judge=judge,
        files={
            "disease.sig": text("gene\tweight\n", signature),
            "planted.tsv": text("compound\trole\n", roles),
        },
    )
