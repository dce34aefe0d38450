"""Opening a run's devices: those of this process, or one on each rank."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from clnet.context import Context
from clnet.crew.mpi import Cluster
from clnet.crew.pool import Pool
from clnet.crew.station import Station
from clnet.engine.selection import Asked, open_engines, open_for_rank, parse_device

if TYPE_CHECKING:
    from clnet.engine.core import Engine

Devices: TypeAlias = "Asked | Callable[[], Sequence[Engine | None]]"


def open_pool(context: Context, devices: Devices, megabytes: float | None, cluster: Cluster | None) -> Pool:
    """Tests give a function that makes the engines."""
    if callable(devices):
        return Pool(context, devices(), pickling=True)
    if not cluster:
        return Pool(context, open_engines(parse_device(devices), context.warn, megabytes))
    pool = Pool(context, [None], cluster)
    hosts = list(cluster.hosts)
    places = [(hosts[:rank].count(host), hosts.count(host)) for rank, host in enumerate(hosts)]
    opening = partial(_open_rank, seed=context.seed, devices=devices, megabytes=megabytes)
    pool.ask([partial(opening, place=place, neighbours=neighbours) for place, neighbours in places])
    return pool


def _open_rank(
    station: Station, seed: int, devices: Asked, megabytes: float | None, place: int, neighbours: int
) -> None:
    """Each rank reads ``CLNET_DEVICE`` for itself."""
    station.workers.clear()
    context = station.context = Context(seed, station)
    context._neighbours = neighbours
    context.engine = open_for_rank(parse_device(devices), context.warn, megabytes, place, neighbours)


def accounts(pool: Pool, cluster: Cluster | None) -> list[dict[str, Any]]:
    """``devices`` in ``run.json``."""
    found = pool.ask([Station.account] * pool.size)
    return [
        {**own, **({"rank": number} if cluster else {}), "items": pool.items[number]}
        for number, own in enumerate(found)
    ]


def describe(devices: list[dict[str, Any]]) -> str:
    counts = Counter(each["name"] for each in devices)
    names = " and ".join(f"{count} x {name}" if count > 1 else name for name, count in counts.items())
    return f"{len(devices)} ranks, with {names}" if "rank" in devices[0] else names
