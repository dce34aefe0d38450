"""The figures as Markdown, and their places in the manual and the README."""

import re
import textwrap

from rows import ALGORITHMS
from rows.figures import CEILINGS, floor, problems

BEGIN, END = "<!-- table: begin -->", "<!-- table: end -->"
NOT_RUN = "not run"
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_QUESTION = re.compile(r"^\| (?P<link>\[`(?P<name>\w+)`\]\S+) \| (?P<question>[^|]+) \|", re.M)


def measurements(rows):
    """What docs/performance.md holds: all but the targets."""
    rates = rows.get(CEILINGS, {}).get("rates", {})
    gaps = [f"- **`{name}` is incomplete.** {each}" for name, row in rows.items() for each in problems(row)]
    parts = [
        setting(rows),
        "\n".join(gaps),
        section(
            "Whole commands",
            "Algorithm | Case | Warm | Cold | Peak host memory",
            ([f"`{name}`", *command(rows[name])] for name in ALGORITHMS if name in rows),
        ),
        section(
            "Against peers",
            "Algorithm | Peer | What is compared | Hardware | clnet | Peer's time | Ratio",
            lines_of(rows, "peers", peer),
        ),
        section(
            "Reports", "Algorithm | Case | Time added | `report.html`", lines_of(rows, "reports", report)
        ),
        section(
            "Kernels",
            "Algorithm | Kernel | Counted work | Floor | Measured | Share of the floor",
            lines_of(rows, "kernels", lambda found: kernel(found, rates)),
        ),
        table("Ceiling | A second", ([kind.capitalize(), number(rate)] for kind, rate in rates.items())),
    ]
    return "\n\n".join(filter(None, parts))


def targets(rows):
    return section("Targets", "Algorithm | Check | Measured | Target", lines_of(rows, "targets", target))


def headlines(rows, readme):
    """The README's table with these figures. Its links and questions are written there, and are kept."""
    lines = (
        [found["link"], found["question"], *headline(rows.get(found["name"], {}))]
        for found in _QUESTION.finditer(readme.partition(BEGIN)[2].partition(END)[0])
    )
    titles = "`clnet run` | What it answers | Whole command | Against its peer"
    return f"{table(titles, lines)}\n\n{setting(rows)}"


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
    text += "".join(f" The inputs are at scale {each:g}." for each in distinct("scale") if each != 1)
    if repeats := distinct("repeats"):
        text += f" Repeats: {' or '.join(map(str, sorted(repeats)))}."
    return textwrap.fill(text, 120)


def lines_of(rows, kind, cells):
    for name in ALGORITHMS:
        for found in rows.get(name, {}).get(kind, []):
            yield [f"`{name}`", *cells(found)]


def section(heading, titles, lines):
    text = table(titles, lines)
    return text and f"## {heading}\n\n{text}"


def table(titles, lines):
    if not (lines := [" | ".join(cells) for cells in lines]):
        return ""
    return "\n".join(f"| {line} |" for line in (titles, " | ".join("---" for _ in titles.split("|")), *lines))


def command(row):
    if not (found := row.get("command")):
        return NOT_RUN, "", "", ""
    return found["case"], time(found["warm"]), time(found["cold"]), f"{found['memory'] / 1e9:.2f} GB"


def peer(found):
    if NOT_RUN in found:
        return found["name"] or "None", f"{NOT_RUN}: {found[NOT_RUN]}", "", "", "", ""
    theirs = time(found["theirs"])
    if found["scaled from"]:
        theirs += f", scaled from {found['scaled from']}"
    return found["name"], found["measure"], hardware(found), time(found["ours"]), theirs, ratio(found)


def hardware(found):
    ours, theirs = found["ours on"], found["theirs on"]
    return f"both on the {ours}" if ours == theirs else f"{ours} against {theirs}"


def ratio(found):
    return number(found["theirs"] / found["ours"])


def headline(row):
    """The whole command's time with the size of its input, and the first comparison."""
    case, warm, *_ = command(row)
    whole = f"{warm} for {case.partition(';')[0]}" if warm else NOT_RUN
    found = next(iter(row.get("peers", [])), {"name": "", NOT_RUN: ""})
    if NOT_RUN in found:
        return whole, f"{found['name']} was not timed" if found["name"] else "No peer was timed"
    terms = f"{found['measure']}; {hardware(found)}" + ("; estimated" if found["scaled from"] else "")
    return whole, f"{ratio(found)} times as fast as {found['name']} ({terms})"


def report(found):
    return found["case"], f"{found['seconds']:.2f} s", f"{found['megabytes']:.2f} MB"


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
