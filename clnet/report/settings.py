"""What a page says of a run's software, options and devices."""

import json
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

from clnet.util.enumerating import joined
from clnet.util.package import OWN_PACKAGE
from clnet.util.wording import examples

_LONGEST_LIST = 8


def settings_sentence(record: Mapping[str, Any]) -> str:
    """Return the last sentence of the methods: the version, the seed, and the options that were changed."""
    package, algorithm = record["package"], record["algorithm"]
    software = f"clnet {record['clnet_version']} (algorithm {algorithm})"
    if package["name"] != OWN_PACKAGE:
        software = f"clnet {record['clnet_version']} and {package['name']} {package['version']} ({algorithm})"
    changed = list(_changed_options(record))
    exceptions = f" except for {joined(changed)}" if changed else ""
    return (
        f"The analysis was done with {software} and random seed {record['seed']}, with default settings"
        f"{exceptions}."
    )


def _changed_options(record: Mapping[str, Any]) -> Iterator[str]:
    """Spell the changed options as on the command line. An input that was given in memory has no spelling."""
    chosen = {name: record["options"][name] for name in record["chosen"]}
    for name, value in (chosen | record["inputs"]["data"]["options"]).items():
        inputs = [each for key, each in record["inputs"].items() if key.partition("[")[0] == name]
        if inputs:
            named = (
                each.get("built_in", {}).get("name") or PurePath(each["path"] or "").name for each in inputs
            )
            value = list(filter(None, named)) or None
        if isinstance(value, bool):
            yield flag_of(name if value else f"no_{name}")
        elif value is not None:
            yield f"{flag_of(name)} {option_text(value)}"


def flag_of(name: str) -> str:
    """Return an option's flag."""
    return f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"


def option_text(value: Any) -> str:
    """Return an option's value from ``run.json`` as text."""
    if not isinstance(value, list):
        return value if isinstance(value, str) else json.dumps(value)
    return f"(a list of {len(value):,})" if len(value) > _LONGEST_LIST else ",".join(map(option_text, value))


def device_names(record: Mapping[str, Any]) -> str:
    """List the devices on which a run was made."""
    return examples(
        each["name"] if each["kind"] == "numpy" else f"{each['name']} ({each['kind'].upper()})"
        for each in record["devices"]
    )
