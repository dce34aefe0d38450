"""Running forest, with the warnings left to its record."""

import warnings

import pytest

import clnet
from controls import frame


@pytest.fixture
def forest(device):
    """The first so many genes are the regulators."""

    def run(values, regulators, **options):
        table = frame(values)
        listed = regulators and list(table.index[:regulators])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", clnet.ClnetWarning)
            warnings.simplefilter("error", RuntimeWarning)
            return clnet.run(
                "forest", table, regulators=listed, **{"trees": 50, "device": device.index} | options
            )

    return run
