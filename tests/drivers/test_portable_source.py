"""What no kernel's text may hold, since it is right on the drivers at hand and wrong on others."""

import re
from importlib import resources
from pathlib import Path

import pytest

import clnet

# OpenCL states no accuracy for these, or allows 8,192 ulp, or leaves results beyond 24 bits open.
INEXACT = re.compile(
    r"\b((native|half)_(divide|recip|r?sqrt|powr|exp\d*|log\d*|sin|cos|tan)"
    r"|fast_(distance|length|normalize)|mad|mad24|mul24)\b"
)
RELAXING = re.compile(r"-cl-(fast-relaxed|unsafe-math|finite-math|mad-enable|no-signed-zeros|denorms-are)")
FOR_ONE_VENDOR = re.compile(r"#\s*if (NVIDIA|PTX)( && [^|]*)?")


def without_comments(text):
    return re.sub(r"\s*//.*", "", text)


SOURCES = {
    file.name: without_comments(file.read_text())
    for file in resources.files("clnet_kernels").iterdir()
    if file.name.endswith(".cl")
}


def for_every_driver(source):
    """Return a source without the branches that only one vendor's driver compiles."""
    branches, kept = [], []
    for line in source.splitlines():
        if re.match(r"#\s*(else|elif|endif)", line):
            branches.pop()
        if re.match(r"#\s*(if|else|elif)", line):
            branches.append(FOR_ONE_VENDOR.fullmatch(line))
        if not any(branches):
            kept.append(line)
    return "\n".join(kept)


def found_in(sources, pattern):
    return [(name, match[0]) for name, text in sources.items() for match in re.finditer(pattern, text)]


@pytest.mark.parametrize(
    ("test", "kept"),
    [("#if NVIDIA && !DOUBLE", "c e"), ("#if !NVIDIA", "a b c e"), ("#if PTX && X || Y", "a b c e")],
)
def test_only_a_vendors_own_branch_is_spared(test, kept):
    source = f"{test}\n#ifdef X\na\n#endif\nb\n#else\nc\n#endif\ne"
    assert re.findall(r"^\w$", for_every_driver(source), re.MULTILINE) == kept.split()


def test_inexact_built_ins_are_behind_a_test_for_a_vendor():
    assert not found_in({name: for_every_driver(text) for name, text in SOURCES.items()}, INEXACT)


def test_no_build_relaxes_the_arithmetic():
    engine = {file.name: file.read_text() for file in Path(clnet.__file__).parent.glob("engine/*.py")}
    assert found_in(engine, "-cl-std")
    assert not found_in(engine, RELAXING)


def test_a_buffer_that_is_written_across_a_barrier_is_not_restrict():
    """A compiler may move the accesses of a restrict pointer past a barrier, as past any other call."""
    function = re.compile(r"^\w[^\n;{]* (\w+)\(([^{;]*)\)\s*\{\n(.*?)\n\}", re.DOTALL | re.MULTILINE)
    crossing = {}
    for source in SOURCES.values():
        fences = ["CLK_GLOBAL_MEM_FENCE"]  # and the functions that hold one, which come before their callers
        for name, parameters, body in function.findall(source):
            if until_last := re.match(rf".*({'|'.join(fences)})[^;]*", body, re.DOTALL):
                fences.append(rf"\b{name}\(")
                used = set(re.findall(r"\w+", until_last[0]))
                own = [each for each in parameters.split(",") if re.findall(r"\w+", each)[-1] in used]
                crossing[name] = ",".join([crossing.get(name, ""), *own])
    assert "spare" in crossing["subset_planes"]
    assert "keys" in crossing["sort_rows"]
    del crossing["nmf_one_pass"]  # it overwrites only what it has first had through local memory
    assert not found_in(crossing, r"global \w+ \*restrict \w+")


def test_no_loop_fills_an_array_from_a_literal_of_a_struct():
    """Mesa 25.0 unrolls such a loop, and then loses the later fields in all turns but the last."""
    assert not found_in(SOURCES, r"\w+\[[a-z]\w*\] = \(\w+\)\s*\{")
