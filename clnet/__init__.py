"""Regulatory networks, metagenes and drug connections from expression data, on any GPU, a CPU or plain NumPy.

``__init__.pyi`` lists the public names. Each is imported on first use, so that ``clnet --help`` is quick.
"""

import lazy_loader

from clnet.util.libraries import load_sparingly as _load_sparingly
from clnet.util.locks import importing as _importing
from clnet.util.package import VERSION

_load_sparingly()
__version__ = VERSION
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    with _importing():
        value = globals()[name] = _load(name)
    return value
