"""The pages' examples, run as a reader would: each page in a folder of its own, from top to bottom.

A block that cannot be run here has ``<!-- not run: REASON -->`` on the line before it. The files that the
examples name come from example_files.py.
"""

import re
import traceback
from pathlib import Path

import numpy as np
import pytest
from typer.core import TyperCommand

import clnet
from docs.example_files import write_files
from docs.pages import PAGES, ROOT, blocks, name_of, text_of
from docs.shell import Bash, clnet_calls, plain_arguments, statements
from support import needs

REPORT_FAILED = re.compile("there is no report|In the report of")  # these are only warnings
TUTORIAL = "docs/plugins.md"  # tests/plugins/test_tutorial.py follows it
STUDY = "docs/study.md"  # which has a test of its own below
SCANPY = "docs/scanpy.md"  # likewise
ADVICE = "Mend it, add its files to example_files.py, or put <!-- not run: REASON --> before its block."

pytestmark = pytest.mark.filterwarnings("ignore::clnet.ClnetWarning")


def pages_with(marked):
    chosen = [page for page in PAGES if any(block.marked == marked for block in blocks(text_of(page)))]
    return pytest.mark.parametrize(
        "page", [page for page in chosen if name_of(page) not in (TUTORIAL, STUDY, SCANPY)], ids=name_of
    )


@pytest.fixture
def first_failure(command, tmp_path_factory, monkeypatch):
    """Follows a page, and says what went wrong, if anything. Plain calls of clnet stay in this process."""
    bash, namespace = Bash(tmp_path_factory.mktemp("home"), monkeypatch), {}

    def in_shell(code):
        for statement in statements(code):
            arguments = plain_arguments(statement)
            with monkeypatch.context() as patch:
                if arguments and arguments[0] == "check":  # only parsed: it is slow, and .ci/run runs it
                    patch.setattr(TyperCommand, "invoke", lambda self, context: None)
                status, _, messages = bash(statement) if arguments is None else command(*arguments)
            if status != 0 or REPORT_FAILED.search(messages):
                return f"{statement}ended with {status}: {messages}"

    def in_python(code):
        try:
            exec(code, namespace)
        except Exception:
            return traceback.format_exc(limit=2)

    def follow(text):
        unmarked = [block for block in blocks(text) if not block.marked]
        write_files("".join(block.code for block in unmarked), Path.cwd())
        for block in unmarked:
            if failure := (in_shell if block.language == "sh" else in_python)(block.code):
                return f"The block at line {block.line}: {failure}"

    follow.names = namespace
    return follow


@pytest.fixture
def unparsed(command, monkeypatch):
    """The calls of clnet in a page's marked blocks that the command line refuses. None of them is run."""
    monkeypatch.setattr(TyperCommand, "invoke", lambda self, context: None)

    def parse(text):
        marked = [block for block in blocks(text) if block.marked]
        for block in marked:
            if block.language == "python":
                compile(block.code, f"the block at line {block.line}", "exec")
        calls = [call for block in marked if block.language == "sh" for call in clnet_calls(block.code)]
        return [" ".join(call) for call in calls if command(*call)[0] != 0]

    return parse


@pytest.fixture
def reports(monkeypatch):
    """They are drawn in this process, so that matplotlib is loaded once."""

    def cannot_start(*arguments, **options):
        raise OSError

    monkeypatch.delenv("CLNET_NO_REPORT")
    monkeypatch.setattr("clnet.api.renderer.start_module", cannot_start)


@pages_with(marked=False)
def test_the_examples_run(page, first_failure, request):
    with_reports = (
        ["docs/results.md", "README.md"] if request.config.getoption("--full") else ["docs/results.md"]
    )
    if name_of(page) in with_reports:
        request.getfixturevalue("reports")
    failure = first_failure(text_of(page))
    assert failure is None, f"{failure}\n{ADVICE}"


def test_the_study_finds_its_planted_regulator_and_drugs(first_failure):
    assert first_failure(text_of(ROOT / STUDY)) is None
    assert first_failure.names["masters"].regulator.iloc[0] == "MYC"
    assert sorted(first_failure.names["reversers"].set) == [f"drug{number:02}_24H" for number in range(5)]
    classes = clnet.read_result("drugs.connect")["classes"].query("qvalue <= 0.05")
    assert classes[["class", "direction"]].to_numpy().tolist() == [["BET inhibitor", "reverser"]]
    assert "MYC_TARGETS" in set(clnet.read_result("tumours.nmf")["enrichment"].query("qvalue <= 0.05").set)


def test_scanpy_plots_the_planted_programs_and_regulators(first_failure, monkeypatch):
    needs("scanpy")
    pyplot, shown = needs("matplotlib.pyplot"), []

    def show():
        shown.append(pyplot.gcf())
        pyplot.close()

    pyplot.switch_backend("agg")
    monkeypatch.setattr(pyplot, "show", show)
    assert first_failure(text_of(ROOT / SCANPY)) is None
    adata, new, exported = (first_failure.names[name] for name in ("adata", "new", "exported"))

    assert first_failure.names["k"] == 4
    kind_of = adata.obsm["programs_usage"].groupby(adata.obs.kind, observed=True).mean().idxmax()
    for cells in adata, new:
        found = cells.obsm["programs_usage"].idxmax(axis=1).map(kind_of)
        assert (found == cells.obs.kind).mean() > 0.95
    activity = adata.obsm["activity"].groupby(adata.obs.kind, observed=True).mean()
    assert activity.idxmax().to_dict() == {factor: factor for factor in adata.obs.kind.unique()}
    assert (adata.obs.groupby("metacells_metacell", observed=True).batch.nunique() == 1).all()

    assert len(shown) == 6
    (panel,) = [axes for axes in shown[-1].axes if axes.get_title() == "programs_usage_1"]
    assert np.array_equal(np.sort(panel.collections[0].get_array()), np.sort(exported.obs.programs_usage_1))
    shown[-1].canvas.draw()


@pages_with(marked=True)
def test_the_examples_that_are_not_run_parse(page, unparsed):
    assert unparsed(text_of(page)) == []


def test_a_page_keeps_its_files_folder_and_variables(first_failure):
    page = """
```sh
mkdir sub && cd sub  # it's a comment
cat >note.txt <<END
it's kept
END
export KIND=csv
clnet convert ../expr.tsv \\
    'a > b.csv'
```

1. In a list:

   ```python
   import os
   ```

```python
open(os.environ["KIND"], "w").close()
```

<!-- not run: it fails -->
```sh
false
```
"""
    assert first_failure(page) is None
    assert {file.name for file in Path.cwd().iterdir()} == {"note.txt", "a > b.csv", "csv"}


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("```sh\nclnet run aracne expr.tsv --regulator regulators.txt", "No such option"),
        ("```sh\nclnet inspect expr.tsv\nclnet inspect unheard_of.tsv", "unheard_of.tsv\nended with 2"),
        ("```bash\ncat absent | sort", "ended with 1"),
        ("```sh\npip --version && ls", "command not found"),
        ("<!-- not run: -->\n```sh\nfalse", "ended with 1"),
        ("<!-- not run: too early -->\nText.\n```sh\nfalse", "ended with 1"),
        ("```python\nimport clnet\nclnet.read_matrix('expr.tsv').rows", "AttributeError"),
    ],
)
def test_a_planted_fault_is_caught(first_failure, block, complaint):
    assert complaint in first_failure(f"{block}\n```\n")


def test_a_planted_fault_in_a_report_is_caught(first_failure, reports, monkeypatch):
    monkeypatch.setattr("clnet.api.renderer.render_folder", lambda *arguments: 1 / 0)
    assert "ended with 0" in first_failure("```sh\nclnet run nmf expr.tsv\n```\n")


@pytest.mark.parametrize(
    "line",
    [
        "clnet {} > log 2>&1",
        "cd clnet && pip install clnet && .venv/bin/clnet {}  # clnet's own",
        "CLNET_NO_MPI=1 srun --mpi=pmix \\\n    clnet {} | tee log",
    ],
)
def test_a_planted_fault_is_caught_in_a_block_that_is_not_run(unparsed, line):
    sound, faulty = "run nmf absent.tsv -k 2", ["run nmf x --rank 2", "run nmf x --method k", "run mnf x"]
    code = "\n".join(line.format(call) for call in [sound, *faulty])
    assert unparsed(f"<!-- not run: planted -->\n```sh\n{code}\n```\n") == faulty
