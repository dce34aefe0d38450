"""Marking the p-values that are only upper bounds, because the test could give no smaller one."""

from collections.abc import Iterable, Mapping

from clnet.data.listing import Listing

AT_MOST = "≤ "
UNDERFLOW = 1e-290  # tests stop near the smallest float, and a correction for many tests raises that
MEANING = "The test can give no smaller value, so the true one may be lower."
_ROUNDING = 1.001  # a cell has four digits


def floors_of(columns: Iterable[str], given: Mapping[str, float] | None = None) -> dict[str, float]:
    """Return the floor of each column of p-values or q-values: the one that is given, or that of floats."""
    return {name: UNDERFLOW for name in columns if name.endswith(("pvalue", "qvalue"))} | dict(given or {})


def marked(listing: Listing, given: Mapping[str, float] | None) -> tuple[Listing, bool]:
    """Mark the cells that are at their floors, and tell whether any is. A q-value follows its p-value."""
    names = listing.names
    floors = floors_of(
        (name for name, is_number in zip(names, listing.is_numeric, strict=True) if is_number), given
    )
    limits = {at: floors[name] * _ROUNDING for at, name in enumerate(names) if name in floors}
    rows = []
    for row in listing.rows:
        bounds = {names[at] for at, limit in limits.items() if 0 < float(row[at] or 0) <= limit}
        if "pvalue" in bounds:
            bounds.add("qvalue")
        if bounds:
            row = tuple(
                AT_MOST + cell if name in bounds and cell else cell
                for name, cell in zip(names, row, strict=True)
            )
        rows.append(row)
    return listing._replace(rows=rows), rows != listing.rows
