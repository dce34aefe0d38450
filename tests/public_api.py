"""The public API, a line for each name and member. Run this to write public_api.txt anew."""

import ast
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import clnet
from clnet.engine.devices import Device

PROMISED = Path(__file__).with_suffix(".txt")
_RECEIVED = {"Buffer", "Context", "Crew", "Device", "Engine", "Expression", "Feed", "Kernel", "Piece"}
_RECEIVED |= {"Report", "Result"}
# Members that the core's layers use among themselves. They have no underscore, and are still not public.
NOT_PUBLIC = {
    "Buffer": {"last_use", "type_code", "write_rows"},
    "Context": {"keep_preparation", "keep_step"},
    "Device": {"handle"},
    "DeviceRanks": {"order_by_streams", "place_in_groups"},
    "Expression": {
        "key_type",
        "model",
        "noisy",
        "spread_starts",
        "stored_rows",
        "stratification",
        "sums",
        "tie_starts",
    },
    "Engine": {"memory", "programs", "tuning", "worker_number"},
    "Kernel": {"is_tunable", "largest_size", "size_setting"},
    "Matrix": {
        "content_sha256",
        "held",
        "load_if_sparse",
        "origin",
        "peek",
        "provenance",
        "storage",
        "with_sample_annotations",
        "with_values",
    },
    "Result": {"edit_warnings", "exporter", "layouts", "orientations", "other_files", "raw_table"},
    "GeneList": {"is_built_in", "provenance", "symbols_of"},
    "Network": {"gene_list", "named_as", "provenance", "symbols"},
    "Sheet": {"cells", "ending", "has_header", "head", "provenance", "reporting_to", "table"},
    **{name: {"provenance"} for name in ("Annotations", "EarlierResult", "GeneSets", "Signatures")},
}
_PROTOCOLS = {"__call__", "__contains__", "__getitem__", "__iter__", "__len__"}


def lines() -> Iterator[str]:
    for path, value in items():
        arguments = [each.replace(annotation=each.empty) for each in parameters(value)]
        yield f"{path}{inspect.Signature(arguments)}" if is_called(value) else path


def items() -> Iterator[tuple[str, Any]]:
    """Each public name and member, with what it stands for."""
    modules = clnet, clnet.networks, clnet.ops, clnet.plots, clnet.shared, clnet.testing
    named = {f"{m.__name__}.{name}": getattr(m, name) for m in modules for name in sorted(m.__all__)}
    for path, value in {**named, "clnet.Engine.device": Device}.items():
        yield path, value
        for name in _members(value) if inspect.isclass(value) else ():
            member = getattr(value, name, None)
            yield f"{path}.{name}", member if inspect.isfunction(member) else None


def is_called(value: Any) -> bool:
    if inspect.isclass(value):
        return value.__name__ not in _RECEIVED and not issubclass(value, Exception)
    return inspect.isfunction(value)


def parameters(value: Any) -> list[inspect.Parameter]:
    every = inspect.signature(value).parameters.values() if is_called(value) else ()
    return [each for each in every if each.name != "self" and not each.name.startswith("_")]


def _members(kind: type) -> list[str]:
    nodes = ast.walk(ast.parse(inspect.getsource(kind)))
    names = {
        node.attr for node in nodes if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self"
    }
    names |= {*vars(kind), *inspect.get_annotations(kind)}
    names -= NOT_PUBLIC.get(kind.__name__, set())
    return sorted(name for name in names if not name.startswith("_") or name in _PROTOCOLS)


if __name__ == "__main__":
    PROMISED.write_text("".join(f"{line}\n" for line in lines()))
