"""What went into a run: for ``run.json``, and for telling whether a checkpoint belongs to it."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from clnet import __version__
from clnet.inputs.annotations import Annotations
from clnet.inputs.gene_sets import GeneSets
from clnet.inputs.genelist import GeneList
from clnet.inputs.network import Network
from clnet.inputs.sheet import Sheet
from clnet.inputs.signatures import Signatures
from clnet.io.checkpoint import Identity
from clnet.io.folder import FORMAT_VERSION
from clnet.matrix import Matrix
from clnet.params import Parameter
from clnet.registry import OWN_PACKAGE, Installed

READ = (GeneList, Annotations, Sheet, Matrix, Network, GeneSets, Signatures)


def identity_of(
    entry: Installed,
    parameters: Sequence[Parameter],
    options: Mapping[str, Any],
    inputs: Mapping[str, Any],
    seed: int,
    in_memory: Matrix | None,
) -> Identity:
    """Files count by their contents. Defaults and clnet's version are left out, so an upgrade can resume.

    A sheet's name counts too, as in ``drug_up.txt``, and so do the annotations of a matrix ``in_memory``.
    """

    def contents(place: str, value: Any) -> Any:
        if not (digest := inputs.get(place, {}).get("sha256")):
            return _plain(value)
        return {"sha256": digest} | ({"name": value.name} if isinstance(value, Sheet | Signatures) else {})

    package = "" if entry.package == OWN_PACKAGE else f" of {entry.package} {entry.version}"
    identity = {"the algorithm": entry.algorithm.name + package, "the input": contents("data", None)}
    if in_memory and any(tables := (in_memory.gene_annotations, in_memory.sample_annotations)):
        text = repr([{title: column.tolist() for title, column in table.items()} for table in tables])
        identity["an annotation"] = {"sha256": hashlib.sha256(text.encode()).hexdigest()}
    own = {each.name: options[each.name] for each in parameters if options[each.name] != each.default}
    for name, value in (own | inputs["data"]["options"] | {"seed": seed}).items():
        parts = [contents(*each) for each in spread({name: value})]
        identity["--" + name.replace("_", "-")] = parts if isinstance(value, list) else parts[0]
    return identity


def former_defaults(parameters: Sequence[Parameter]) -> Identity:
    """Give the options whose defaults have changed, with the values that an older identity left out."""
    former = {"--" + each.name.replace("_", "-"): each.option.former_default for each in parameters}
    return {flag: value for flag, value in former.items() if value is not None}


def record_of(
    entry: Installed,
    started: str,
    parameters: Sequence[Parameter],
    options: Mapping[str, Any],
    inputs: Mapping[str, Any],
) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "clnet_version": __version__,
        "algorithm": entry.algorithm.name,
        **({"revision": entry.algorithm.revision} if entry.algorithm.revision > 1 else {}),
        "package": {"name": entry.package, "version": entry.version},
        "started": started,
        "options": {name: _plain(value) for name, value in options.items()},
        "chosen": [each.name for each in parameters if options[each.name] != each.default],
        "inputs": inputs,
    }


def spread(options: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each value with its place, which for an item of a list is like ``name[0]``."""
    for name, value in options.items():
        if isinstance(value, list):
            yield from ((f"{name}[{number}]", each) for number, each in enumerate(value))
        else:
            yield name, value


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, GeneList):
        return value._provenance()["path"] or list(value.names) or "a mask"
    if isinstance(value, READ):
        return value.source
    return str(value) if isinstance(value, Path) else value
