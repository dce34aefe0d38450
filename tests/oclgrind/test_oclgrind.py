"""The tests marked `kernel`, again under Oclgrind, a simulator that sees races and bad accesses."""

import re
import shutil

import pytest

from on_driver import kernel_tests, run_on_driver
from support import missing

TINY = "--max-wgsize", "3", "--local-mem-size", "2048", "--global-mem-size", "32768"


def under_oclgrind(*arguments, device=()):
    oclgrind = shutil.which("oclgrind") or missing("oclgrind is not installed")
    simulator = oclgrind, "--data-races", "--uniform-writes", *device
    return run_on_driver("Oclgrind", *arguments, launcher=simulator)


@pytest.mark.parametrize("device", [(), TINY], ids=["usual", "tiny"])
def test_every_kernel_is_clean(device, pytestconfig):
    cases = ["--full"] if pytestconfig.getoption("--full") else ["-k", "not as-gpu-64"]
    status, output = under_oclgrind(*kernel_tests(), *cases, "-x", device=device)
    assert status == 0, output


def test_planted_faults_are_caught():
    status, output = under_oclgrind("tests/oclgrind/planted.py")
    assert status == 1
    assert "2 errors" in output
    assert "data race" in output
    assert "Invalid write" in output


def test_a_kernel_left_out_is_noticed():
    status, output = under_oclgrind("tests/engine/test_launcher.py", "-m", "kernel")
    assert status == 1
    assert re.search("Never run on Oclgrind: .*'add_scores'", output)
