"""What the pages say, for results of every shape."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import clnet
from clnet_nmf.figures import add_curves
from report.examples import EXAMPLES, matrix, plain, regulated, run
from support import sweep, text_of

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("without_pdf")]
NOISE = matrix(np.random.default_rng(1).normal(size=(72, 150)), plain)


@pytest.mark.parametrize(
    ("algorithm", "changed", "said"),
    [
        ("aracne", {"data": NOISE, "p_value": 1e-12}, "No edge is significant"),
        (
            "aracne",
            {"data": regulated(plain, 8), "resampling": "none", "p_value": 1e-300},
            "Warning .* 8 samples",
        ),
        ("forest", {"data": NOISE, "method": "ridge"}, "No edge is significant.* ridge penalty"),
        ("forest", {"method": "trees"}, "predicted by 20 extremely randomised trees .* with 3 candidate"),
        ("activity", {"data": regulated(plain, 1), "signature": "none"}, "Activity in s0"),
        ("cmi", {"data": NOISE, "targets": ["g9"]}, "None of 9 triplets is significant"),
        ("cmi", {"modulators": ["g3"], "targets": ["g6"]}, r" 1 of \d+ triplets is significant"),
        (
            "connect",
            {"signature": None, "up": ["g40", "g41", "g42"], "score": "ks", "top": 2},
            "Only the 4 that --top",
        ),
        ("connect", {"signature": None, "down": ["g50"]}, "No mimic and no reverser of query stands clear"),
        ("connect", {"signature": None, "down": ["g50"], "null": "sscmap"}, "significant mimics of .*: none"),
        ("nmf", {"k": 3, "runs": 1}, "the run puts the 12 samples in 3 clusters .of 4, 4 and 4"),
    ],
)
def test_an_unusual_result_has_a_whole_page(algorithm, changed, said):
    assert re.search(said, text_of(run(algorithm, **changed).report()))


def test_a_slight_fall_in_stability_is_drawn_as_slight():
    survey = {"k": np.array([2, 3]), "cophenetic": np.array([1, 0.9997]), "silhouette": np.array([0.7, 0.2])}
    figure = Figure()
    page = SimpleNamespace(figure=lambda name, title, caption, draw, **size: draw(figure))
    add_curves(page, "", survey, {"cophenetic": "", "silhouette": ""}, 3)
    limits = [axes.get_ylim() for axes in figure.axes]
    assert np.allclose(limits, [(0.9, 1), (0.2, 1)], atol=0.05)


def test_a_result_that_is_from_no_run_says_how_to_get_its_page(tmp_path):
    result = clnet.Result({"t": {"gene": ["MYC"]}}, run("activity").record | {"algorithm": "theirs"})
    with pytest.raises(clnet.ClnetError, match="save it and use read_result"):
        result.report()
    with pytest.warns(clnet.ClnetWarning, match="For its page: clnet report"):
        result.save(tmp_path)
    with pytest.warns(clnet.ClnetWarning, match="Its figures need the package"):
        assert "<td>MYC</td>" in clnet.read_result(tmp_path).report().html


def test_a_projection_has_a_page():
    text = text_of(run("nmf", k=None, runs=1, project=run("nmf", k=3)["W"]).report())
    assert "projected onto fixed metagenes" in text
    assert "Marker" not in text


def test_a_focus_chooses_what_is_drawn(no_figures):
    survey, queries = run("nmf"), run("connect")
    assert re.search(r"At k = 3 the best run .* 12 of 12 have .* ended too soon", text_of(survey.report()))
    assert "the 12 samples in 2 clusters (of 8 and 4)" in text_of(survey.report(2))
    for query, mimics in (("q2", "012"), ("q0", "345")):
        found = re.search(
            rf"mimics of {query} \(one of 2 queries\): s(\d), s(\d), s(\d)\.", text_of(queries.report(query))
        )
        assert "".join(sorted(found.groups())) == mimics
    with pytest.raises(clnet.InputError, match=r"no rank '9' to focus on\. Choose among 2, 3\."):
        survey.report(9)
    assert "mimics of q0" in text_of(queries.report("Q0"))
    with pytest.raises(clnet.InputError, match="activity has no focus"):
        run("activity").report("g1")


@pytest.mark.parametrize("algorithm", sweep(EXAMPLES, "aracne", "connect", "nmf"))
def test_a_result_reads_back_as_it_was_saved(algorithm, tmp_path):
    result = run(algorithm)
    result.save(tmp_path / "first", report=False)
    stored = clnet.read_result(tmp_path / "first")
    assert list(stored) == list(result)
    assert repr(stored) == repr(result)
    for name in result.layouts:
        pd.testing.assert_frame_equal(stored[name], result[name], rtol=1e-5, check_dtype=False)
    stored.save(tmp_path / "second", report=False)
    first, second = (
        {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*.tsv")}
        for folder in tmp_path.iterdir()
    )
    assert first
    assert first == second


def test_the_finding_names_a_significant_set_that_is_not_among_the_highest_scores(no_figures):
    values = np.random.default_rng(0).normal(size=(400, 300))
    values[:40, 200:] += 0.1
    data = clnet.Matrix(values, samples=[f"{'many' if at >= 200 else at}_{at}" for at in range(300)])
    result = clnet.run("connect", data, up=data.genes[:40], name_separator="_", group_by="0", null="sscmap")
    assert "many" not in result["figure_data/best"]["set"].tolist()
    assert re.search(r"mimics of \S+: [^.]*many", text_of(result.report()))


def test_a_run_that_found_no_programs_shows_its_densities():
    with pytest.raises(clnet.InputError) as failure:
        run("programs", k=3, density_threshold=1e-12)
    assert re.search(
        "found no programs.* Mean distance to the nearest", text_of(failure.value.partial.report())
    )


def test_the_finding_doubts_clusters_in_noise_and_the_methods_name_only_chosen_options(no_figures):
    noise = matrix(np.random.default_rng(0).uniform(size=(100, 30)), plain)
    text = text_of(run("nmf", data=noise, classes=None).report())
    assert "may be noise" in text
    assert "default settings except for -k 2-3, --runs 4 and --iterations 50. " in text
    assert "may be noise" not in text_of(run("nmf").report(3))


def test_a_table_that_was_sorted_in_place_is_told_on_the_page(tmp_path, no_figures):
    run("connect").save(tmp_path, report=False)
    header, *lines = (file := tmp_path / "connections.tsv").read_text().splitlines(keepends=True)
    file.write_text("".join([header, *sorted(lines, reverse=True)]))
    with pytest.warns(clnet.ClnetWarning, match="connections.tsv has been edited"):
        assert "Warning connections.tsv has been edited" in text_of(clnet.read_result(tmp_path).report())
