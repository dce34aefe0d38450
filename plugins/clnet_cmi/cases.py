"""The job with which ``clnet check`` compares a device with NumPy."""

from clnet import Case, Engine, Matrix
from clnet_cmi.demo import planted_modulators

_SAMPLES = 250


def cases(engine: Engine) -> dict[str, Case]:
    """Return the case by its title: part of the demo, with every triplet kept so that each is compared."""
    whole = planted_modulators(0).data
    genes = whole.genes
    options = {"regulators": genes[:2], "targets": genes[4:12], "modulators": genes[-180:-130], "fdr": 1}
    return {"all triplets": Case(data=Matrix(whole.values[:, :_SAMPLES], genes), options=options)}
