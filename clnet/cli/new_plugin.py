"""``clnet new-plugin``: a package to start from, filled in from the files in ``template/``."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib import metadata, util
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from clnet.api.hooks import PLUGIN_API
from clnet.api.registry import NAME, NAME_RULE, installed
from clnet.cli.options import Debug, output_option
from clnet.util.errors import InputError

LONGEST_NAME = 32  # the generated lines have room for this
_TEMPLATE = Path(__file__).with_name("template")


def new_plugin(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The algorithm's name, as in clnet run NAME.")],
    output: Annotated[
        Path | None, output_option(help="A new or empty folder. The default is clnet-NAME.", readable=False)
    ] = None,
    debug: Debug = False,
) -> None:
    """Write a plugin package to start from: one small algorithm and its test.

    NAME is a letter and then letters, digits, - or _: at most 32 characters, the last a letter or a digit.
    For Top-Rho the package is clnet-top-rho and the module clnet_top_rho. A name is refused if its algorithm,
    package or module is installed already.

    Example: clnet new-plugin expressed
    """
    package = "clnet-" + re.sub(r"[-_]+", "-", name).lower()
    module = package.replace("-", "_")
    _check_name(name, package, module)
    folder = output or Path(f"clnet-{name}")
    words = {"name": name, "package": package, "module": module, "api": str(PLUGIN_API)}
    _write(folder, _fill_template(words))

    # This interpreter is the one that has clnet, whichever python the shell would find.
    python = shlex.quote(sys.executable)
    print(f"The package {package} is in {folder}. Install, try and test it:\n")
    print(f"    cd {shlex.quote(os.path.join(os.curdir, folder))}")  # noqa: PTH118 (Path would drop the ./)
    for step in ("pip install -e . pytest", f"clnet run {name} --help", "pytest"):
        print(f"    {python} -m {step}")
    print("\nThe tutorial in clnet's docs/plugins.md adds a kernel, a demo and a report.")


def _check_name(name: str, package: str, module: str) -> None:
    if not NAME.fullmatch(name) or not name[-1].isalnum() or len(name) > LONGEST_NAME:
        raise InputError(
            f"{name!r} cannot name a plugin. Use {NAME_RULE}: at most {LONGEST_NAME} characters, the last "
            "of them a letter or a digit."
        )
    for entry in installed().algorithms.values():
        if entry.algorithm.name.lower() == name.lower():
            raise InputError(
                f"The package {entry.package} has an algorithm {entry.algorithm.name}. Choose another name."
            )
    if (spec := util.find_spec(module)) and spec.origin:  # any bare folder has a spec, but no origin
        raise InputError(f"{name} needs the module {module}, which is {spec.origin}. Choose another name.")
    if any(metadata.distributions(name=package)):
        raise InputError(f"{name} would replace the installed package {package}. Choose another name.")


def _fill_template(words: Mapping[str, str]) -> dict[Path, str]:
    """Return each file's path in the package and its text, with ``words`` in place of their ``$names``."""
    files = {}
    for source in _TEMPLATE.rglob("*.template"):
        path = str(source.relative_to(_TEMPLATE).with_suffix("")).replace("MODULE", words["module"])
        files[Path(path)] = Template(source.read_text(encoding="utf-8")).substitute(words)
    return files


def _write(folder: Path, files: Mapping[Path, str]) -> None:
    """Write the files. After a failure the folder is empty, so that the command can be repeated."""
    try:
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
        if not folder.is_dir() or any(folder.iterdir()):
            raise InputError(f"{folder} is there already, and is no empty folder. Choose another with -o.")
        try:
            for name, text in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text, encoding="utf-8")
        except BaseException:
            for top in {folder / name.parts[0] for name in files}:
                shutil.rmtree(top, ignore_errors=True)
                top.unlink(missing_ok=True)
            raise
    except OSError as error:
        raise InputError(
            f"{folder}: cannot write here ({error.strerror}). Choose another folder with -o."
        ) from error
