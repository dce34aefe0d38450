"""Cutting a block of shell into statements, and running those that need a real shell."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

# All that an example may start. So one that installs, downloads or benchmarks fails, and does no harm.
TOOLS = "awk cat cmp column cp cut diff grep gunzip gzip head ls mkdir mv sed sort tail tr uniq wc zcat"
_LAUNCHERS = {"env", "mpiexec", "mpirun", "oclgrind", "srun", "time", "do", "then"}
_QUOTED_OR_COMMENT = re.compile(r"""('[^']*'|"[^"$`]*")|(?<!\S)#.*""")
_SYNTAX = re.compile(r"[|&;<>(){}$`*?~]")


def _bare(code):
    """Without comments, and with continued lines joined."""
    return _QUOTED_OR_COMMENT.sub(lambda found: found[1] or "", code).replace("\\\n", " ")


def plain_arguments(statement):
    """The arguments, if this is one call of clnet that needs nothing of a shell; or else None."""
    bare = _bare(statement).strip()
    if bare.split()[:1] == ["clnet"] and not _SYNTAX.search(_QUOTED_OR_COMMENT.sub("", bare)):
        return shlex.split(bare)[1:]


def statements(code):
    statement = ""
    for line in code.splitlines(keepends=True):
        statement += line
        if not _bare(statement).strip():
            statement = ""
        elif not line.endswith("\\\n") and _is_whole(statement):
            yield statement
            statement = ""
    if statement:
        yield statement


def _is_whole(statement):
    """An open here-document is only a warning."""
    return not subprocess.run(["bash", "-n"], input=statement, capture_output=True, text=True).stderr


def clnet_calls(code):
    """The arguments of each call of clnet, also within a list, a pipe or a launcher's command."""
    for line in _bare(code).splitlines():
        if "clnet" not in line:
            continue
        lexer = shlex.shlex(re.sub(r"\s\d?>[>&]?\s*\S+", "", line), posix=True, punctuation_chars=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        commands = [[]]
        for word in lexer:
            if not word.strip("|&;<>()"):
                commands.append([])
            elif commands[-1] or not re.match(r"\w+=", word):
                commands[-1].append(word)
        for words in filter(None, commands):
            programs = [Path(word).name for word in words]
            if programs[0] == "clnet" or (programs[0] in _LAUNCHERS and "clnet" in programs):
                yield words[programs.index("clnet") + 1 :]


class Bash:
    """Runs a statement, and leaves this process in its folder and with its variables."""

    def __init__(self, home, monkeypatch):
        self._home, self._monkeypatch = home, monkeypatch
        (home / "clnet").symlink_to(Path(sys.executable).with_name("clnet"))
        for tool in filter(None, map(shutil.which, TOOLS.split())):
            (home / Path(tool).name).symlink_to(tool)

    def __call__(self, statement):
        own, kept = {"PATH": str(self._home), "HOME": str(self._home)}, self._home / "variables"
        # Alone, -e overlooks a list such as `a && b` whose first command fails.
        script = f"{statement}(exit $?)\n{shutil.which('env')} -0 >{shlex.quote(str(kept))}"
        run = subprocess.run(
            [shutil.which("bash"), "-aeuo", "pipefail", "-c", script],
            env=os.environ | own,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if run.returncode == 0:
            variables = dict(each.split("=", 1) for each in kept.read_text().split("\0")[:-1])
            self._monkeypatch.chdir(variables["PWD"])
            for name in variables.keys() - {*own, "SHLVL", "_"}:
                self._monkeypatch.setenv(name, variables[name])
        return run.returncode, run.stdout, run.stderr
