"""ULM, AUCell and the correction for shared targets, against their oracles, decoupler and known answers."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.stats import norm

import activity_oracles as oracles
import clnet
from activity_cases import assert_near, counts, expression, regulon
from support import needs, new_context, run_on, sweep, text_of

pytestmark = pytest.mark.filterwarnings("ignore::clnet.ClnetWarning")
METHODS = ["ulm", "aucell"]


def run(data, network, method, **options):
    return clnet.run("activity", data, regulon=network, method=method, **{"min_targets": 1} | options)


@pytest.mark.kernel
@pytest.mark.parametrize("method", METHODS)
def test_the_kernels_equal_the_oracle_and_have_their_twins_bytes(backend_engine, method):
    data, network = expression(70, 18).round(), regulon(70, (9, 1, 70))
    data = data.assign(s1=-data.s1, s2=data.s2 * 1e30, s3=data.s3 + 4096, s4=7.0, s5=data.s5 * 1e-9)
    options = {"regulon": network, "min_targets": 1, "signature": "none", "method": method}
    result = run_on([backend_engine], "activity", data, options)
    assert_near(result, getattr(oracles, method)(data, network), 1e-5)
    assert result["activity"].equals(run_on([None], "activity", data, options)["activity"])


@pytest.mark.kernel
@pytest.mark.parametrize("method", METHODS)
def test_counts_are_scored_by_both_draws_of_their_residuals(backend_engine, method):
    data, network = counts().iloc[:44, :9] + np.eye(44, 9), regulon(44, (9, 5, 20))
    data["s0"] += 1
    prepared = clnet.prepare(clnet.read_matrix(data), new_context(), normalise=True)
    draws = [
        pd.DataFrame(each.T, data.index, data.columns) for each in prepared.residuals(range(9), range(44))
    ]
    if method == "ulm":
        expected = oracles.ulm(sum(draw.apply(norm.ppf) for draw in draws), network)
    else:
        expected = sum(oracles.aucell(draw, network) for draw in draws) / 2
    sparse = clnet.Matrix(csr_array(data.to_numpy()), data.index, data.columns)
    options = {"regulon": network, "min_targets": 5, "normalise": True, "method": method}
    result = run_on([backend_engine], "activity", sparse, options)
    assert_near(result, expected, 1e-4)
    assert result["activity"].equals(run_on([None], "activity", sparse, options)["activity"])


@pytest.mark.parametrize("method", METHODS)
def test_samples_are_scored_by_their_z_scores_whatever_the_blocks(monkeypatch, where, method):
    data = expression()
    scaled = data.sub(data.mean(axis=1), axis=0).div(data.std(axis=1), axis=0).round(9)
    whole = run(data, regulon(), method, device=where)
    assert_near(whole, getattr(oracles, method)(scaled, regulon()), 1e-5)
    monkeypatch.setattr("clnet_activity.signature.BLOCK_CELLS", 120 * 4)
    assert run(data, regulon(), method, device=where)["activity"].equals(whole["activity"])


@pytest.mark.parametrize("method", ["area", *METHODS])
def test_sparse_values_as_given_are_made_dense_on_the_device(monkeypatch, device, method):
    data = (expression() - 5).astype(np.float32) * (counts().iloc[:, :21] > 0)
    sparse = needs("anndata").AnnData(csr_array(data.T), data.T[[]], data[[]])
    options = {"signature": "none", "gene_filter": True}
    expected = run(data, regulon(), method, device="numpy", **options)["activity"]
    monkeypatch.setattr("clnet_activity.signature.BLOCK_CELLS", 120 * 8)
    monkeypatch.delattr("clnet_activity.signature.Signature.layers")
    assert run(sparse, regulon(), method, device=device.index, **options)["activity"].equals(expected)


@pytest.mark.full
def test_fewer_bits_keep_the_sums_of_very_many_genes_in_range(where):
    values = np.random.default_rng(0).choice([-1.999, 1.999], (1_100_000, 1))
    network = pd.DataFrame({"regulator": "A", "target": np.arange(30).astype(str), "mor": 1, "likelihood": 1})
    expected = oracles.ulm(pd.DataFrame(values, np.arange(len(values)).astype(str), ["0"]), network)
    assert_near(run(values, network, "ulm", signature="none", normalise=False, device=where), expected, 1e-5)


def decouplers(method, data, net, **options):
    return getattr(needs("decoupler").mt, method)(data.T, net, **options)[0].T


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("is_weighted", [True, False])
def test_it_equals_decoupler(method, is_weighted):
    data = expression(400) + np.random.default_rng(0).normal(0, 0.01, (400, 21))
    edges = regulon(390).query("mor != 0")
    net = pd.DataFrame(
        {"source": edges.regulator, "target": edges.target, "weight": edges.mor * edges.likelihood}
    )
    net = net if is_weighted else net.drop(columns="weight")
    assert_near(run(data, net, method, signature="none"), decouplers(method, data, net), 1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sets", sweep(["hallmark.gmt", "dorothea_abc.csv.gz"], "hallmark.gmt"))
def test_it_equals_decoupler_on_real_sets(reference, where, method, sets):
    data = pd.read_table(reference / "controls/bladder.tsv.gz", index_col=0).iloc[:, :6]
    data = data[~data.index.str.contains("///")]
    if method == "aucell":  # decoupler breaks ties at random
        data = data.rank(method="first")
    file = reference / "controls" / sets
    if sets.endswith("gmt"):
        net = pd.Series(clnet.GeneSets(file).sets).explode().rename_axis("source").reset_index(name="target")
    else:
        net = pd.read_csv(file).set_axis(["source", "target", "weight"], axis=1)
    result = run(data, file, method, signature="none", normalise=False, min_targets=5, device=where)
    assert_near(result, decouplers(method, data, net[net.target.str.upper() == net.target]), 1e-4)


def test_only_what_a_method_ignores_gets_a_warning():
    sets = regulon()[["regulator", "target"]]
    assert [run(expression(), sets, method).record["warnings"] for method in METHODS] == [[], []]
    (warning,) = run(expression(), regulon(), "aucell").record["warnings"]
    assert f"{(regulon().mor < 0).sum()} of {len(sets)} targets count as activated" in warning
    weighted = run(expression(120, 5), regulon().drop(columns="mor"), "aucell")  # too few to estimate modes
    assert weighted["activity"].equals(run(expression(120, 5), sets, "aucell")["activity"])


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (expression() * 1e200, {"method": "ulm", "signature": "none"}, "gene g000 are too large"),
        (expression(), {"method": "aucell", "pleiotropy": True}, "Use --method area or ulm"),
    ],
    ids=["too large", "pleiotropy"],
)
def test_what_a_method_cannot_do_is_refused(data, options, message):
    with pytest.raises(clnet.InputError, match=message):
        run(data, regulon(), **options)


@pytest.mark.parametrize(("method", "words"), [("ulm", "univariate linear model"), ("aucell", "top 5%")])
def test_the_page_names_the_method(method, words, blank_figures):
    text = text_of(run(expression(), regulon(), method).report())
    assert words in text
    assert "aREA" not in text


@pytest.mark.parametrize("method", ["area", "ulm"])
def test_the_correction_follows_its_oracle(monkeypatch, where, method):
    monkeypatch.setattr("clnet_activity.pleiotropy._REGULATORS_AT_ONCE", 3)
    apart = pd.DataFrame({"regulator": "apart", "target": ["g100", "g101"], "mor": 1, "likelihood": 1})
    network = pd.concat([regulon(60, (40, 25, 24, 50, 30, 45, 35)), apart])
    plain = run(expression(), network, method)["activity"]
    corrected = run(expression(), network, method, pleiotropy=True, device=where)
    assert_near(corrected, oracles.without_shared_targets(plain, network), 1e-9)
    assert (corrected["activity"] != plain).mean(axis=None) > 0.3


@pytest.mark.parametrize("method", ["area", "ulm"])
def test_the_correction_removes_a_passenger_and_keeps_the_drivers(method):
    spans = {"driver": (0, 60), "passenger": (20, 80), "opponent": (-20, 40), "other driver": (100, 160)}
    network = pd.DataFrame(
        [
            (name, str(gene % 2000), -1 if name == "opponent" else 1)
            for name in spans
            for gene in range(*spans[name])
        ],
        columns=["regulator", "target", "mor"],
    )
    values = np.random.default_rng(0).normal(size=(2000, 40))
    values[:60] += 1.5
    values[100:160] += 1
    before, after = (
        run(values, network, method, signature="none", pleiotropy=on)["activity"].mean(axis=1)
        for on in (False, True)
    )
    assert (before.abs() > 5).all()
    assert (after[["driver", "other driver"]] == before[["driver", "other driver"]]).all()
    assert (after[["passenger", "opponent"]].abs() < 0.6).all()
