"""The kernels and their NumPy twins, against the oracles and against each other."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import forest_oracles
from clnet import ops
from clnet.engine.core import Engine
from clnet_forest import vectors
from clnet_forest.backend import MAX_TREE_SAMPLES, NO_REGULATOR, Targets, lay_out
from clnet_forest.numpy_backend import NumpyBackend
from clnet_forest.opencl_backend import OpenCLBackend
from clnet_forest.products import NumpyProducts, OpenCLProducts
from clnet_forest.vectors import codes_of, standardised, whole_vectors
from support import dependent_values, with_last_choices


@cache
def job(regulators, samples, trees, targets=6):
    """The regulators' codes, the forest and its targets, of which the first two are regulators.

    One regulator is mostly ties, and one a copy of another. The last target is constant but for one outlier.
    """
    values = dependent_values(regulators + targets - 2, samples)
    values[1] = values[1] > 1
    values[2] = values[0]
    values[-1] = np.arange(samples) == 3
    codes = codes_of(ops.centred_ranks(values[:regulators]))
    rows = np.r_[0, 1, regulators : len(values)]
    keys = np.random.default_rng(0).integers(1 << 32, size=targets, dtype=np.uint32)
    own = np.where(rows < regulators, rows, NO_REGULATOR).astype(np.int32)
    return codes, lay_out(codes, trees, seed=0), Targets(whole_vectors(standardised(values[rows])), keys, own)


@cache
def expected(*sizes):
    return forest_oracles.importances(*job(*sizes))


def grow(engine, forest, targets):
    shares = []
    backend = OpenCLBackend(engine, forest) if engine else NumpyBackend(forest)
    found = backend.importances(targets, shares.append)
    assert sum(shares) == pytest.approx(1)
    return found


@pytest.mark.parametrize(
    "sizes",
    [
        pytest.param((20, 45, 2, 3), marks=pytest.mark.kernel),
        (3, 40, 20),
        (400, 130, 18),
        (20, MAX_TREE_SAMPLES + 500, 2),
        pytest.param((1788, 550, 17), marks=pytest.mark.full),
        pytest.param((20_000, 30, 3), marks=pytest.mark.full),
    ],
    ids=str,
)
def test_trees_equal_the_recursive_oracle(backend_engine, sizes):
    found, (credited, removed) = grow(backend_engine, *job(*sizes)[1:]), expected(*sizes)
    assert np.array_equal(found, credited)
    assert found == pytest.approx(removed, rel=1e-4, abs=sizes[1] * sizes[2] / 5)  # each split rounds down
    assert found[[0, 1], [0, 1]].tolist() == [0, 0]
    assert found.sum(axis=1).min() > 0


def test_importances_carry_beyond_32_bits(engine):
    _, forest, targets = job(3, 40, 2000)
    found = grow(engine, forest, targets)
    assert found.max() > 1 << 33
    assert np.array_equal(found, grow(None, forest, targets))


def test_the_most_extreme_target_does_not_overflow_a_tally(backend_engine):
    """Half of the largest tree's samples are as high as a vector's length allows. One split parts them."""
    step = np.arange(MAX_TREE_SAMPLES)[None] * 2 // MAX_TREE_SAMPLES * 1.0
    codes = codes_of(ops.centred_ranks(step.repeat(4, axis=0)))
    values = whole_vectors(standardised(step))
    targets = Targets(values, np.zeros(1, np.uint32), np.full(1, NO_REGULATOR, np.int32))
    forest = lay_out(codes, 8, seed=0)
    found = grow(backend_engine, forest, targets)
    assert np.array_equal(found, forest_oracles.importances(codes, forest, targets)[0])
    assert found.sum() > np.square(values, dtype=np.int64).sum()


def test_little_memory_and_other_tuning_change_no_tree(device):
    _, forest, targets = job(400, 130, 18, 60)
    for kind in ("cpu", "gpu"):
        engine = with_last_choices(Engine(replace(device, kind=kind), megabytes=0.2))
        assert np.array_equal(grow(engine, forest, targets), grow(None, forest, targets))


def test_subsamples_use_every_sample_about_equally():
    forest = lay_out(np.zeros((3, 100_000), np.uint8), 1000, seed=0)
    uses = np.bincount(np.concatenate([layout.samples for layout in forest.layouts]))
    assert {len(set(layout.samples)) for layout in forest.layouts} == {MAX_TREE_SAMPLES}
    assert (len(uses), uses.min(), uses.max()) == (100_000, 1, 2)


def multiplier(engine, fixed):
    return OpenCLProducts(engine, fixed) if engine else NumpyProducts(fixed)


def rows_of(kind, count, samples):
    values = dependent_values(count, samples, seed=count)
    return whole_vectors(values) if kind == "vectors" else ops.centred_ranks(values)


@pytest.mark.parametrize("kind", ["vectors", "ranks"])
@pytest.mark.parametrize(
    "shape",
    [pytest.param((6, 5, 11), marks=pytest.mark.kernel), (131, 70, 64), (2, 3, vectors.MAX_SIZE)],
    ids=str,
)
def test_products_are_exact(backend_engine, kind, shape):
    rows, fixed = (rows_of(kind, count, shape[2]) for count in shape[:2])
    fixed[0] = rows[0]  # which gives the largest product that there is
    assert np.array_equal(multiplier(backend_engine, fixed).of(rows), rows.astype(np.int64) @ fixed.T)


def assert_largest_are_found(engine, count, samples):
    rows = rows_of("vectors", count, samples)
    rows[-3:] = rows[1], -rows[1], 0 * rows[1]
    magnitudes = np.abs(rows.astype(np.int64) @ rows.T)
    places = np.argsort(-magnitudes, axis=1, kind="stable")[:, :6]
    found = multiplier(engine, rows).largest(rows, 6)
    assert np.array_equal(found.places, places)
    assert np.array_equal(found.magnitudes, np.take_along_axis(magnitudes, places, axis=1))


@pytest.mark.parametrize("count", [pytest.param(7, marks=pytest.mark.kernel), 300])
def test_the_largest_products_come_first_of_equals_first(backend_engine, count):
    assert_largest_are_found(backend_engine, count, 9)


def test_products_fit_a_small_device(device):
    """It takes the fixed rows in tiles, of which the last has fewer than are asked for."""
    engine = Engine(device, megabytes=0.02)
    rows = rows_of("vectors", 2 * engine.tile_length(2 * (92 + 8)) + 3, 92)
    assert_largest_are_found(engine, len(rows), 92)
    assert np.array_equal(OpenCLProducts(engine, rows).of(rows), rows.astype(np.int64) @ rows.T)
