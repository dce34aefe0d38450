"""The figures of a run, as plain data that JSON can hold, and what follows from them."""

import json

from clnet.util.files import atomic_write

POPCOUNTS, FLOATS, INTEGERS, BYTES = "popcounts", "float multiply-adds", "integer multiply-adds", "bytes read"
CEILINGS = "ceilings"


def new_row(host, scale, repeats):
    """A row's measurements fill its lists, and add `device`, and `command` or else `rates`."""
    lists = {name: [] for name in ("peers", "reports", "kernels", "targets", "failures")}
    return {"host": host, "scale": scale, "repeats": repeats, "finished": False} | lists


def floor(kernel, rates):
    """Seconds, and the kind of work that sets them."""
    return max((amount / rates[kind], kind) for kind, amount in kernel["work"].items())


def problems(row):
    return row["failures"] + ([] if row["finished"] else ["It was cut off."])


def is_good(rows):
    return all(not problems(row) and all(each["met"] for each in row["targets"]) for row in rows.values())


def save(rows, file):
    """A run that is cut off leaves the earlier file or this one, whole."""
    with atomic_write(file) as stream:
        stream.write((json.dumps(rows, indent=1, default=float) + "\n").encode())


def merge(files):
    """A later file's row replaces an earlier one's."""
    rows = {name: row for file in files for name, row in json.loads(file.read_text()).items()}
    for fact in ("device", "scale"):
        if len(found := {row[fact] for row in rows.values() if fact in row}) > 1:
            raise ValueError(f"The rows differ in {fact}: {sorted(found)}. Give files of like runs.")
    return rows
