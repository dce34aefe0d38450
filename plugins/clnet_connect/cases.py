"""The jobs with which ``clnet check`` compares a device with NumPy."""

from clnet import Case, Engine
from clnet_connect.demo import planted_compounds

_METHODS: dict[str, dict[str, object]] = {
    "zhang": {},
    "saddlepoint": {"null": "saddlepoint"},
    "Monte Carlo": {"null": "monte-carlo", "draws": 2000},
    "wtcs": {"score": "wtcs"},
    "ks": {"score": "ks"},
    "xsum": {"score": "xsum", "extremes": 100},
}


def cases(engine: Engine) -> dict[str, Case]:
    """Return the cases by title: the demo with each score, and with each null that a device works on."""
    import pandas as pd

    demo = planted_compounds(0)
    # A large reference comes in float32, which is sorted by other code than float64.
    narrow = pd.DataFrame(demo.data.values, demo.data.genes, demo.data.samples, dtype="float32")
    cases = {title: Case(data=narrow, options={**demo.options, **own}) for title, own in _METHODS.items()}
    return cases | {"float64": Case(data=demo.data, options=demo.options)}
