"""Regulatory networks, metagenes and drug connections from expression data, on any GPU, a CPU or plain NumPy.

The names in ``__all__`` are the public API. Each is imported on first use, so that importing clnet is free.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

__all__ = [
    "PLUGIN_API",
    "Algorithm",
    "Annotations",
    "Buffer",
    "ClnetError",
    "ClnetWarning",
    "Coded",
    "Context",
    "Crew",
    "Demo",
    "DeviceError",
    "Engine",
    "Expression",
    "Feed",
    "Format",
    "GeneList",
    "GeneNames",
    "GeneSets",
    "Grid",
    "InputError",
    "Kernel",
    "Matrix",
    "Network",
    "Option",
    "Piece",
    "Report",
    "Result",
    "Sheet",
    "Signature",
    "Signatures",
    "Table",
    "counts_layer",
    "hookimpl",
    "ops",
    "plots",
    "prepare",
    "read_matrix",
    "read_result",
    "run",
    "select",
    "shared",
    "testing",
]

if TYPE_CHECKING:
    from clnet import ops, plots, shared, testing
    from clnet.context import Context
    from clnet.crew.core import Crew
    from clnet.crew.station import Piece
    from clnet.engine.core import Engine
    from clnet.engine.feed import Feed
    from clnet.engine.launcher import Kernel
    from clnet.engine.memory import Buffer
    from clnet.errors import ClnetError, ClnetWarning, DeviceError, InputError
    from clnet.hookspecs import PLUGIN_API, Algorithm, Demo, Format, hookimpl
    from clnet.inputs.annotations import Annotations
    from clnet.inputs.gene_sets import GeneSets
    from clnet.inputs.genelist import GeneList
    from clnet.inputs.matching import GeneNames
    from clnet.inputs.matrix import read_matrix
    from clnet.inputs.network import Network
    from clnet.inputs.sheet import Sheet
    from clnet.inputs.signature import Signature
    from clnet.inputs.signatures import Signatures
    from clnet.io.tables import Coded, Grid, Table
    from clnet.matrix import Matrix
    from clnet.ops.preparation.deciding import counts_layer, prepare
    from clnet.ops.preparation.expression import Expression
    from clnet.ops.preparation.selection import select
    from clnet.params import Option
    from clnet.report.core import Report
    from clnet.result import Result
    from clnet.runner import run
    from clnet.stored import read_result
else:
    _HOMES = {
        "context": ["Context"],
        "crew.core": ["Crew"],
        "crew.station": ["Piece"],
        "engine.core": ["Engine"],
        "engine.feed": ["Feed"],
        "engine.launcher": ["Kernel"],
        "engine.memory": ["Buffer"],
        "errors": ["ClnetError", "ClnetWarning", "DeviceError", "InputError"],
        "hookspecs": ["PLUGIN_API", "Algorithm", "Demo", "Format", "hookimpl"],
        "inputs.annotations": ["Annotations"],
        "inputs.genelist": ["GeneList"],
        "inputs.network": ["Network"],
        "inputs.matrix": ["read_matrix"],
        "inputs.gene_sets": ["GeneSets"],
        "inputs.matching": ["GeneNames"],
        "inputs.sheet": ["Sheet"],
        "inputs.signature": ["Signature"],
        "inputs.signatures": ["Signatures"],
        "io.tables": ["Coded", "Grid", "Table"],
        "matrix": ["Matrix"],
        "ops.preparation.deciding": ["counts_layer", "prepare"],
        "ops.preparation.expression": ["Expression"],
        "ops.preparation.selection": ["select"],
        "params": ["Option"],
        "report.core": ["Report"],
        "result": ["Result"],
        "runner": ["run"],
        "stored": ["read_result"],
    }

    def __getattr__(name: str) -> object:
        if name in ("ops", "plots", "shared", "testing"):
            return import_module(f"clnet.{name}")
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"clnet.{module}"), name)
        raise AttributeError(f"module 'clnet' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
