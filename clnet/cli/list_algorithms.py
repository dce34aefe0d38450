"""``clnet list-algorithms``."""

import json
from dataclasses import asdict

from clnet.cli.options import Debug, Json
from clnet.registry import installed


def list_algorithms(as_json: Json = False, debug: Debug = False) -> None:
    """List the installed algorithms, and any plugin that failed to load."""
    registry = installed()
    rows = [
        {"name": name, "summary": entry.algorithm.summary, "package": entry.package, "version": entry.version}
        for name, entry in sorted(registry.algorithms.items())
    ]
    if as_json:
        print(json.dumps({"algorithms": rows, "failed": list(map(asdict, registry.failures))}, indent=2))
        return
    width = max(map(len, registry.algorithms), default=0)
    for row in rows:
        print(f"{row['name']:<{width}}  {row['summary']} ({row['package']} {row['version']})")
    for failure in registry.failures:
        print(failure)
