"""What went into a run: for ``run.json``, and for telling whether work on disk belongs to it."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from clnet.data.matrix import Matrix
from clnet.inputs.gene_list import GeneList
from clnet.inputs.kinds import KINDS
from clnet.inputs.sheet import Sheet
from clnet.inputs.signatures import Signatures
from clnet.parallel.checkpoint import Identity
from clnet.results.folder import FORMAT_VERSION
from clnet.util.package import OWN_PACKAGE, VERSION


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """The algorithm, options and inputs of one run."""

    algorithm: str
    revision: int
    package: str
    package_version: str
    started: datetime
    seed: int
    options: Mapping[str, Any]  # all of them, as the algorithm gets them
    chosen: Sequence[str]  # the names of those that differ from their defaults
    describe_inputs: Callable[[], Mapping[str, Any]]  # it may wait for a checksum
    matrix_in_memory: Matrix | None  # None if the matrix is from a file

    def record(self) -> dict[str, Any]:
        """Return the first part of ``run.json``."""
        return {
            "format_version": FORMAT_VERSION,
            "clnet_version": VERSION,
            "algorithm": self.algorithm,
            **({"revision": self.revision} if self.revision > 1 else {}),
            "package": {"name": self.package, "version": self.package_version},
            "started": self.started.isoformat(timespec="seconds"),
            "options": {name: _for_json(value) for name, value in self.options.items()},
            "chosen": list(self.chosen),
            "inputs": self.describe_inputs(),
            "fingerprint": fingerprint(self.identity()),
        }

    def identity(self) -> Identity:
        """Return what the result depends on. It omits defaults and the version, so an upgrade can resume.

        An input counts by its checksum. So does a sheet's name, which may have a meaning as in
        ``drug_up.txt``, and so do the annotations of a matrix in memory, which its checksum leaves out.
        """
        inputs = self.describe_inputs()

        def identify(key: str, value: Any) -> Any:
            if not (digest := inputs.get(key, {}).get("sha256")):
                return _for_json(value)
            name = {"name": value.name} if isinstance(value, Sheet | Signatures) else {}
            return {"sha256": digest} | name

        package = "" if self.package == OWN_PACKAGE else f" of {self.package} {self.package_version}"
        identity = {"the algorithm": self.algorithm + package, "the input": identify("data", None)}
        if self.matrix_in_memory and (digest := _annotations_digest(self.matrix_in_memory)):
            identity["an annotation"] = {"sha256": digest}
        chosen = {name: self.options[name] for name in self.chosen}
        for name, value in (chosen | inputs["data"]["options"] | {"seed": self.seed}).items():
            parts = [identify(key, item) for key, item in items_of({name: value})]
            identity["--" + name.replace("_", "-")] = parts if isinstance(value, list) else parts[0]
        return identity


def fingerprint(identity: Identity) -> str:
    """Return the checksum under which ``run.json`` holds a run's ``identity``."""
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()


def items_of(options: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield each option's name and value. A list gives its items, with names like ``signature[0]``."""
    for name, value in options.items():
        if isinstance(value, list):
            yield from ((f"{name}[{number}]", each) for number, each in enumerate(value))
        else:
            yield name, value


def _annotations_digest(matrix: Matrix) -> str | None:
    tables = matrix.gene_annotations, matrix.sample_annotations
    if not any(tables):
        return None
    text = repr([{name: column.tolist() for name, column in table.items()} for table in tables])
    return hashlib.sha256(text.encode()).hexdigest()


def _for_json(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_for_json, value))
    if isinstance(value, GeneList) and not value.is_built_in:
        return value.provenance()["path"] or list(value.names) or "a mask"
    if isinstance(value, tuple(KINDS)):
        return value.source  # type: ignore[attr-defined]
    return str(value) if isinstance(value, Path) else value
