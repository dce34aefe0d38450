"""Telling devices apart between the processes of a host, each of which may number them differently.

GPUs are told apart by their UUIDs and PCI addresses, so under Slurm's ``--gpus-per-task=1`` each rank has all
of its own. If a driver gives neither, the host's GPUs of one model count as one in dividing memory.
"""

import ctypes
import struct
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from clnet.engine.devices import Device

if TYPE_CHECKING:
    import pyopencl as cl

_UUID_KHR, _PCI_BUS_INFO_KHR = 0x106A, 0x410F
_ANSWER_BYTES = 16  # of both


class Identity(NamedTuple):
    """What tells a device from others. It is never stored. What a driver does not give is None."""

    kind: str
    platform: str
    name: str
    uuid: bytes | None = None
    pci_domain: int | None = None
    pci_address: tuple[int, int, int] | None = None  # bus, device and function

    def may_be(self, other: "Identity") -> bool:
        """Tell whether two devices of one host may have the same memory. In doubt, they do."""
        if self.kind != other.kind or self.kind == "cpu":
            return self.kind == other.kind
        facts = ["pci_domain", "pci_address"]
        # The parts of a card, as with MIG, differ only in their UUIDs. Each driver makes up its own.
        if self.platform == other.platform:
            facts += ["uuid", "name"]
        pairs = [(getattr(self, fact), getattr(other, fact)) for fact in facts]
        return all(None in pair or pair[0] == pair[1] for pair in pairs)


def identify(device: Device) -> Identity:
    """Ask a device's driver for its UUID and its place on the PCI bus."""
    uuid = _ask(device.handle, "cl_khr_device_uuid", _UUID_KHR)
    return Identity(device.kind, device.platform, device.name, uuid, *_pci_place(device.handle))


def assign(offers: Sequence[Sequence[Identity]]) -> list[tuple[int, int] | None]:
    """Spread a host's ranks over the devices that each ``offers``.

    Returns for each the position of its device in its offer and the number of ranks that share that device,
    or None if it offers none.
    """
    taken: dict[int, int] = {}

    def users(device: Identity) -> int:
        return sum(device.may_be(offers[rank][position]) for rank, position in taken.items())

    def crowding(position: int, device: Identity) -> tuple[int, int, int]:
        """Devices that cannot be told apart go by position, and one that fewer ranks can use goes first."""
        at_position = sum(at == position and device.may_be(offers[rank][at]) for rank, at in taken.items())
        return users(device), at_position, sum(any(map(device.may_be, offer)) for offer in offers)

    for rank, offer in sorted(enumerate(offers), key=lambda each: len(each[1])):
        if offer:
            scores = [crowding(*each) for each in enumerate(offer)]
            taken[rank] = scores.index(min(scores))
    return [(taken[rank], users(offer[taken[rank]])) if offer else None for rank, offer in enumerate(offers)]


def _pci_place(handle: "cl.Device") -> tuple[int | None, tuple[int, int, int] | None]:
    from clnet.engine.binding import cl

    if answer := _ask(handle, "cl_khr_pci_bus_info", _PCI_BUS_INFO_KHR):
        domain, bus, number, function = struct.unpack("4I", answer)
        return domain, (bus, number, function)
    domain = address = None
    with suppress(cl.Error, AttributeError):  # of a driver, or a build of pyopencl, that lacks the query
        if "cl_nv_device_attribute_query" in handle.extensions:
            address = handle.pci_bus_id_nv, handle.pci_slot_id_nv, 0  # a GPU is its card's first function
            domain = handle.pci_domain_id_nv
        elif "cl_amd_device_attribute_query" in handle.extensions:
            place = handle.topology_amd
            address = place.bus % 256, place.device % 256, place.function % 256  # they are signed bytes
    return domain, address


def _ask(handle: "cl.Device", extension: str, query: int) -> bytes | None:
    """Make a query that pyopencl does not wrap. An answer of zeros is none."""
    from clnet.engine.binding import loader

    if extension not in handle.extensions:
        return None
    answer = ctypes.create_string_buffer(_ANSWER_BYTES)
    with suppress(OSError, AttributeError):
        device, size = ctypes.c_void_p(handle.int_ptr), ctypes.c_size_t(_ANSWER_BYTES)
        if loader().clGetDeviceInfo(device, query, size, answer, None) == 0 and any(answer.raw):
            return answer.raw
    return None
