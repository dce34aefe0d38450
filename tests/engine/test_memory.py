from dataclasses import replace

import numpy as np
import pytest

import clnet
from clnet.engine.core import Engine


@pytest.fixture
def small(device):
    return Engine(replace(device, memory=12_500, max_buffer=5000))


def test_buffers_beyond_the_budget_rest_on_the_host(small):
    arrays = [np.arange(1000, dtype=np.int32) + number for number in range(6)]
    buffers = [small.upload(array) for array in arrays]
    buffers[1].fill(-1)
    arrays[1][:] = -1
    for buffer, array in zip(buffers, arrays, strict=True):
        assert np.array_equal(buffer.read(), array)
        assert 0 < small._memory.used <= 10_000


def test_memory_returns_with_its_buffer(small):
    buffer = small.zeros((10, 10), np.int64)
    assert small._memory.used == 800
    del buffer
    assert small._memory.used == 0


def test_tiles_respect_both_limits(small):
    assert small.tile_length(100, 400) == 10
    assert Engine(replace(small.device, max_buffer=1200)).tile_length(100, 400) == 3
    with pytest.raises(clnet.DeviceError, match="choose a larger device"):
        small.zeros(5001, np.uint8)


def test_a_write_of_another_shape_is_refused(small):
    with pytest.raises(ValueError, match="does not fit"):
        small.empty(3, np.int32).write(np.zeros(4, np.int32))


@pytest.mark.parametrize("rows", [None, 0, 1, 99, 100, 101])
def test_the_first_rows_can_be_read_alone(small, rows):
    array = np.arange(1000, dtype=np.int32).reshape(100, 10)
    resting, *_, present = [small.upload(array) for _ in range(4)]
    for buffer in (present, resting):
        assert np.array_equal(buffer.read(rows), array[:rows])
        assert np.array_equal(buffer.read(), array)


def test_rows_are_not_counted_from_the_end(small):
    with pytest.raises(ValueError, match="cannot read -1 rows"):
        small.zeros(3, np.int32).read(-1)
