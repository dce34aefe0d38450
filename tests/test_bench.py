"""The benchmarks: their imports, and the table's kernels, its arithmetic and what it does with a failure."""

import json
import re
import runpy
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from support import python

BENCH = Path(__file__).parents[1] / "bench"
BEGIN, END = "<!-- table: begin -->", "<!-- table: end -->"


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    return import_module


@pytest.mark.parametrize("script", sorted(BENCH.rglob("*.py")), ids=lambda file: str(file.relative_to(BENCH)))
def test_a_script_finds_what_it_imports(bench, script):
    runpy.run_path(str(script))


@pytest.fixture
def ceilings(bench, monkeypatch):
    module = bench("rows.ceilings")
    monkeypatch.setattr(module, "STEPS", 32)
    monkeypatch.setattr(module, "GPU_LANES", 16)
    monkeypatch.setattr(module, "CHUNK_BYTES", 1 << 12)
    return module


@pytest.mark.parametrize(
    ("name", "for_cpu", "for_gpu"),
    [
        ("popcounts", (8, 64), (1, 32)),
        ("float_multiply_adds", (16,), (1,)),
        ("integer_multiply_adds", (16,), (1,)),
        ("bytes_read", (16, 1 << 13), (4, 1 << 13)),
    ],
)
def test_a_ceiling_is_right_and_fails_if_work_is_left_out(ceilings, engine, name, for_cpu, for_gpu):
    job = getattr(ceilings, name)(engine, *(for_cpu if engine.device.kind == "cpu" else for_gpu))
    ceilings.run(engine, job, 3, 1)
    data, amount, *rest = job.arguments
    with pytest.raises(ArithmeticError, match=name):
        ceilings.run(engine, job._replace(arguments=(data, amount // 2, *rest)), 3, 1)


def test_the_floor_of_cmi_counts_only_the_octants_that_are_cut(bench):
    counts, triplet = bench("rows.cmi").counts_of_cmi, np.arange(3)[:, None]
    independent = np.argsort(np.random.default_rng(0).random((3, 800)))
    assert counts(independent, triplet) == 4**3 - 10  # all cells, less the known margins
    assert counts(independent[[0, 0, 0]], triplet) == 4 + 2 * 7 - 6


def test_a_command_does_not_inherit_the_peak_memory_of_its_benchmark(bench):
    held = np.ones(200_000_000, np.uint8)
    small, large = (
        bench("harness").timed([sys.executable, "-c", f"b'x' * {size}"])[1] for size in (1, 10**8)
    )
    assert small < 10**8 < large < held.nbytes


def stored(file, device="card", **rows):
    empty = {"peers": [], "reports": [], "kernels": [], "targets": [], "failures": [], "finished": True}
    facts = {"host": "host", "device": device, "scale": 1}
    file.write_text(json.dumps({name: facts | empty | row for name, row in rows.items()}))
    return file


def table(*arguments, **variables):
    return python(BENCH / "table.py", *arguments, **variables)


@pytest.fixture
def pages(tmp_path):
    """The manual's page and the README, in a checkout at tmp_path."""
    manual, readme = tmp_path / "docs/performance.md", tmp_path / "README.md"
    manual.parent.mkdir()
    manual.write_text(f"Before\n{BEGIN}\nStale\n{END}\nAfter\n")
    lines = (f"| [`{name}`]({name}.md) | Why? | Stale | Stale |\n" for name in ("nmf", "aracne", "cmi"))
    readme.write_text(f"{BEGIN}\n{''.join(lines)}{END}\n")
    return manual, readme


def test_runs_are_merged_and_written_between_the_markers(tmp_path, pages):
    kernel = {"name": "Sweep", "seconds": 0.016, "work": {"popcounts": 8e9, "bytes read": 4e9}}
    peer = {"name": "Rival", "measure": "a step", "theirs": 30, "ours": 0.02}
    peer |= {"theirs on": "CPU", "ours on": "GPU", "scaled from": "2 genes"}
    command = {"case": "9 genes; k = 2", "warm": 2, "cold": 3, "memory": 1e9}
    report = {"case": "A survey", "seconds": 0.5, "megabytes": 1.25}
    first = stored(
        tmp_path / "first.json",
        ceilings={"rates": {"popcounts": 4e12, "bytes read": 1e12}},
        nmf={"failures": ["It broke."]},
        aracne={"peers": [{"name": "ARACNe3", "not run": "it is absent"}]},
    )
    nmf = {"command": command, "kernels": [kernel], "peers": [peer], "reports": [report]}
    run = table("--from-json", first, stored(tmp_path / "second.json", nmf=nmf), "--write", tmp_path)
    assert run.returncode == 0, run.stderr
    manual, readme = (page.read_text() for page in pages)
    assert manual == f"Before\n{BEGIN}\n\n{run.stdout.strip()}\n\n{END}\nAfter\n"
    assert "| Sweep | 4.00 \N{MULTIPLICATION SIGN} 10⁹ bytes read | 4.00 ms | 16.0 ms | 25% |" in manual
    assert "| Rival | a step | GPU against CPU | 20.0 ms | 30.0 s, scaled from 2 genes | 1,500 |" in manual
    assert "| ARACNe3 | not run: it is absent |" in manual
    assert "| `nmf` | A survey | 0.50 s | 1.25 MB |" in manual
    headline = "2.00 s for 9 genes | 1,500 times as fast as Rival (a step; GPU against CPU; estimated)"
    assert f"| [`nmf`](nmf.md) | Why? | {headline} |" in readme
    assert "| [`aracne`](aracne.md) | Why? | not run | ARACNe3 was not timed |" in readme
    assert "| [`cmi`](cmi.md) | Why? | not run | No peer was timed |" in readme


def test_the_readme_has_every_algorithm_and_only_the_manuals_figures(bench):
    readme, manual = (
        (BENCH.parent / name).read_text(encoding="utf-8").partition(BEGIN)[2].partition(END)[0]
        for name in ("README.md", "docs/performance.md")
    )
    lines = re.findall(r"^\| \[`(\w+)`\]\S+ \|[^|]+\|(.*)", readme, re.M)
    assert sorted(name for name, _ in lines) == sorted(bench("rows").ALGORITHMS)
    numbers = re.compile(r"\d+(?:[,.]\d+)*").findall
    for name, figures in lines:
        measured = " ".join(re.findall(rf"^\| `{name}` .*", manual, re.M))
        assert set(numbers(figures)) <= set(numbers(measured)), name


MISSED = {"label": "Time", "value": 7, "unit": " s", "least": None, "most": 6, "met": False}


@pytest.mark.parametrize(
    ("row", "words"),
    [({"targets": [MISSED]}, "7.00 s, **a miss** | at most 6 s"), ({"finished": False}, "It was cut off.")],
)
def test_a_miss_or_a_gap_is_shown_and_fails(tmp_path, row, words):
    run = table("--from-json", stored(tmp_path / "run.json", nmf=row))
    assert run.returncode == 1
    assert words in run.stdout


def test_targets_and_misses_stay_off_the_pages(tmp_path, pages):
    run = table("--from-json", stored(tmp_path / "run.json", nmf={"targets": [MISSED]}), "--write", tmp_path)
    assert run.returncode == 1
    for page in pages:
        assert not re.search("Stale|Target|miss|7.00", page.read_text())


def test_runs_on_different_devices_are_not_merged(tmp_path):
    run = table("--from-json", stored(tmp_path / "a", nmf={}), stored(tmp_path / "b", "other", cmi={}))
    assert run.returncode == 1
    assert "differ in device" in run.stderr


@pytest.mark.parametrize("faulty", [0, 1], ids=["manual", "README"])
def test_a_page_without_markers_is_refused_before_anything_is_measured(tmp_path, pages, faulty):
    pages[faulty].write_text(f"{END}\n{BEGIN}\n")
    run = table("--write", tmp_path)
    assert run.returncode == 2
    assert BEGIN in run.stderr


def test_a_failure_loses_no_later_row_or_step(tmp_path):
    run = table("--only", "aracne", "--scale", 0.01, "--json", tmp_path / "run.json", CLNET_NO_OPENCL=1)
    rows = json.loads((tmp_path / "run.json").read_text())
    assert run.returncode == 1
    assert [len(row["failures"]) for row in rows.values()] == [1, 3]
    assert "not run: it needs `--aracne3`" in run.stdout


@pytest.mark.full
def test_every_row_of_the_table_runs(device, tmp_path):
    """Its targets are for a GPU at full size, so only a step that fails counts here."""
    table("--scale", 0.01, "--device", device.index, "--json", tmp_path / "rows.json")
    rows = json.loads((tmp_path / "rows.json").read_text())
    assert {name: row["failures"] for name, row in rows.items() if row["failures"]} == {}
    assert [name for name, row in rows.items() if not row["kernels"]] == ["ceilings"]
    assert [name for name, row in rows.items() if not row["reports"]] == ["ceilings"]
