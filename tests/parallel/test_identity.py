"""Ranks spread over a host's devices, and divide the memory only of those that they share."""

import ctypes
import json
import struct
import sys
from dataclasses import replace
from types import SimpleNamespace

import pyopencl as cl
import pytest

from clnet.engine import binding, identity
from clnet.engine.identity import Identity, assign, identify
from jobs import as_arguments, finish, start


def card(bus=None, uuid=None, platform="NVIDIA CUDA", name="H100", domain=0):
    place = (None, None) if bus is None else (domain, (bus, 0, 0))
    return Identity("gpu", platform, name, uuid, *place)


A, B, C = (card(bus, bytes([bus])) for bus in (1, 2, 3))
CPU, UNKNOWN = Identity("cpu", "PoCL", "EPYC"), card()
CASES = {  # what each rank sees; then the position of its device, and how many ranks have that
    "one GPU for each task": ([[A], [B], [C]], [(0, 1)] * 3),
    "two tasks for each GPU": ([[A], [A], [B]], [(0, 2), (0, 2), (0, 1)]),
    "all see all": ([[A, B]] * 3, [(0, 2), (1, 1), (0, 2)]),
    "in another order": ([[A, B], [B, A]], [(0, 1), (0, 1)]),
    "one has no choice": ([[A, B], [A]], [(1, 1), (0, 1)]),
    "overlapping": ([[A, B], [B, C], [A, B]], [(0, 1), (1, 1), (1, 1)]),
    "MIG instances": ([[card(1, b"x")], [card(1, b"y")], [card(1, b"x")]], [(0, 2), (0, 1), (0, 2)]),
    "MIG without UUIDs": ([[card(1)], [card(1)]], [(0, 2)] * 2),
    "only addresses": ([[card(1)], [card(2)], [card(1, domain=1)]], [(0, 1)] * 3),
    "one UUID for all": ([[card(1, b"x")], [card(2, b"x")]], [(0, 1)] * 2),
    "one card under two drivers": ([[A], [card(1, b"z", "rusticl", "NV180")]], [(0, 2)] * 2),
    "no identity": ([[UNKNOWN], [UNKNOWN]], [(0, 2)] * 2),
    "no identity, but two to choose from": ([[UNKNOWN, UNKNOWN]] * 2, [(0, 2), (1, 2)]),
    "no identity, but two models": ([[UNKNOWN], [card(name="A100")]], [(0, 1)] * 2),
    "a GPU and the CPU": ([[A, CPU]] * 3, [(0, 2), (1, 1), (0, 2)]),
    "CPU devices have one memory": ([[CPU, CPU._replace(uuid=b"x", name="Zen")]] * 2, [(0, 2), (1, 2)]),
    "a rank on NumPy": ([[], [A]], [None, (0, 1)]),
}


@pytest.mark.parametrize("case", CASES)
def test_a_hosts_ranks_take_its_devices(case):
    offers, expected = CASES[case]
    assert assign(offers) == expected


UUID = bytes(range(16))
KHRONOS = {0x106A: UUID, 0x410F: struct.pack("4I", 1, 0xC3, 4, 2)}
NVIDIA = {"pci_bus_id_nv": 0xC3, "pci_slot_id_nv": 4}  # as an H200 answers: the device, with no function
AMD = {"topology_amd": SimpleNamespace(bus=0xC3 - 256, device=4, function=2)}
BOTH, ADDRESS = "cl_khr_device_uuid cl_khr_pci_bus_info", (0xC3, 4, 2)


@pytest.mark.parametrize(
    ("extensions", "answers", "wrapped", "expected"),
    [
        (BOTH, KHRONOS, {}, (UUID, 1, ADDRESS)),
        (BOTH, {}, {}, (None, None, None)),
        (BOTH, dict.fromkeys(KHRONOS, bytes(16)), {}, (None, None, None)),
        ("", KHRONOS, NVIDIA, (None, None, None)),
        ("cl_nv_device_attribute_query", {}, NVIDIA | {"pci_domain_id_nv": 1}, (None, 1, (0xC3, 4, 0))),
        ("cl_nv_device_attribute_query", {}, NVIDIA, (None, None, (0xC3, 4, 0))),
        ("cl_amd_device_attribute_query", {}, AMD, (None, None, ADDRESS)),
    ],
)
def test_each_drivers_answers_are_read(device, monkeypatch, extensions, answers, wrapped, expected):
    def get_info(handle, query, size, answer, returned_size):
        answer.raw = answers.get(query, b"rubbish")
        return 0 if query in answers else cl.status_code.INVALID_VALUE

    monkeypatch.setattr(binding, "loader", lambda: SimpleNamespace(clGetDeviceInfo=get_info))
    handle = SimpleNamespace(extensions=extensions, int_ptr=1, **wrapped)
    assert identify(replace(device, handle=handle))[3:] == expected


def test_a_query_reaches_the_real_driver(device):
    answer = identity._ask(device.handle, "", cl.device_info.MAX_COMPUTE_UNITS)
    assert ctypes.c_uint32.from_buffer_copy(answer).value == device.compute_units


# As under --gpus-per-task=1, each rank sees one GPU, as device 0. Ranks 0 and 2 have the same one.
ONE_GPU_EACH = """
import os, sys
from dataclasses import replace
import pyopencl as cl
import clnet.cli
from clnet.engine import discovery

rank = int(os.environ.get("PMI_RANK") or os.environ["OMPI_COMM_WORLD_RANK"])
describe = discovery.describe
discovery.describe = lambda handle: replace(describe(handle), kind="gpu", memory=600 << 20)
cl.Device.extensions, cl.Device.pci_slot_id_nv = "cl_nv_device_attribute_query", 0
cl.Device.pci_bus_id_nv, cl.Device.compute_capability_major_nv = 1 + rank % 2, 0
clnet.cli.main(sys.argv[4:])
"""


def test_a_rank_with_a_gpu_of_its_own_has_all_its_memory(device, ranks, tmp_path):
    arguments = *as_arguments("activity", tmp_path), "--device", 0, "-o", tmp_path / "out"
    status, messages = finish(start(*arguments, before=[*ranks(3), sys.executable, "-c", ONE_GPU_EACH]))
    assert status == 0, messages
    used = json.loads((tmp_path / "out/run.json").read_text())["devices"]
    assert [(each["index"], each["memory"] >> 20) for each in used] == [(0, 300), (0, 600), (0, 300)]
    assert set(used[0]) == {*device.facts(), "host", "rank", "items", "seconds", "peak_memory"}
