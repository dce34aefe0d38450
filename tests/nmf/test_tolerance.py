"""Whole runs on each device against NumPy, within the tolerance that docs/nmf.md states."""

from dataclasses import replace
from itertools import product

import pytest

from clnet.engine.core import Engine
from clnet_nmf.demo import planted_groups, planted_programs
from nmf_oracles import error
from support import run_on, sweep

FACTORS, OBJECTIVE = 1e-3, 1e-5


class Flushing(Engine):
    """A device that takes subnormal numbers for zero, as OpenCL allows."""

    def _compile(self, package, files, options):
        return super()._compile(package, files, [*options, "-cl-denorms-are-zero"])


@pytest.mark.parametrize(
    ("opened_as", "method"),
    sweep(
        product([Engine, Flushing], ["kl", "nsnmf", "frobenius", "programs"]),
        (Engine, "kl"),
        (Engine, "nsnmf"),
        (Engine, "programs"),
    ),
)
def test_a_run_without_doubles_agrees_with_numpy(every_device, opened_as, method):
    if method == "programs":
        job = "programs", planted_programs(0).data, {"k": 4, "runs": 6, "genes": 100, "density_threshold": 2}
        tables = "usage", "spectra", "gene_scores"
    else:
        job = "nmf", planted_groups(0).data, {"k": 3, "method": method, "stop": "limit", "iterations": 500}
        tables = "W", "H"
    expected = run_on([None], *job)
    for device in every_device:
        found = run_on([opened_as(replace(device, float64=False))], *job)
        assert max(error(found[name], expected[name]) for name in tables) < FACTORS
        objectives = [each["runs"]["objective"].to_numpy() for each in (found, expected)]
        assert objectives[0] == pytest.approx(objectives[1], rel=OBJECTIVE)
