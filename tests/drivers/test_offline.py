"""Every kernel compiles for AMD's and Intel's GPUs, fits their local memory, and hardly spills."""

import re
from importlib import resources
from itertools import product

import pytest

from clnet.engine.sources import load_source
from offline.compilers import TARGETS, faults, loose_calls, usages
from offline.dry import Program
from offline.jobs import JOBS, MAY_SPILL, USUAL, programs_of
from support import missing, sweep

USUAL_TARGETS = "gfx1030", "tgllp"
ONLY_ON_NVIDIA = "nmf_one_pass.cl", "nmf_halves.cl", "nmf_mma_kl.cl", "nmf_mma_products.cl"


@pytest.fixture
def installed(chip):
    if not TARGETS[chip].is_installed():
        missing(f"compiling for {chip} needs {TARGETS[chip].packages}")


@pytest.mark.parametrize(("chip", "job"), sweep(product(TARGETS, JOBS), *product(USUAL_TARGETS, USUAL)))
def test_a_jobs_programs_suit_the_gpu(installed, chip, job):
    programs = programs_of(job, chip).items()
    assert [fault for each in programs for fault in faults(chip, *each, job in MAY_SPILL)] == []


@pytest.mark.parametrize("chip", ["gfx1030"])
def test_no_program_calls_a_function_of_unknown_accuracy(installed, chip):
    programs = {program for job in USUAL for program in programs_of(job, chip)}
    assert {str(program): calls for program in programs if (calls := loose_calls(program))} == {}
    for_nvidia = Program("nmf.cl", load_source("clnet_kernels", "nmf_dense.cl"), ("-DNVIDIA=1",))
    assert loose_calls(for_nvidia) == {"native_divide"}


@pytest.mark.parametrize("chip", USUAL_TARGETS)
def test_the_usual_jobs_launch_every_kernel(chip):
    files = [file for file in resources.files("clnet_kernels").iterdir() if file.name.endswith(".cl")]
    source = "".join(file.read_text() for file in files if file.name not in ONLY_ON_NVIDIA)
    launched = {name for job in USUAL for names in programs_of(job, chip).values() for name in names}
    assert launched == set(re.findall(r"kernel void (\w+)", source))


PLANTED = """
kernel void planted(global REAL *values, const uint count)
{
    local uint shared[WORDS];
    shared[get_local_id(0) * count] = count;
    barrier(CLK_LOCAL_MEM_FENCE);
    values += shared[count + get_local_id(0)];
    REAL sums[SUMS] = {0};
    for (uint i = 0; i < count; i++)
#pragma unroll
        for (uint a = 0; a < SUMS; a++)
            sums[a] = sums[a] * values[i] + sums[(a + 1) % SUMS] + a;
#pragma unroll
    for (uint a = 0; a < SUMS; a++)
        values[a] = sums[a];
}
"""


def planted(real="float", words=1024, sums=4):
    return Program(
        "planted", PLANTED, ("-cl-std=CL1.2", f"-DREAL={real}", f"-DWORDS={words}", f"-DSUMS={sums}")
    )


@pytest.mark.parametrize("chip", USUAL_TARGETS)
def test_planted_faults_are_found(installed, chip):
    def said(program, launched="planted"):
        return "".join(faults(chip, program, {launched}))

    assert said(planted()) == ""
    assert [(each.local, each.spilled) for each in usages(chip, planted())] == [(4096, 0)]
    assert "other is missing" in said(planted(), "other")
    assert "does not compile" in said(planted(real="none"))
    assert ("does not compile" in said(planted(real="double"))) != TARGETS[chip].device.float64
    assert "local memory" in said(planted(words=17_000))
    assert "planted spills" in said(planted(sums=320))
