"""msVIPER's permutations: the kernel and its twin, and the whole test against refitted t statistics."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import activity_oracles as oracles
import clnet
from activity_cases import expression, regulon
from clnet_activity.groups.linear_model import Design, Prior
from clnet_activity.groups.permutations import Labels
from support import run_on

pytestmark = pytest.mark.filterwarnings("ignore::clnet.ClnetWarning")


def study(genes, samples, batches):
    """Genes of unequal spread. Every third sample is a case, and the first regulator is active in those."""
    random = np.random.default_rng(1)
    sheet = pd.DataFrame({"batch": np.arange(samples) % batches}, expression(genes, samples).columns)
    sheet["status"] = np.where(np.arange(samples) % 3, "control", "case")
    network = regulon(genes, (9, 12, genes // 2))
    modes = network.query("regulator == 'g000'").set_index("target").mor
    data = expression(genes, samples) * 0 + random.normal(size=(genes, samples)) * random.lognormal(
        0, 0.5, (genes, 1)
    )
    data.loc[modes.index] += np.outer(modes, sheet.status == "case") * 3
    options = {
        "regulon": network,
        "min_targets": 1,
        "annotations": sheet,
        "group_by": "status",
        "control": "control",
    }
    return data + 9 + sheet.batch, sheet, options | {"batch": "batch", "gene_filter": False}


def oracle(data, sheet, network, labellings):
    """The scores under the true labels, and under each of the others."""
    is_case = (sheet.status == "case").to_numpy()
    design = Design(is_case.astype(int), sheet.batch.to_numpy(), 2)
    prior = Prior.of(design.fit(data.to_numpy().T).variances, design.df)  # which is checked against limma
    assert np.isfinite(prior.df)
    t = [
        oracles.moderated_t(data, each, sheet.batch, prior.variances, prior.df)
        for each in (is_case, *labellings)
    ]
    scores = oracles.area(pd.concat(t, axis=1), network, 1, scale=False, gene_filter=False)
    return scores[0], scores.drop(columns=0)


@pytest.mark.kernel
@pytest.mark.parametrize(("genes", "permutations"), [(24, 8), (29, 19)])
def test_the_kernel_and_its_twin_give_the_scores_of_refitted_t_statistics(
    backend_engine, genes, permutations
):
    data, sheet, options = study(genes, 14, batches=2)
    result = run_on([backend_engine], "activity", data, options | {"permutations": permutations})
    units = np.argsort(sheet.batch.to_numpy(), kind="stable")
    labels = Labels(units, sheet.batch.to_numpy()[units], (sheet.status == "case").to_numpy()[units])
    labellings = labels.permuted(0, range(permutations))[:, np.argsort(units)]
    true, null = oracle(data, sheet, options["regulon"], labellings)
    found = result["contrasts"].set_index("regulator").sort_index()
    np.testing.assert_allclose(found.enrichment, true / np.sqrt((null**2).mean(axis=1)), atol=1e-5)
    reached = null.abs().ge(true.abs(), axis=0).sum(axis=1)
    np.testing.assert_allclose(found.enrichment_pvalue, (reached + 1) / (permutations + 1))


def test_the_p_values_approach_those_of_all_labellings():
    data, sheet, options = study(60, 10, batches=1)
    every = [np.isin(np.arange(10), cases) for cases in combinations(range(10), 4)]
    true, null = oracle(data, sheet, options["regulon"], every)
    exact = null.abs().ge(true.abs() - 1e-9, axis=0).mean(axis=1)
    found = clnet.run("activity", data, **options, permutations=20_000)["contrasts"].set_index("regulator")
    assert exact["g000"] < 0.02
    np.testing.assert_allclose(found.enrichment_pvalue.sort_index(), exact, rtol=0.02, atol=0.003)


def test_labels_are_permuted_within_their_blocks_and_evenly():
    labels = Labels(
        np.arange(9), np.repeat([0, 1, 2], [2, 4, 3]), np.array([1, 0, 1, 1, 0, 0, 0, 0, 1], bool)
    )
    drawn = labels.permuted(0, range(3600))
    assert (np.add.reduceat(drawn, [0, 2, 6], axis=1) == [1, 2, 1]).all()
    _, times = np.unique(drawn, axis=0, return_counts=True)
    assert len(times) == labels.labellings() == 36
    assert 65 < times.min() < times.max() < 135
    assert not np.array_equal(drawn, labels.permuted(1, range(3600)))


def test_neither_the_device_nor_the_chunks_change_a_byte(monkeypatch, where):
    data, _, options = study(120, 21, batches=2)
    options["regulon"] = [options["regulon"], regulon(120, (30, 1, 1, 50), seed=1)]
    expected = clnet.run("activity", data, **options, permutations=300, device="numpy")
    monkeypatch.setattr("clnet_activity.groups.permutations._MOST_AT_ONCE", 70)
    for backend in ("numpy", "opencl"):
        monkeypatch.setattr(f"clnet_activity.{backend}_backend.BLOCK_CELLS", 120 * 20)
    found = clnet.run("activity", data, **options, permutations=300, device=where)
    assert found["contrasts"].enrichment.notna().all()
    assert all(found[name].equals(expected[name]) for name in expected)
