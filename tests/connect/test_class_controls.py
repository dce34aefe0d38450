"""Negative and positive controls of --class-column, on simulated and on real references."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import clnet
import connect_controls as controls
from support import sweep

pytestmark = pytest.mark.filterwarnings("ignore::clnet.ClnetWarning")


def find_classes(data, labels, signature, **options):
    options |= {"annotations": labels, "class_column": "moa", "device": "numpy"}
    return clnet.run("connect", data, signature=signature, **options)["classes"]


def share_called(table, pvalue="pvalue"):
    """The share of queries with any class, by one of the p-values."""
    return (
        table.groupby("query")[pvalue].apply(lambda p: clnet.ops.qvalues(p.to_numpy()).min() <= 0.05).mean()
    )


@pytest.fixture
def world():
    return controls.World(np.random.default_rng(0))


@pytest.mark.parametrize("score", sweep(controls.SCORES, "zhang"))
def test_co_regulated_signatures_find_no_class_of_drugs_that_resemble_each_other(world, score):
    data, labels = controls.drugs_in_classes(world, [2, 3, 5, 8, 12] * 3, others=60)
    table = find_classes(data, labels, world.meaningless(100), score=score)
    assert share_called(table) <= 0.06
    assert share_called(table, "rank_pvalue") > 0.5


def test_real_connections_find_no_class_once_the_classes_are_shuffled(world):
    data, labels = controls.drugs_in_classes(world, [10] * 8, others=20)
    queries = {well: controls.extremes(data[well], 40) for well in data.columns[3:320:8]}
    assert share_called(find_classes(data, labels, queries)) > 0.5
    shuffled = [
        find_classes(data, controls.shuffled_classes(labels, world.random), queries) for _ in range(4)
    ]
    assert np.mean([share_called(table) for table in shuffled]) <= 0.05
    assert np.mean([share_called(table, "connection_pvalue") for table in shuffled]) > 0.15


@pytest.mark.parametrize("group_by", [None, "pert_iname,pert_dose"])
def test_one_drug_with_six_doses_does_not_make_its_class(world, group_by):
    data, labels = controls.drugs_in_classes(world, [1, 1], others=60, doses=np.linspace(0.5, 1, 6))
    (query,) = world.meaningless(1).values()
    find = partial(find_classes, world.plant(data, query, [6] * 6), labels.replace("k1", "k0"), query)
    assert find(group_by=group_by)["pvalue"].min() > 0.05
    assert find(group_by=group_by, perturbagen="none")["qvalue"].min() < 0.001


def test_a_drug_finds_its_class_without_itself(world):
    data, labels = controls.drugs_in_classes(world, [6] * 6, others=80)
    strongest = data.std().groupby(labels["moa"]).idxmax()
    queries = {well: controls.extremes(data[well], 40) for well in strongest}
    own = controls.own_classes(partial(find_classes, data, labels), queries, labels)
    assert len(own) == 2 * 6
    assert (own["place"] == 1).all()
    assert own.groupby("direction")["significant"].mean().min() >= 0.5


@pytest.fixture
def plate(reference):
    names = "plate_profiles.tsv.gz", "plate_labels.tsv"
    return [pd.read_table(reference / "controls" / name, index_col=0) for name in names]


def test_meaningless_signatures_on_a_plate(plate, reference):
    (profiles, labels), random = plate, np.random.default_rng(0)
    bladder = pd.read_table(reference / "controls/bladder.tsv.gz", index_col=0)
    queries = controls.random_queries(profiles.index, 50, 50, 50, random)
    queries |= controls.random_halves(bladder, profiles.index, 50, random)
    queries |= {
        well: controls.extremes(profiles[well], 50) for well in labels.index[labels["pert_id"] == "DMSO"]
    }
    table = find_classes(profiles, labels, queries)
    assert max(share_called(kind) for _, kind in table.groupby(table["query"].str[0])) <= 0.05


def test_shuffled_classes_on_a_plate(plate):
    (profiles, labels), random = plate, np.random.default_rng(0)
    queries = controls.strong_wells(profiles, labels)
    tables = [find_classes(profiles, controls.shuffled_classes(labels, random), queries) for _ in range(3)]
    assert np.mean([share_called(table) for table in tables]) <= 0.05


def test_an_mtor_inhibitor_finds_the_others_on_a_plate(plate):
    profiles, labels = plate
    queries = controls.strong_wells(profiles, labels[labels["pert_iname"] == "NVP-BEZ235"])
    own = controls.own_classes(partial(find_classes, profiles, labels), queries, labels)
    assert own["class"].tolist() == ["MTOR inhibitor"] * 4
    assert own["significant"].all()


def test_trichostatin_a_finds_the_other_hdac_inhibitors_and_random_halves_do_not(reference):
    lincs = clnet.read_matrix(reference / "connect/lincs_skb/zscores_n100x5000.gct.gz")
    moa = {drug: "HDAC inhibitor" if drug in controls.HDAC_INHIBITORS else "" for drug in lincs.samples}
    find = partial(find_classes, lincs, pd.Series(moa, name="moa"))
    table = find(reference / "connect/lincs_skb/tsa_mcf7.sig", where="profile!=trichostatin-a")
    assert table["direction"][table["significant"]].tolist() == ["mimic"]
    assert set(table["leading"][0].split("|")) == set(controls.HDAC_INHIBITORS) - {"trichostatin-a"}
    assert share_called(find(reference / "controls/random_splits.gmt.gz")) <= 0.05
