"""Measuring a row in a process of its own, so that not even a driver's crash loses the others."""

import multiprocessing
import os
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from time import perf_counter

from harness import fresh_caches, hardware
from rows.figures import new_row


def measure(name, args, folder):
    """Yields the row's figures so far, after each step."""
    start = perf_counter()
    row = new_row(hardware(), args.scale, args.repeats)
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    folder.mkdir()
    child = context.Process(target=work, args=(name, args, folder, row, sender))
    child.start()
    sender.close()
    with suppress(EOFError):
        while not row["finished"]:
            yield (row := receiver.recv())
    child.join()
    if not row["finished"]:
        row["failures"].append(f"Its process ended with status {child.exitcode}.")
    yield row | {"finished": True, "seconds": perf_counter() - start}


def work(name, args, folder, figures, sender):
    os.dup2(2, 1)  # standard output is for the table alone
    sys.stdout.reconfigure(line_buffering=True)
    os.environ.update(fresh_caches(folder))
    from rows.row import NoPeer

    def attempt(step):
        start = perf_counter()
        try:
            getattr(row, step)()
        except NoPeer as reason:
            row.no_peer(str(reason), row.peer_name)
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            last = (str(error).strip().splitlines() or [""])[-1]
            figures["failures"].append(f"The step `{step}` failed. {type(error).__name__}: {last}")
        print(f"[{name}, {step}: {perf_counter() - start:.1f} s]")
        sender.send(figures)

    row = getattr(import_module(f"rows.{name}"), name.title())(args, folder, figures)
    attempt("prepare")
    for step in () if figures["failures"] else row.STEPS:
        attempt(step)
    sender.send(figures | {"finished": True})
