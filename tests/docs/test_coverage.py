"""An algorithm's page names each table and column that it writes."""

import pytest

import clnet
from clnet.api.registry import OWN_PACKAGE, installed
from docs.pages import ROOT, text_of, unnamed

OWN = {name: entry for name, entry in installed().algorithms.items() if entry.package == OWN_PACKAGE}
# Each is added to the demo's options for one run, so that the optional tables and columns are written too.
VARIANTS = {
    "aracne": [{"ranking": True, "export": "aracne-ap,aracne3,pyviper,decoupler"}],
    "activity": [{"annotations": list("ab" * 30), "group_by": "class"}],
    "forest": [{"ranking": True, "trees": 5, "export": "pyscenic"}],
    "nmf": [{"genes": 100, "subtract_minimum": True}],
    "programs": [{"k": "3,4", "runs": 4, "density_threshold": 2, "save_replicates": True}],
    "connect": [
        {"stability": True, "progression": 0.2, "matrix": True},
        {"score": "wtcs", "background": {"G0001": 1, "G0002": -1}},
        {"score": "ks"},
    ],
}

pytestmark = pytest.mark.filterwarnings("ignore::clnet.ClnetWarning")


def page_of(name):
    return text_of(ROOT / f"docs/{name}.md")


def written_by(name):
    """A matrix's columns are the data's labels, so of those tables only the first column's title counts."""
    entry = OWN[name]
    demo = entry.load(entry.algorithm.demo)(0)
    for variant in VARIANTS.get(name, [{}]):
        for path, table in clnet.run(name, demo.data, **demo.options | variant).tables.items():
            if not path.startswith("figure_data/"):
                yield f"{path.rpartition('/')[2]}.tsv"
                yield from [table.index.name] if table.index.name else table.columns


@pytest.mark.parametrize("name", sorted(OWN))
def test_every_table_and_column_is_named(name):
    assert unnamed(written_by(name), page_of(name)) == []


def test_planted_gaps_are_caught():
    page, gaps = page_of("cmi"), ["delta_mi", "modulators.tsv"]
    for gap in gaps:
        page = page.replace(f"`{gap}", f"`{gap}_")
    assert unnamed(written_by("cmi"), page) == gaps
