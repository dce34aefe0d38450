"""A colleague who is sent the page alone asks what the run found, and gets the tables' answers."""

import re

import numpy as np
import pytest

import clnet
from report.examples import matrix, plain, run
from report.reading import about, cells, downloaded, read_tsv, section, shown_table, switch_to

pytestmark = pytest.mark.usefixtures("no_figures")


def numbers(column):
    return pytest.approx(column.astype(float).tolist(), rel=6e-3, abs=0)


def test_nmf_has_each_ranks_clusters_markers_and_top_genes(sent):
    result = run("nmf", k="2-4")
    page = sent(result)
    assert page.locator(".switch option").all_text_contents() == ["k = 2", "k = 3", "k = 4"]
    for k in (4, 2, 3, 4):
        switch_to(page, f"k = {k}")
        assert page.locator(".lead").text_content().startswith(f"At k = {k} ")
        assert page.locator(".methods").inner_text().count("Results are reported for") == 1
        assert f"Results are reported for k = {k}," in page.locator(".methods").inner_text()
        assert page.locator("nav a").all_text_contents() == page.locator("section > h2").all_text_contents()
        for title, name, columns in (
            ("The samples' clusters", "clusters", ["sample", "cluster", "consensus_cluster"]),
            ("Marker genes", "markers", ["factor", "gene"]),
        ):
            shown = shown_table(section(page, title))
            assert shown[columns].to_numpy().tolist() == result[f"k{k}/{name}"][columns].to_numpy().tolist()
        loadings = (w := result[f"k{k}/W"]) / w.sum()
        leads = loadings["Factor_1"] - loadings.drop(columns="Factor_1").max(axis=1)
        viewer = section(page, "Top genes")
        viewer.locator(".find").fill("Factor_1")
        assert cells(viewer, 1) == leads[leads > 0].sort_values(ascending=False).index.tolist()


def test_programs_has_each_ranks_cells_and_top_genes(sent):
    result = run("programs")
    page = sent(result)
    for k in (3, 4):
        switch_to(page, f"k = {k}")
        assert page.locator(".lead").text_content().startswith(f"At k = {k},")
        assert len(cells(section(page, "The programs"), 1)) == k
        genes, clusters = section(page, "Top genes"), section(page, "The cells' clusters")
        genes.locator(".find").fill("Program 2")
        top = result[f"k{k}/top_genes"].query("program == '2'")
        assert cells(genes, 1) == top["gene"].tolist()
        assert top["score"].tolist() == numbers(shown_table(genes)["score"])
        largest = result[f"k{k}/usage"].idxmax(axis=1)
        clusters.locator(".find").fill(f"Program {largest['s0']}")
        assert set(cells(clusters, 1)) == set(largest.index[largest == largest["s0"]])
        clusters.locator(".find").fill("s4")
        assert shown_table(clusters).loc[0, ["program", "class"]].tolist() == [
            f"Program {largest['s4']}",
            "class1",
        ]


@pytest.fixture
def scored():
    """More regulators than a page once kept for a sample, and the first is raised in the treated samples."""
    values = np.random.default_rng(0).normal(size=(600, 24))
    values[:4, ::2] += 3
    data = matrix(values, plain)
    regulon = [(f"r{row // 4}", gene) for row, gene in enumerate(data.genes)]
    kinds = dict(zip(data.samples, ["treated", "control", "treated", "sham"] * 6, strict=True))
    return lambda **options: (
        run("activity", data=data, regulon=regulon, annotations=kinds, **options),
        kinds,
    )


@pytest.mark.parametrize(
    "options", [{}, {"group_by": "class", "permutations": 0}], ids=["annotated", "compared"]
)
def test_activity_ranks_any_regulators_samples_with_their_values_and_groups(sent, scored, options):
    result, kinds = scored(**options)
    viewer, activity = section(sent(result), "Browse the scores"), result["activity"]
    for regulator in (activity.std(axis=1).idxmin(), "r0"):
        viewer.locator(".find").fill(regulator)
        shown, expected = shown_table(viewer), activity.loc[regulator].sort_values(ascending=False)
        assert shown["sample"].tolist() == expected.index.tolist()
        assert expected.tolist() == numbers(shown["activity"])
        assert shown["class"].tolist() == [kinds[sample] for sample in expected.index]
    mean = activity.loc["r0"].iloc[::2].mean()
    assert (
        viewer.locator(".means")
        .text_content()
        .startswith(f"Mean activity by class: treated {mean:.3g} (n = 12);")
    )
    viewer.locator(".filter").fill("sham")
    assert set(cells(viewer, 1)) == {sample for sample, kind in kinds.items() if kind == "sham"}
    viewer.locator(".find").fill("s3")
    assert activity["s3"].sort_values(ascending=False).tolist() == numbers(shown_table(viewer)["activity"])


def test_activity_of_too_many_samples_keeps_every_regulator_and_says_what_it_leaves_out(
    sent, scored, monkeypatch
):
    monkeypatch.setattr("clnet_activity.figure_data.BROWSED_VALUES", 150 * 8)
    result, kinds = scored()
    viewer = section(sent(result), "Browse the scores")
    assert "every regulator in 8 evenly spaced samples of the 24" in viewer.inner_text()
    viewer.locator(".find").fill("r149")
    shown = shown_table(viewer)
    assert set(shown["sample"]) == {f"s{number}" for number in range(0, 24, 3)}
    assert result["activity"].loc["r149", shown["sample"]].tolist() == numbers(shown["activity"])
    assert shown["class"].tolist() == [kinds[sample] for sample in shown["sample"]]


def test_activity_has_each_contrast(sent, scored):
    result, _ = scored(group_by="class", control="control", permutations=0)
    page = sent(result)
    for group in ("sham", "treated"):
        switch_to(page, f"{group} vs control")
        assert page.locator(".lead").text_content().startswith(f"{group} vs control")
        genes = result["signatures"].query("group == @group")["gene"].tolist()
        assert cells(section(page, f"The genes of {group} vs control"), 1) == genes[:500]
    edges = section(page, "Browse the leading edges")
    edges.locator(".find").fill("r0")
    expected = result["leading_edge"].query("group == 'treated' and regulator == 'r0'")
    assert set(cells(edges, 1)) == set(expected["target"]) != set()


def test_a_contrast_keeps_its_own_headline_whichever_is_in_focus(visit, scored, tmp_path):
    result, _ = scored(group_by="class", control="control", permutations=0)
    (file := tmp_path / "page.html").write_text(result.report("sham").html, "utf-8")
    page = visit(file)
    assert page.locator(".lead").text_content().startswith("sham vs control")
    switch_to(page, "treated vs control")
    assert page.locator(".lead").text_content().startswith("treated vs control")


def test_the_scores_of_many_cells_with_many_groups_fit_a_page_uncut():
    random, cells = np.random.default_rng(0), 20_000
    names = [f"{number:016x}-1-sample" for number in random.integers(2**63, size=cells)]
    groups = {title: random.integers(25, size=cells).astype(str) for title in "abc"}
    data = clnet.Matrix(random.normal(size=(200, cells)), samples=names, sample_annotations=groups)
    regulon = [(f"r{row // 2}", gene) for row, gene in enumerate(data.genes)]
    page = run("activity", data=data, regulon=regulon, min_targets=2).report().html
    assert '"rows":2000000' in page
    assert len(page) < 7e6


def test_several_names_are_found_whatever_their_sides_and_spaces(sent):
    result = run("cmi")
    viewer = section(sent(result), "Browse the modulators")
    modulator, regulator, target = result["triplets"].iloc[0][["modulator", "regulator", "target"]]
    for names in (
        [regulator, target],
        [target, regulator],
        [modulator, regulator, target],
        [f"{modulator},"],
    ):
        viewer.locator(".find").fill(" ".join(names))
        assert viewer.locator(".answer").text_content() == ""
        row = read_tsv(downloaded(viewer, "Download")[1].decode()).set_index(
            ["modulator", "regulator", "target"]
        )
        assert (modulator, regulator, target) in row.index

    result = run("programs", k=3)
    viewer, gene = (
        section(sent(result), "Top genes"),
        result["top_genes"].query("program == '2'")["gene"].iloc[3],
    )
    viewer.locator(".find").fill(f"program 2 {gene.upper()}")
    assert shown_table(viewer)[["gene", "place"]].to_numpy().tolist() == [[gene, "4"]]


def test_a_gene_that_goes_by_a_number_is_not_mistaken_for_a_value(sent):
    viewer = section(sent(run("aracne", lambda kind, number: str(number))), "Browse the network")
    viewer.locator(".find").fill("7 2")
    assert cells(viewer, 1) == []
    assert viewer.locator(".answer").text_content() == "2 is not listed here with the regulator 7."
    viewer.locator(".find").fill("19 7")
    assert about(viewer).startswith("19 as target")
    assert cells(viewer, 1) == ["7"]


def test_a_cut_viewer_keeps_a_few_rows_of_a_weak_choice_and_gives_no_means(sent, monkeypatch):
    sizes = np.r_[np.arange(100, 400), np.arange(100) / 100]
    table = {"by": np.repeat(["strong", "weak"], [300, 100]), "name": np.arange(400), "size": sizes}
    table |= {"is_up": sizes > 0.9, "kind": np.array(["a", "b"] * 200)}
    columns = {"pick": "by", "label": "name", "size": "size", "sign": "is_up", "groups": "kind"}
    monkeypatch.setattr("clnet.api.pages._fill", lambda _, page: page.viewer("All", "", table, **columns))
    monkeypatch.setattr("clnet.report.viewer.Viewer.within", lambda viewer, room: viewer.shrunk(0.5))
    viewer = section(sent(run("activity")), "All")
    viewer.locator(".find").fill("weak")
    assert cells(viewer, 1) == list(map(str, range(399, 379, -1)))
    assert about(viewer) == "weak as by: 20 names (the strongest of 100), 9 positive and 11 negative."
    assert viewer.locator(".means").text_content() == ""


def test_connect_has_each_query(sent):
    page = sent(run("connect"))
    for query, mimics in (("q0", {"s3", "s4", "s5"}), ("q2", {"s0", "s1", "s2"})):
        switch_to(page, query)
        assert f"mimics of {query} " in page.locator(".lead").text_content()
        assert set(cells(section(page, f"Mimics of {query}"), 1)) == mimics


@pytest.fixture
def crowded():
    """Each of 200 targets follows three of 12 regulators."""
    random = np.random.default_rng(0)
    values = random.normal(size=(212, 250))
    for target in values[12:]:
        target += random.uniform(1, 1.5, 3) @ values[random.choice(12, 3, replace=False)]
    return matrix(values, plain)


@pytest.mark.parametrize(("algorithm", "score"), [("aracne", "mi"), ("forest", "score")])
def test_a_network_ranks_a_targets_regulators_and_has_every_pair(algorithm, score, crowded, sent):
    result = run(algorithm, data=crowded, **({"resampling": "none"} if algorithm == "aracne" else {}))
    network = result["network"].sort_values(score, ascending=False)
    assert len(network) > 500
    viewer, weakest = section(sent(result), "Browse the network"), network.iloc[-1]

    viewer.get_by_role("radio", name="target").check()
    own = network[network["target"] == weakest["target"]]
    viewer.locator("select").select_option(label=f"{weakest['target']} ({len(own)})")
    shown = shown_table(viewer)
    assert shown["regulator"].tolist() == own["regulator"].tolist()
    assert len(own) > 1
    for column in (score, "rho", "qvalue"):
        assert own[column].tolist() == numbers(shown[column])

    for between in (" ", ", ", " -> ", "-", " and "):
        viewer.locator(".find").fill(f"{weakest['regulator']}{between}{weakest['target']}")
        assert about(viewer).startswith(f"{weakest['regulator']} as regulator")
        assert cells(viewer, 1) == [weakest["target"]]
        assert [weakest["qvalue"]] == numbers(shown_table(viewer)["qvalue"])

    stranger = next(gene for gene in crowded.genes[:12] if gene not in set(own["regulator"]))
    viewer.locator(".find").fill(f"{stranger} {weakest['target']}")
    said = f"{weakest['target']} is not listed here with the regulator {stranger}."
    assert viewer.locator(".answer").text_content() == said


def test_a_viewer_without_room_for_all_keeps_the_strongest_and_denies_no_edge(crowded, sent, monkeypatch):
    result = run("aracne", data=crowded, resampling="none")
    network = result["network"].sort_values("mi", ascending=False)
    monkeypatch.setattr("clnet.report.network._LISTED_EDGES", 1)
    monkeypatch.setattr("clnet.report.html.SECTIONS_BYTES", 11_000)
    viewer = section(sent(result), "Browse the network")
    held = int(viewer.locator(".left-out").text_content().split("strongest ")[1].split()[0])
    assert 0 < held < len(network)
    assert not re.search("not listed was not kept|finds the others", viewer.page.inner_text("main"))
    assert f"of these {len(network)} rows" in viewer.locator(".left-out").text_content()

    regulator, target = network.iloc[-1][["regulator", "target"]]
    viewer.locator(".find").fill(regulator)
    assert cells(viewer, 1) == network[:held].query("regulator == @regulator")["target"].tolist()
    assert f"(the strongest of {(network['regulator'] == regulator).sum()})" in about(viewer)
    viewer.locator(".filter").fill(target)
    assert "tables may have the pair" in viewer.locator(".answer").text_content()
    viewer.locator(".find").fill(target)
    assert about(viewer).startswith(f"{target} as target")


def test_a_long_list_is_drawn_in_steps_and_downloaded_whole(sent):
    data = matrix(np.random.default_rng(0).normal(size=(8, 1200)), plain)
    result = run("activity", data=data, regulon=[(f"r{row % 2}", f"g{row}") for row in range(8)])
    viewer = section(sent(result), "Browse the scores")
    assert viewer.locator(".count").text_content() == "1,200 rows. The first 1,000 are shown."
    assert len(read_tsv(downloaded(viewer, "Download")[1].decode())) == 1200
    viewer.get_by_role("button", name="Show more").click()
    assert len(cells(viewer, 1)) == 1200
    assert viewer.locator(".scroll").evaluate("region => region === document.activeElement")


def test_views_without_room_are_named(sent, monkeypatch):
    result = run("nmf", k="2-5", shuffles=0)
    whole = len(result.report(3).html)
    monkeypatch.setattr("clnet_nmf.ranks._MOST_VIEWS", 3)
    lacks_one = result.report(3).html
    assert "no room for k = 5." in lacks_one
    each = whole - len(lacks_one)
    monkeypatch.setattr("clnet.report.html.SECTIONS_BYTES", 2 * each)
    page = sent(result)
    offered = page.locator(".switch option").all_text_contents() or [
        page.locator(".lead").text_content()[3:8]
    ]
    named = page.locator("header .left-out").text_content()
    assert len(offered) < 3
    assert [k for k in (2, 3, 4, 5) if (f"k = {k}" in offered) == (f"k = {k}" in named)] == []
    assert page.locator(".methods").inner_text().count("Results are reported for") == 1


@pytest.mark.filterwarnings("ignore::clnet.ClnetWarning")
def test_a_view_that_fails_costs_no_other(visit, tmp_path, monkeypatch):
    def fill(name, page):
        page.table(f"Of {name}", "", {"share": np.array([1 // int(name)])})

    monkeypatch.setattr(
        "clnet.api.pages._fill", lambda _, page: page.switch("Divisor", ["0", "1"], "1", fill)
    )
    with pytest.warns(clnet.ClnetWarning, match="For 0: .*ZeroDivisionError"):
        (file := tmp_path / "page.html").write_text(run("activity").report().html, "utf-8")
    page = visit(file)
    assert page.locator("section > h2").all_text_contents() == ["Of 1", "Methods"]
    switch_to(page, "0")
    assert "ZeroDivisionError" in page.locator("section.failure").inner_text()
    assert page.faults == []
