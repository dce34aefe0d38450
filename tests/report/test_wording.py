"""Methods that can go into a paper, headlines that admit ties, drugs' names, and p-values at their floors."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import clnet
from clnet import ops
from report.examples import EXAMPLES, grouped, matrix, plain, run
from report.reading import cells, copied, read_tsv, section, shown_table
from support import text_of

pytestmark = pytest.mark.usefixtures("no_figures")


def methods_of(report):
    page = re.sub("<template>.*?</template>", "", report.html, flags=re.DOTALL)
    return html.unescape(re.sub("<[^>]+>", "", re.search('<p class="methods">(.*?)</p>', page)[1]))


@pytest.mark.parametrize("algorithm", EXAMPLES)
def test_the_methods_give_the_samples_and_neither_a_device_nor_an_option_in_memory(algorithm):
    result = run(algorithm)
    result.record["devices"] = [{"name": "pthread-skylake-avx512", "kind": "cpu"}]
    page, samples = result.report(), len(EXAMPLES[algorithm](plain)[0].samples)
    methods = methods_of(page)
    assert re.search(rf" {samples} (samples|cells|reference profiles)", methods)
    assert not re.search("pthread|the option|the annotations|in memory", methods)
    assert "on pthread-skylake-avx512 (CPU)" in text_of(page)


@pytest.mark.filterwarnings("ignore::clnet.ClnetWarning")
def test_the_methods_say_how_the_matrix_was_prepared(tmp_path):
    data, classes = grouped(plain, 12)
    frame = pd.DataFrame(data.values.copy(), [*data.genes[:-1], "g0"], data.samples)
    frame.iloc[[3, 5], 2] = np.nan
    frame.to_csv(tmp_path / "x.csv")
    pd.Series(classes, name="kind").to_csv(tmp_path / "sheet.csv")
    options = {
        "annotations": tmp_path / "sheet.csv",
        "where": "kind!=class2",
        "missing": "median",
        "duplicates": "sum",
    }
    methods = methods_of(clnet.run("nmf", tmp_path / "x.csv", k=2, consensus=False, **options).report())
    for said in (
        "Missing values in 2 genes were replaced by the gene's median.",
        "For 1 gene with several rows, those were summed.",
        "Only the samples annotated with kind!=class2 were used. A matrix of 23 genes and 8 samples was",
        "--annotations sheet.csv",
        "--no-consensus",
        "--missing median",
    ):
        assert said in methods


def test_the_methods_say_that_counts_were_recovered():
    data, _ = grouped(plain, 45)
    counts = data.values * (np.random.default_rng(0).random(data.values.shape) > 0.4)
    logs = clnet.Matrix(np.log1p(1e4 * counts / counts.sum(axis=0)), data.genes, data.samples)
    said = "Whole counts were recovered from these values."
    assert said in methods_of(run("programs", data=logs, k=3).report())
    assert said not in methods_of(run("programs", k=3).report())
    assert said not in methods_of(run("aracne").report())


@pytest.mark.parametrize("algorithm", ["nmf", "programs"])
def test_a_survey_that_ends_at_its_best_rank_ended_too_soon(algorithm):
    short, long = (run(algorithm, k=ranks).report() for ranks in ("2-3", "2-6"))
    assert "The survey ended too soon to choose: its highest k, 3," in text_of(short)
    assert "No rank above 3 was surveyed" in methods_of(short)
    assert "too soon" not in text_of(long)
    assert re.search(r"at k = 2 to 6\b.* reported for k = [345], the highest rank whose", methods_of(long))
    assert "No rank above" not in methods_of(long)


def test_cross_validation_can_end_too_soon_too_and_a_focus_is_not_called_its_choice():
    result = run("nmf", cross_validate=True)
    assert "The survey ended too soon to choose. Cross-validation recommends k = 3." in text_of(
        result.report()
    )
    assert text_of(result.report()).count("too soon") == 1
    assert "too soon" not in text_of(run("nmf", k="2-4", cross_validate=True).report())
    assert "for k = 2, although k = 3 was the lowest rank whose held-out error" in methods_of(
        result.report(2)
    )


def test_a_rank_that_gave_no_programs_is_in_the_methods_and_out_of_the_choice():
    page = run("programs", k="3,6", density_threshold=0.01).report()
    assert "at k = 3 and 6. " in methods_of(page)
    assert "No programs were found at k = 6." in methods_of(page)
    assert "best silhouette among the ranks that gave programs" in text_of(page)


@pytest.mark.parametrize(
    ("merits", "form", "said"),
    [
        ([9, 8, 7, 6], "{}", "A (9), B (8), C (7)"),
        ([9, 7, 7, 7, 7, 1], "{}", "A (9); B, C and 2 more (tied at 7)"),
        ([9, 9, 7], "", "A and B (tied); C"),
        ([9, 8, 7, 7], "", "A; B; C and 1 more (tied)"),
        ([1.04, 1.01], "{:.1f}", "A (1.0), B (1.0)"),
        ([], "", ""),
    ],
)
def test_leaders_are_named_with_their_ties(merits, form, said):
    assert ops.leaders("ABC".__getitem__, merits, form=form) == said


def test_a_headline_says_its_ties():
    assert "Most targets: g0, g1, g10 and 9 more (tied at 5)." in text_of(run("aracne").report())
    assert "Most targets: g3 (2); g4 and g5 (tied at 1)." in text_of(run("cmi").report())
    data, options = EXAMPLES["connect"](plain)
    values = data.values[:, [0] * 5 + [*range(3, 30)]]
    copies = clnet.Matrix(values, data.genes, [f"s{at}" for at in range(values.shape[1])])
    result = run("connect", data=copies, signature=options["signature"]["q2"], null="sscmap")
    assert re.search(r"mimics of \S+: s0, s1, s2 and 2 more \(tied\)\.", text_of(result.report()))


DRUGS = [
    "7,8-dihydro-L-biopterin",
    "trichostatin A",
    "vorinostat",
    *(f"drug{number}" for number in range(27)),
]


@pytest.mark.parametrize(
    "options",
    [
        {"column": "pert_iname"},
        {"column": "Compound name", "show": "plate"},
        {"column": "pert_iname", "group_by": "pert_id"},
        {"column": "pert_iname", "group_by": "plate,pert_iname"},
        {"column": "what", "class_column": "moa", "perturbagen": "what"},
        {"column": None, "name_separator": "__"},
    ],
    ids=str,
)
def test_figures_name_a_drug_in_full_and_not_its_id(options, monkeypatch):
    data, usual = EXAMPLES["connect"](plain)
    options = dict(options)
    ids = [f"CPC006_A375_24H:BRD-K{number:08}-001-02-6:10" for number in range(30)]
    sheet = pd.DataFrame(
        {"pert_id": ids, "plate": "a plate whose name is rather long", "moa": list("abc") * 10}, ids
    )
    if column := options.pop("column"):
        options["annotations"] = sheet.assign(**{column: DRUGS})
    else:
        ids = [f"{drug}__{name}" for drug, name in zip(DRUGS, ids, strict=True)]
    texts = {}

    def draw_now(page, name, title, caption, draw, **size):
        draw(figure := Figure())
        texts[name] = [each.get_text() for each in figure.findobj(Text)]

    monkeypatch.setattr(clnet.Report, "figure", draw_now)
    data = clnet.Matrix(data.values, data.genes, ids)
    run("connect", data=data, signature=usual["signature"]["q2"], **options).report()
    for name in ("significance", "best", "enrichment"):
        assert [drug for drug in DRUGS[:3] if not any(text.startswith(drug) for text in texts[name])] == []
        assert [text for text in texts[name] if "…" in text or "BRD" in text] == []


def test_a_p_value_at_the_floor_of_its_draws_is_marked_and_copied_as_a_number(sent):
    result = run("connect", null="monte-carlo", draws=999)
    table = section(sent(result), "Mimics of q2")
    shown = shown_table(table)
    assert shown["pvalue"].tolist()[:3] == ["≤ 0.001"] * 3
    at_the_floor = (result["connections"]["pvalue"][: len(shown)] < 0.0011).tolist()
    assert not all(at_the_floor)
    for column in ("pvalue", "qvalue"):
        assert shown[column].str.startswith("≤ ").tolist() == at_the_floor
    assert "≤ The test can give no smaller value" in " ".join(table.inner_text().split())
    assert read_tsv(copied(table))["pvalue"].tolist()[:3] == ["0.001"] * 3
    for _ in range(2):
        table.get_by_role("columnheader", name="pvalue").click()
    assert cells(table, list(shown).index("pvalue") + 1)[0] == "≤ 0.001"


def test_the_floors_of_permutations_and_of_floats_are_marked():
    values = np.random.default_rng(0).normal(size=(400, 20))
    values[:20, :10] += 2
    data, regulon = matrix(values, plain), [(f"r{row // 20}", f"g{row}") for row in range(400)]
    groups = {"annotations": list("a" * 10 + "b" * 10), "group_by": "class", "control": "b"}
    compared = run("activity", data=data, regulon=regulon, permutations=99, **groups)
    assert compared["contrasts"]["enrichment_pvalue"].min() == 0.01
    assert (
        text_of(compared.report()).count("≤ 0.01 ")
        == (compared["contrasts"]["enrichment_pvalue"] == 0.01).sum()
    )

    values = np.random.default_rng(0).normal(size=(30, 2000))
    values[1] = values[0] + values[1] / 100
    network = run("aracne", data=clnet.Matrix(values, data.genes[:30]), resampling="none")
    assert "≤ 2.225e-308" in text_of(network.report())
    assert "≤" not in text_of(run("aracne").report())
