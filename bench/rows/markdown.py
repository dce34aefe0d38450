"""The figures as Markdown, and their place in a page."""

import textwrap

from rows import ALGORITHMS
from rows.figures import CEILINGS, floor, problems

BEGIN, END = "<!-- table: begin -->", "<!-- table: end -->"
NOT_RUN = "not run"
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def render(rows):
    algorithms = {name: rows[name] for name in ALGORITHMS if name in rows}
    rates = rows.get(CEILINGS, {}).get("rates", {})
    parts = [
        setting(rows),
        table("Ceiling | A second", ([kind.capitalize(), number(rate)] for kind, rate in rates.items())),
        table(
            "Algorithm | Case | Warm | Cold | Peak host memory | "
            "Peer | What is compared | Peer's time | clnet's | Ratio",
            ([f"`{name}`", *command(row), *peer(row)] for name, row in algorithms.items()),
        ),
        table(
            "Algorithm | Kernel | Counted work | Floor | Measured | Share of the floor",
            (
                [f"`{name}`", *kernel(each, rates)]
                for name, row in algorithms.items()
                for each in row["kernels"]
            ),
        ),
        table(
            "Algorithm | Check | Measured | Target",
            ([f"`{name}`", *target(each)] for name, row in algorithms.items() for each in row["targets"]),
        ),
        "\n".join(
            f"- **`{name}` is incomplete.** {each}" for name, row in rows.items() for each in problems(row)
        ),
    ]
    return "\n\n".join(filter(None, parts))


def placed(page, text):
    """The page with this text between its markers."""
    if page.count(BEGIN) != 1 or page.partition(BEGIN)[2].count(END) != 1:
        raise ValueError(f"It needs {BEGIN} once, and {END} once after that. Put them where the table goes.")
    before, _, rest = page.partition(BEGIN)
    return f"{before}{BEGIN}\n\n{text}\n\n{END}{rest.partition(END)[2]}"


def setting(rows):
    def distinct(fact):
        return list(dict.fromkeys(row[fact] for row in rows.values() if fact in row))

    text = f"Device: {'; '.join(distinct('device')) or 'unknown'}. Host: {'; '.join(distinct('host'))}."
    text += "".join(
        f" The inputs are at scale {each:g}, and the targets are for 1."
        for each in distinct("scale")
        if each != 1
    )
    return textwrap.fill(text, 120)


def table(titles, lines):
    if not (lines := [" | ".join(cells) for cells in lines]):
        return ""
    return "\n".join(f"| {line} |" for line in (titles, " | ".join("---" for _ in titles.split("|")), *lines))


def command(row):
    if not (found := row.get("command")):
        return NOT_RUN, "", "", ""
    return found["case"], time(found["warm"]), time(found["cold"]), f"{found['memory'] / 1e9:.2f} GB"


def peer(row):
    found = row.get("peer", {})
    if "theirs" not in found:
        return found.get("name", ""), ": ".join(filter(None, [NOT_RUN, found.get(NOT_RUN)])), "", "", ""
    theirs, ours = found["theirs"], found["ours"]
    return found["name"], found["measure"], time(theirs), time(ours), number(theirs / ours)


def kernel(found, rates):
    """Only the work that sets the floor is shown."""
    if not rates:
        return found["name"], "", NOT_RUN, time(found["seconds"]), ""
    least, kind = floor(found, rates)
    share = f"{number(100 * least / found['seconds'], 2)}%"
    return found["name"], f"{number(found['work'][kind])} {kind}", time(least), time(found["seconds"]), share


def target(found):
    side = "least" if found["most"] is None else "most"
    value = number(found["value"]) + found["unit"] + ("" if found["met"] else ", **a miss**")
    return found["label"], value, f"at {side} {number(found[side], padded=False)}{found['unit']}"


def time(seconds):
    return f"{number(seconds)} s" if seconds >= 1 else f"{number(1000 * seconds)} ms"


def number(value, digits=3, padded=True):
    """To so many significant digits."""
    mantissa, _, exponent = f"{value:.{digits - 1}e}".partition("e")
    if not exponent or not value:
        return f"{value:g}"
    power = int(exponent)
    if -4 < power < 6:
        return f"{float(f'{mantissa}e{power}'):,.{max(0, digits - 1 - power)}f}" if padded else f"{value:,g}"
    mantissa = mantissa if padded else f"{float(mantissa):g}"
    return f"{mantissa} \N{MULTIPLICATION SIGN} 10{str(power).translate(_RAISED)}"
