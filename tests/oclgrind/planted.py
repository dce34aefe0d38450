"""Faulty kernels whose results look right. Only test_oclgrind.py runs this file, and expects it to fail."""

from dataclasses import replace

import numpy as np
import pytest

from clnet.engine.core import Engine


@pytest.mark.parametrize("name", ["race", "overrun"])
def test_fault(device, name):
    engine = Engine(replace(device, compute_units=2))  # puts both tasks in one launch
    out = engine.zeros(4, np.uint32)
    engine.build("oclgrind", "faults.cl")[name](2, out)
    assert out.read()[1] == 0
