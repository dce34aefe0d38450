"""What keeps the examples quick. They must work, but other tests judge their answers."""

import pytest

from clnet_aracne.algorithm import aracne
from clnet_forest.algorithm import forest
from clnet_nmf.algorithm import nmf
from clnet_nmf.programs.algorithm import programs

# Only defaults are lowered: what an example gives is used as written.
LESS_WORK = {
    aracne: {"resamples": 20},
    forest: {"trees": 10},
    nmf: {"iterations": 5},
    programs: {"iterations": 20, "runs": 10},
}


@pytest.fixture(autouse=True)
def quick(monkeypatch, no_probe, small_nulls, without_pdf):
    monkeypatch.setenv("CLNET_DEVICE", "numpy")
    monkeypatch.setenv("CLNET_NO_REPORT", "1")
    monkeypatch.setattr("clnet.util.threads.cores", lambda: 1)  # on so little data, threads only cost time
    for function, defaults in LESS_WORK.items():
        monkeypatch.setattr(function, "__kwdefaults__", function.__kwdefaults__ | defaults)
