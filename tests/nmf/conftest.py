import pytest

from clnet.engine.devices import discover


@pytest.fixture(params=["numpy", *([device.index for device in discover([])] or [0])])
def where(request):
    """Each value of --device."""
    if request.param != "numpy":
        request.getfixturevalue("every_device")
    return request.param
