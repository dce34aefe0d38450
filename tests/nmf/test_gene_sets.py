"""--gene-sets: the test against an oracle, negative and positive controls, and how sets meet the matrix."""

import re
from fractions import Fraction
from functools import cache
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.stats import binom, false_discovery_control, hypergeom

import clnet
import controls
from clnet_nmf.enrichment.overlaps import OverlapTest, stratify
from clnet_nmf.enrichment.shares import GeneShares
from clnet_nmf.enrichment.tables import top_genes
from nmf_oracles import as_sparse, subtypes
from support import files_in, sweep, text_of

pytestmark = pytest.mark.filterwarnings("ignore::clnet.ClnetWarning")

X = subtypes(4, depth=0.3)
PLANTED = {f"group {number}": list(X.index[15 * number : 15 * number + 15]) for number in range(3)}
SETS = PLANTED | {"idle": list(X.index[100:130]), "tiny": ["g1", "g2", "absent", "g3", "g4"]}
IDS = [f"ENSG{row:011}" for row in range(len(X))]
QUICK = {
    "nmf": {"k": 3, "iterations": 100},
    "programs": {"k": 3, "runs": 4, "genes": 100, "iterations": 50, "density_threshold": 2},
}
both = pytest.mark.parametrize("algorithm", QUICK)


def run(algorithm="nmf", data=X, **options):
    return clnet.run(algorithm, data, **{"device": "numpy", "gene_sets": SETS} | QUICK[algorithm] | options)


def hits(table):
    return table[table["qvalue"] <= 0.05]


def write_gmt(path, sets):
    Path(path).write_text("".join("\t".join([name, "na", *genes]) + "\n" for name, genes in sets.items()))


def exact_tail(members, top, strata):
    """The chance of so many top genes or more, by counting the draws from each stratum in whole numbers."""
    ways = np.array([1], object)
    for own in (strata == each for each in np.unique(strata)):
        size, inside, drawn = (int(each.sum()) for each in (own, members[own], top[own]))
        law = [comb(inside, x) * comb(size - inside, drawn - x) for x in range(drawn + 1)]
        ways = np.convolve(ways, np.array(law, object))
    return float(Fraction(sum(ways[(members & top).sum() :]), sum(ways)))


@pytest.mark.parametrize("count", [1, 7])
def test_p_values_are_exact(count):
    random = np.random.default_rng(count)
    strata = random.integers(count, size=500)
    top = random.random(500) < 0.05 * ((strata + 2) % 7)  # of seven strata, one has no top gene
    chances = random.random((60, 1)) ** 3 + top * random.random((60, 1)) ** 3
    members = np.vstack([random.random((60, 500)) < chances, top, ~top, np.ones(500, bool)])
    found = OverlapTest(csr_array(members.astype(np.int32)), strata)(np.flatnonzero(top))
    assert found.counts.tolist() == (members & top).sum(axis=1).tolist()
    assert found.pvalues == pytest.approx(
        [exact_tail(each, top, strata) for each in members], rel=1e-9, abs=0
    )
    assert found.pvalues.min() < 1e-50
    assert found.expected == pytest.approx(members @ pd.Series(top).groupby(strata).transform("mean"))


@pytest.mark.parametrize("form", [pd.DataFrame, as_sparse], ids=["dense", "sparse"])
def test_every_step_of_nmf(form, monkeypatch):
    monkeypatch.setattr("clnet_nmf.arrays.SLAB_ENTRIES", 700)
    monkeypatch.setattr("clnet_nmf.enrichment.shares.SLAB_CELLS", 700)
    result = run(data=form(X))
    table, shares = result["enrichment"], X / X.sum()
    amounts = result["H"].mul(result["W"].sum(), axis=0)
    levels = pd.qcut(shares.mean(axis=1), 4, labels=False)
    spreads = (shares.std(axis=1) / shares.mean(axis=1)).groupby(levels).transform(pd.qcut, 2, labels=False)
    strata = (2 * levels + spreads).to_numpy()
    assert len(table) == 3 * 4
    for row in table.itertuples():
        top = shares.corrwith(amounts.loc[row.factor] / amounts.sum(), axis=1).nlargest(40).index
        genes = [gene for gene in top if gene in SETS[row.set]]
        assert (row.size, row.overlap, row.genes) == (len(SETS[row.set]), len(genes), ", ".join(genes))
        expected = exact_tail(X.index.isin(SETS[row.set]), X.index.isin(top), strata)
        assert row.pvalue == pytest.approx(expected, rel=1e-9, abs=0)
    assert table["qvalue"].to_numpy() == pytest.approx(false_discovery_control(table["pvalue"]), abs=0)


def test_programs_ranks_all_genes_by_their_scores():
    result = run("programs", genes=50)
    assert result.record["findings"]["universe"] == 200
    for row in result["enrichment"].itertuples():
        top = result["gene_scores"].loc[row.program].nlargest(40).index
        assert row.genes == ", ".join(gene for gene in top if gene in SETS[row.set])


def test_factorised_genes_share_no_stratum_with_others():
    level, spread = np.random.default_rng(0).random((2, 3000))
    fitted = np.arange(3000) % 10 == 0
    strata = stratify(level, spread, fitted)
    assert not set(strata[fitted]) & set(strata[~fitted])


def test_strata_are_finest_among_the_most_abundant_and_variable_genes():
    level, spread = np.random.default_rng(0).random((2, 2000))
    strata = stratify(level, spread, np.ones(2000, bool))
    assert np.bincount(strata).tolist() == [100, 100, 100, 50, 25, 25] * 4 + [50, 50, 50, 25, 25] + [25] * 8
    highest = np.argsort(level)[-100:]
    assert set(np.flatnonzero(strata == strata.max())) == set(highest[np.argsort(spread[highest])[-25:]])


def test_ties_across_the_cut_and_scores_below_zero_are_no_top_genes():
    assert top_genes(np.array([2, 2, 3, 2, 4, *[0] * 10])).tolist() == [4, 2]
    assert top_genes(np.array([1, *range(-14, 0)])).tolist() == [0]


def test_a_dead_factor_and_a_sample_that_underflows_are_harmless():
    values, w = X.to_numpy() * ([1e-200] + [1] * 29), np.ones((200, 3)) * [1, 1, 0]
    scores = GeneShares(values, "x").correlations(w, np.random.default_rng(0).random((30, 3)))
    assert np.isfinite(scores).all()
    assert scores.any(axis=0).tolist() == [True, True, False]
    nothing = OverlapTest(csr_array(np.ones((1, 200), int)), np.zeros(200, int))(top_genes(scores[:, 2]))
    assert nothing.pvalues.tolist() == [1]


@both
def test_planted_sets_name_their_factors_and_change_no_other_table(algorithm, where, tmp_path):
    result = run(algorithm, device=where)
    found = hits(result["enrichment"])
    assert sorted(found["set"]) == list(PLANTED)
    assert found.iloc[:, 0].nunique() == 3
    assert [sorted(genes.split(", ")) for genes in found["genes"]] == [sorted(SETS[n]) for n in found["set"]]
    summary = "\n".join(result.record["summary"])
    assert "4 gene sets are tested among 200 genes. 1 other has fewer than 5 of those genes: tiny" in summary
    assert all(f"{row[0]}, {row[1]} (q = " in summary for row in found.to_numpy())
    result.save(tmp_path / "with", report=False)
    run(algorithm, device=where, gene_sets=None).save(tmp_path / "without", report=False)
    changed = {
        name for name, _ in files_in(tmp_path / "with").items() ^ files_in(tmp_path / "without").items()
    }
    assert changed == {"enrichment.tsv", "run.json"}


@cache
def uneven_counts():
    """Counts without groups, and sets of the genes of each level and of each spread."""
    random = np.random.default_rng(0)
    level, noise = random.lognormal(0.5, 2, 1000), random.uniform(0.1, 1.2, 1000)
    means = level[:, None] * random.lognormal(0, noise[:, None], (1000, 60)) * random.lognormal(0, 0.5, 60)
    genes = controls.frame(means).index
    parts = [part for values in (level, noise) for part in np.split(np.argsort(values), 8)]
    return random.poisson(means).astype(float), {
        f"set {n}": list(genes[part]) for n, part in enumerate(parts)
    }


def shuffled(counts, random):
    return random.permuted(counts, axis=1)


def plain_test_has_a_hit(w, sets):
    tops = [set(w[factor].nlargest(200).index) for factor in w]
    overlaps = np.array([[len(top.intersection(own)) for own in sets.values()] for top in tops])
    pvalues = hypergeom.sf(overlaps - 1, len(w), list(map(len, sets.values())), 200)
    return false_discovery_control(pvalues, axis=None).min() <= 0.05


@both
@pytest.mark.parametrize("noise", [shuffled, controls.multinomial, controls.rescaled])
@pytest.mark.parametrize("tries", sweep([8, 100], 8))
def test_noise_is_not_enriched_for_sets_of_one_level_or_spread(algorithm, noise, tries):
    counts, sets = uneven_counts()
    with_hits = 0
    for seed in range(tries):
        data = controls.frame(noise(counts, np.random.default_rng(seed)))
        result = run(algorithm, data, gene_sets=sets, seed=seed)
        with_hits += len(hits(result["enrichment"])) > 0
        assert algorithm == "programs" or plain_test_has_a_hit(result["W"], sets)
    assert with_hits <= binom.isf(0.01, tries, 0.05)


def test_random_sets_on_real_factors_and_the_length_of_the_table():
    random = np.random.default_rng(0)
    sets = {f"random {n}": list(random.choice(X.index, 30, replace=False)) for n in range(1000)}
    table = run(gene_sets=sets)["enrichment"]
    assert table.groupby("factor").size().tolist() == [50] * 3
    assert hits(table).empty
    assert table["pvalue"].max() > 0.05  # so fewer than 5% of each factor's sets reach 0.05
    copies = {f"copy {n}": PLANTED["group 0"] for n in range(70)}
    assert hits(run(gene_sets=[sets, copies])["enrichment"])["set"].str.startswith("copy").sum() == 70


@pytest.mark.parametrize("algorithm", sweep(QUICK, "nmf"))
def test_a_survey_from_the_command_line_and_its_page(algorithm, command, without_pdf):
    X.to_csv("x.csv")
    write_gmt("a.gmt", {"<b>first</b>": SETS["group 0"], "same": SETS["idle"], "twice": SETS["group 1"]})
    write_gmt("b.gmt", {"same": SETS["idle"], "twice": SETS["group 2"]})
    own = ["--shuffles", 0] if algorithm == "nmf" else ["--density-threshold", 2]
    options = "-k", "2-3", "--runs", 4, "-i", 60, "--gene-sets", "a.gmt", "--gene-sets", "b.gmt"
    status, _, said = command("run", algorithm, "x.csv", *options, *own, "--device", "numpy", "--no-report")
    assert status == 0, said
    assert "are renamed: twice (b.gmt)" in said
    assert said.count("the best gene sets") == 2
    assert len(pd.read_table(f"x.{algorithm}/k2/enrichment.tsv")) == 2 * 4
    page = clnet.read_result(f"x.{algorithm}").report(focus="3")
    text = text_of(page)
    for words in (
        "enriched in 3 of the 3",
        "What each",
        "<b>first</b>",
        "twice (b.gmt)",
        "Mantel and Haenszel",
    ):
        assert words in text
    assert "<b>first</b>" not in page.html


def test_a_page_without_hits_says_so(blank_figures):
    result = run(gene_sets={"idle": SETS["idle"]})
    assert "k = 3: no factor has an enriched gene set at an FDR of 0.05." in result.record["summary"]
    text = text_of(result.report())
    assert "may well be chance" in text
    assert "What each factor means" not in text


@both
@pytest.mark.parametrize(
    ("sets", "said"),
    [
        ({"ids": IDS}, r"none of its 200 genes .* same species.* --gene-annotations"),
        ({"other species": [*IDS, *X.index[:6]]}, "only 6 of its 206 genes"),
        ({"tiny": SETS["tiny"]}, "no set has 5 or more of the 200 genes"),
    ],
)
def test_unfit_sets_fail_before_the_factorisation(algorithm, sets, said, monkeypatch):
    monkeypatch.setattr("clnet_nmf.solver.Solver.__init__", None)
    with pytest.raises(clnet.InputError, match=said):
        run(algorithm, gene_sets=sets)


def test_the_universe_is_the_fitted_genes():
    result = run(genes=100, subtract_minimum=True)
    assert result.record["findings"]["universe"] == 100
    for row in result["enrichment"].itertuples():
        assert row.size == result["W"].index.isin(SETS[row.set]).sum()


@both
def test_symbols_find_the_rows_of_ids_and_are_shown(algorithm, without_pdf):
    """Two rows share a symbol and one has none, and all stay in the fit. A constant gene is left out."""
    data = pd.concat([X, X[:1] * 0]).set_axis([*IDS, "ENSG99999999999"])
    symbols = pd.DataFrame({"id": data.index, "symbol": [*X.index[:198], "g0", "", "silent"]})
    result = run(algorithm, data, gene_annotations=symbols)
    table, plain = result["enrichment"], run(algorithm)["enrichment"]
    assert table["pvalue"].tolist() == pytest.approx(plain["pvalue"].tolist())
    assert hits(table)["genes"].str.fullmatch(r"(ENSG\d+(, )?){15}").all()
    assert table["genes_symbol"].str.replace(f" ({IDS[0]})", "").tolist() == plain["genes"].tolist()
    genes = result["markers" if algorithm == "nmf" else "top_genes"]
    assert genes["gene_symbol"].tolist() == symbols.set_index("id")["symbol"][genes["gene"]].tolist()
    assert result["left_out"]["label_symbol"].tolist() == ["silent"]
    page = result.report()
    assert table["genes_symbol"][0] in text_of(page)
    assert "ENSG" not in "".join(result.record["summary"]).replace(f"({IDS[0]})", "")
    for figure in re.findall(r"<svg.*?</svg>", page.html, re.DOTALL):
        assert not any(gene in figure for gene in IDS[1:45])


def test_a_sample_that_is_named_like_an_id_gets_no_symbol():
    numbers = [str(row + 1) for row in range(200)]
    data = clnet.Matrix(X.to_numpy(), numbers, numbers[:30], gene_annotations={"symbol": X.index})
    table = run(data=data, gene_sets=None)["biclusters"]
    assert set(table["axis"]) == {"gene", "sample"}
    for row in table.itertuples():
        assert row.label_symbol == (f"g{int(row.label) - 1}" if row.axis == "gene" else "")


def test_a_column_of_lengths_is_not_taken_for_entrez_ids():
    numbers = np.arange(200) + 1000
    sets = {"entrez": list(map(str, numbers[:15]))}
    with pytest.raises(clnet.InputError, match="none of its 15 genes"):
        run(data=clnet.Matrix(X.to_numpy(), X.index, gene_annotations={"Length": numbers}), gene_sets=sets)
    data = clnet.Matrix(X.to_numpy(), X.index, gene_annotations={"entrez": numbers})
    assert len(hits(run(data=data, gene_sets=sets)["enrichment"])) == 1


def test_a_projection_names_the_factors_of_a_finished_result():
    first = run()
    expected = hits(first["enrichment"])[["factor", "set"]].to_numpy().tolist()
    for data in (X, subtypes(4, seed=0).iloc[:, :12]):
        again = run(data=data, project=first["W"])
        assert hits(again["enrichment"])[["factor", "set"]].to_numpy().tolist() == expected
    with pytest.raises(clnet.InputError, match="at least 4 of them, not 3"):
        run(data=X.iloc[:, :3], project=first["W"])


def test_saved_replicates_can_be_named():
    first = run("programs", save_replicates=True)
    again = run("programs", replicates=first["replicates"])
    pd.testing.assert_frame_equal(again["enrichment"], first["enrichment"])


def test_a_run_resumes_only_with_its_own_sets(tmp_path, monkeypatch):
    def capacity(self, rank):
        if rank == 3:
            raise clnet.DeviceError("The card fell out.")
        return 9

    survey = {"k": "2-3", "runs": 2, "shuffles": 0}
    with monkeypatch.context() as patch:
        patch.setattr("clnet_nmf.numpy_backend.NumpyBackend.capacity", capacity)
        with pytest.raises(clnet.DeviceError):
            run(resume=tmp_path, **survey)
    for other in (None, PLANTED):
        with pytest.raises(clnet.InputError, match="--gene-sets has changed"):
            run(resume=tmp_path, gene_sets=other, **survey)
    resumed = run(resume=tmp_path, **survey)
    assert resumed.record["devices"][0]["items"] == 2
    pd.testing.assert_frame_equal(resumed["k2/enrichment"], run(**survey)["k2/enrichment"])


@pytest.mark.parametrize("algorithm", sweep(QUICK, "programs"))
def test_a_factor_of_stimulated_cells_is_the_interferon_response(algorithm, reference):
    data = clnet.read_matrix(reference / "controls/pbmc_stimulated.h5ad")
    result = run(algorithm, data, k=6, genes=2000, gene_sets=reference / "controls/hallmark.gmt")
    table = result["enrichment"]
    firsts = table.drop_duplicates(table.columns[0]).sort_values("pvalue")
    best = firsts[firsts["set"].str.contains("INTERFERON")].iloc[0]
    assert best["qvalue"] < 1e-8
    assert "ISG15" in best["genes"].split(", ")
    amounts = result["H"].T if algorithm == "nmf" else result["usage"]
    means = amounts[best.iloc[0]].groupby(data.sample_annotations["batch"]).mean()
    assert means["stim"] > 3 * means["ctrl"]


@pytest.mark.parametrize("shuffles", sweep([2, 60], 2))
@pytest.mark.parametrize("name", ["bladder", "lymphoblast_counts"])
def test_shuffled_real_data_has_no_hallmark_set(name, shuffles, reference):
    data = clnet.read_matrix(reference / f"controls/{name}.tsv.gz")
    sets = clnet.GeneSets(reference / "controls/hallmark.gmt")
    with_hits = 0
    for seed in range(shuffles):
        noise = clnet.Matrix(shuffled(data.values, np.random.default_rng(seed)), data.genes)
        with_hits += len(hits(run(data=noise, gene_sets=sets, seed=seed)["enrichment"])) > 0
    assert with_hits <= binom.isf(0.01, shuffles, 0.05)
