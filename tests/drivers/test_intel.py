"""The tests marked `kernel`, again on Intel's CPU runtime, whose compiler and built-ins are not PoCL's."""

import os
from pathlib import Path

from on_driver import kernel_tests, run_on_driver
from support import missing


def test_every_kernel_is_right(tmp_path, pytestconfig):
    library = Path(os.environ.get("CLNET_TEST_INTEL_OPENCL", "")).resolve()
    if not library.is_file():
        missing("CLNET_TEST_INTEL_OPENCL does not name Intel's libintelocl.so; see CONTRIBUTING.md")
    (tmp_path / "intel.icd").write_text(f"{library}\n")
    # At 64 work-items the runtime packs them into vectors, as a GPU does.
    cases = ["--full"] if pytestconfig.getoption("--full") else ["-k", "not as-gpu-7"]
    status, output = run_on_driver(
        "Intel(R) OpenCL",
        *kernel_tests(),
        *cases,
        OCL_ICD_VENDORS=str(tmp_path),
        POCL_DEVICES="none",  # pyopencl loads the PoCL of the cpu extra whatever the folder holds
    )
    assert status == 0, output
