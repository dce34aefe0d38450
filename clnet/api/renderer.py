"""The child process that draws a command's pages.

Loading matplotlib takes longer than drawing, so the child does that while the algorithm runs: with the
forks that it allows, that saves 1.9 s on 16 cores. A crash in it costs only the page. It writes nothing: it
reads a result folder, and answers with the files.
It is a new interpreter, as a fork hangs once OpenCL has started, and multiprocessing's spawn would run the
user's script again.
"""

import gc
import importlib
import logging
import multiprocessing
import os
import pkgutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from clnet.api.pages import render_folder
from clnet.api.registry import installed
from clnet.report.building import Render, Rendered
from clnet.report.forks import in_forks
from clnet.report.html import template
from clnet.report.page import explain
from clnet.util.child import start_module
from clnet.util.errors import ClnetError

_GRACE_SECONDS = 0.2


@contextmanager
def renderer(preload: str | None = None, debug: bool = False) -> Iterator[Render]:
    """Start the child, and give the function that has it draw a page. Without a child, this process draws.

    ``preload`` is the function that will fill the pages, as ``module:function``, if that is known.
    With ``debug``, what the child prints goes to standard error.
    """
    try:
        connection, childs_end = multiprocessing.Pipe()
        with childs_end:
            output = 2 if debug else subprocess.DEVNULL
            child = start_module(
                __name__,
                *filter(None, [preload]),
                environment={**os.environ, "MPLBACKEND": "agg", "OPENBLAS_NUM_THREADS": "1"},
                stdin=childs_end.fileno(),
                stdout=output,
                stderr=output,
            )
    except OSError:  # no more processes; or Windows, where such a pipe cannot be standard input
        child = None
    if child is None:
        yield render_folder
        return
    try:
        yield partial(_ask, child, connection)
    finally:
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(_GRACE_SECONDS)
        child.kill()
        child.wait()
        connection.close()


def _ask(
    child: "subprocess.Popen[bytes]", connection: Connection, folder: Path, focus: str | None
) -> Rendered:
    try:
        connection.send((folder, focus))
        answer: Rendered | ClnetError = connection.recv()
    except (OSError, EOFError):
        child.kill()
        raise ClnetError(f"The process that draws it ended with status {child.wait()}.") from None
    if isinstance(answer, ClnetError):
        raise answer
    return answer


def _serve(connection: Connection, preloads: list[str]) -> None:
    """Answer the parent's requests until it ends this process."""
    # Unwinding, as after Ctrl-C, frees the lock that matplotlib holds on its list of fonts.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.basicConfig(level=logging.WARNING)
    logging.getLogger("clnet.report").setLevel(logging.DEBUG)
    with suppress(Exception):  # it will fail again where it can be told
        _warm_up(preloads)
    while True:
        folder, focus = connection.recv()
        try:
            answer: Rendered | ClnetError = render_folder(folder, focus, in_forks())
        except Exception as error:
            answer = error if isinstance(error, ClnetError) else ClnetError(explain(error))
        connection.send(answer)


def _warm_up(preloads: list[str]) -> None:
    from clnet.report.figures import draw_figure

    importlib.import_module("clnet.results.table_reading")
    installed()
    template("page.html")
    template("section.html")
    draw_figure("first", lambda figure: figure.subplots().imshow([[0]]), 1, 1)  # it costs several later ones
    gc.freeze()  # else every collection walks all that is loaded, and every fork copies it
    for function in preloads:
        pkgutil.resolve_name(function)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, EOFError, ConnectionError):
        _serve(Connection(sys.stdin.fileno()), sys.argv[1:])
    for fork in multiprocessing.active_children():
        fork.kill()
    os._exit(0)  # it holds nothing that needs closing
