"""The simulated study of docs/study.md. MYC drives the tumours, and BET inhibitors reverse its targets."""

from functools import cache

import numpy as np
import pandas as pd

FACTORS = ["MYC", "TP53", "ESR1", "STAT3", "GATA3", "FOXA1", "E2F1", "SOX2"]
TARGETS = [f"G{number:03}" for number in range(400)]  # each factor has 30, and the others have none
MODES = np.where(np.arange(30) % 3, 1, -1)
CLASSES = "BET inhibitor", "MEK inhibitor", "HDAC inhibitor", "PARP inhibitor", "statin", "steroid"


@cache
def patients():
    status, centre = (
        np.where(np.arange(100) % 5 < 2, "normal", "tumour"),
        np.where(np.arange(100) % 3, "north", "south"),
    )
    return pd.DataFrame(
        {"status": status, "centre": centre}, pd.Index([f"P{n:03}" for n in range(100)], name="sample")
    )


def tumours():
    random, sheet = np.random.default_rng(0), patients()
    activity = random.normal(0, 0.35, (len(FACTORS), len(sheet)))
    activity[0] += sheet.status == "tumour"
    logs = np.vstack([activity, random.normal(0, 0.2, (len(TARGETS), len(sheet)))])
    logs[len(FACTORS) :][: 30 * len(FACTORS)] += (activity[:, None] * MODES[:, None]).reshape(-1, len(sheet))
    logs += (
        random.normal(5, 1, (len(logs), 1))
        + random.normal(0, 0.3, (len(logs), 1)) * (sheet.centre == "south").values
    )
    counts = random.poisson(np.exp(logs + random.normal(0, 0.4, len(sheet))))
    return pd.DataFrame(counts, pd.Index(FACTORS + TARGETS, name="gene"), sheet.index)


@cache
def profiles():
    drugs = [f"drug{number:02}" for number in range(60)]
    table = {"pert_iname": drugs, "moa": [CLASSES[n // 5] if n < 30 else "-666" for n in range(60)]}
    return pd.DataFrame(table, pd.Index([f"{drug}_24H" for drug in drugs], name="sig_id"))


def changes():
    values = np.random.default_rng(1).normal(size=(len(TARGETS), 60))
    values[:30, :5] -= 2 * MODES[:, None]
    return pd.DataFrame(values.round(2), TARGETS, profiles().index)


def gene_sets():
    """Each factor's activated targets."""
    targets = np.reshape(TARGETS[: 30 * len(FACTORS)], (-1, 30))[:, MODES > 0]
    return [(f"{factor}_TARGETS", "", *own) for factor, own in zip(FACTORS, targets, strict=True)]
