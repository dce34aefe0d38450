"""A fork of the process that holds a result folder neither keeps its lock nor gives it up."""

import json

from support import python

PROGRAM = """
import json, os, sys
from pathlib import Path
import clnet
from clnet.results.lock import lock_folder
from clnet.util.messages import Reporter

def is_free(name):
    try:
        with lock_folder(Path(name), Reporter()):
            return True
    except clnet.InputError:
        return False

found = {}
with lock_folder(Path("left"), Reporter()):
    if not (child := os.fork()):
        sys.exit(int(is_free("left")) + 2 * (not is_free("another")))
    found["the fork's status"] = os.waitpid(child, 0)[1]
    found["free after a fork has left the block"] = is_free("left")
found["free after the block"] = is_free("left")

(ready, say_ready), (end, say_end) = os.pipe(), os.pipe()
if not (holder := os.fork()):
    with lock_folder(Path("killed"), Reporter()):
        if not os.fork():
            os.close(say_end)
            os.write(say_ready, b".")
            os.read(end, 1)
        os._exit(0)
os.read(ready, 1)
os.waitpid(holder, 0)
found["free while a fork outlives the holder"] = is_free("killed")
print(json.dumps(found))
"""


def test_a_fork_neither_keeps_nor_releases_the_lock(tmp_path):
    done = python("-c", PROGRAM, cwd=tmp_path)
    assert done.stderr == ""
    assert json.loads(done.stdout) == {
        "the fork's status": 0,
        "free after a fork has left the block": False,
        "free after the block": True,
        "free while a fork outlives the holder": True,
    }
