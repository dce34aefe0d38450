"""Reading ``.cl`` files out of packages."""

import re
from importlib import resources

from clnet.util.errors import ClnetError

SHARED_PACKAGE = "clnet_kernels"
_INCLUDE = re.compile(r'\s*#\s*include\s+"([^"]+)"')


def load_source(package: str, *names: str) -> str:
    """Return the named files as one text, with each ``#include "x.cl"`` put in place, once.

    A file is looked for in ``package`` and then among clnet's own kernels. Drivers never see an include
    path: their caches are keyed on this text, so they notice a change to any included file.
    """
    seen: set[str] = set()

    def expand(name: str) -> str:
        if name in seen:
            return ""
        seen.add(name)
        lines = [f'#line 1 "{name}"']
        for number, line in enumerate(_read(package, name).splitlines(), 1):
            if included := _INCLUDE.match(line):
                lines += [expand(included[1]), f'#line {number + 1} "{name}"']
            else:
                lines.append(line)
        return "\n".join(lines) + "\n"

    return "".join(expand(name) for name in names)


def own_kernels() -> set[str]:
    """Return the names of all kernels that come with clnet."""
    files = [file.name for file in resources.files(SHARED_PACKAGE).iterdir() if file.name.endswith(".cl")]
    return {name for file in files for name in re.findall(r"kernel void (\w+)", _read(SHARED_PACKAGE, file))}


def _read(package: str, name: str) -> str:
    for home in (package, SHARED_PACKAGE):
        file = resources.files(home) / name
        if file.is_file():
            return file.read_text(encoding="utf-8")
    raise ClnetError(
        f"The kernel file {name} is not in the package {package}. Check its name, or reinstall it."
    )
