"""Checks that any plugin can run on every device present. They need no test framework, and suit pytest.

A failure is an ``AssertionError`` that names the two runs and the first cell in which they differ.
A result with no values fails too. Tables and files are compared, but not the summary. New buffers are filled
with junk, so that a cell which no kernel writes shows. A small ``device_memory`` tests the tiling.
"""

from clnet.api.conformance import (
    check_algorithm,
    check_backends,
    check_seed,
    check_sharing,
    check_work_groups,
    devices,
)

__all__ = ["check_algorithm", "check_backends", "check_seed", "check_sharing", "check_work_groups", "devices"]
