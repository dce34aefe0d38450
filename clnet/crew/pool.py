"""The stations of a run, as the algorithm's thread sees them: each takes one order at a time."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, Queue, SimpleQueue
from threading import Event, Thread
from time import monotonic
from typing import TYPE_CHECKING, Any

from clnet.context import Context
from clnet.crew.mpi import Cluster, pause_after
from clnet.crew.packing import copied
from clnet.crew.station import Kind, Order, Station
from clnet.errors import ClnetError

if TYPE_CHECKING:
    from clnet.engine.core import Engine

Listener = Callable[[int, Kind, Any], None]


class Pool:
    """Stations are numbered: this process's ``engines``, and then the other ranks of the ``cluster``.

    A lone station works on the caller's thread, where Ctrl-C and a traceback reach it directly. With
    ``pickling``, threads stand in for ranks: they get copies of orders, and give copies of answers.
    """

    def __init__(
        self,
        context: Context,
        engines: "Sequence[Engine | None]",
        cluster: Cluster | None = None,
        pickling: bool = False,
    ) -> None:
        self.size = cluster.size if cluster else len(engines)
        self.items = [0] * self.size
        self.hired = self.sharing = False
        self.listener: Listener | None = None
        self._solos: list[Pool] = []
        self._sent = monotonic()
        self._said = set[str]()
        self._context, self._cluster, self._pickling = context, cluster, pickling
        self._inbox = Queue[tuple[int, Kind, Any]]()  # a SimpleQueue can miss a very short timeout for good
        self._busy, self._cancel = set[int](), Event()
        self.stations = [self._station(number, engine) for number, engine in enumerate(engines)]
        self._orders = [SimpleQueue[Order | None]() for _ in engines if self.size > 1]
        pairs = zip(self.stations, self._orders, strict=False)
        self._threads = [Thread(target=_serve, args=pair, daemon=True) for pair in pairs]
        for thread in self._threads:
            thread.start()
        self.names = [f"device {engine.device.index}" if engine else "NumPy" for engine in engines]
        if cluster:
            self.names = [f"rank {rank} ({host})" for rank, host in enumerate(cluster.hosts)]

    def _station(self, number: int, engine: "Engine | None") -> Station:
        def report(kind: Kind, value: Any) -> None:
            if self.size > 1:
                self._inbox.put((number, kind, value))
            else:
                self._hear(number, kind, value)

        if engine:
            engine._twin = number
        station = Station(report, self._cancel.is_set)
        station.context.seed, station.context.engine = self._context.seed, engine
        station.context._neighbours = self.size  # a rank gets another context when it opens its device
        if self.size == 1:
            station.context._seconds = self._context._seconds
        return station

    def solo(self) -> "Pool":
        """The first device again, on the caller's thread."""
        pool = Pool(self._context, [self.stations[0].context.engine])
        pool.items = self.items
        self._solos.append(pool)
        return pool

    def send(self, number: int, order: Order) -> None:
        if self.size == 1:
            self._inbox.put((0, "done", order(self.stations[0])))
        elif self._cluster and number:
            self._cluster.order(number, order)
        else:
            self._orders[number].put(partial(_by_copy, order) if self._pickling else order)
        self._busy.add(number)
        self._sent = monotonic()

    def wait(self) -> tuple[int, Any]:
        """The next station to finish, and its answer. A failure is raised."""
        number, kind, value = self._next_ending()
        if kind == "done":
            return number, value
        if isinstance(value, ClnetError):
            raise type(value)(f"On {self.names[number]}: {value}") from value
        value.add_note(f"This was on {self.names[number]}.")
        raise value

    def ask(self, orders: Sequence[Order]) -> list[Any]:
        """Give each station its order, and wait for all the answers."""
        self.settle()
        try:
            for number, order in reversed(list(enumerate(orders))):  # other ranks have further to go
                self.send(number, order)
            answers = dict(self.wait() for _ in orders)
        finally:
            self.cancel()
        return [answers[number] for number in range(self.size)]

    def cancel(self) -> None:
        """Ask the busy stations to stop, without waiting for them."""
        if self._busy and not self._cancel.is_set():
            self._cancel.set()
            if self._cluster:
                self._cluster.cancel()

    def settle(self) -> None:
        """Wait for cancelled orders to end."""
        if self.sharing:
            raise RuntimeError("the devices are still at work: take all of share's answers first")
        while self._busy:
            self._next_ending()
        self._cancel.clear()

    def close(self) -> None:
        """Other ranks are left to the cluster, so that an error is shown without waiting for them."""
        self.cancel()
        for orders in self._orders:
            orders.put(None)
        for thread in self._threads:
            thread.join()
        for pool in (self, *self._solos):
            for station in pool.stations:
                station.workers.clear()

    def _next_ending(self) -> tuple[int, Kind, Any]:
        while True:
            number, kind, value = self._next_report()
            if kind in ("done", "failed"):
                self._busy.discard(number)
                return number, kind, value
            self._hear(number, kind, value)

    def _next_report(self) -> tuple[int, Kind, Any]:
        while self._cluster:
            if report := self._cluster.report():
                return report
            with suppress(Empty):
                return self._inbox.get(timeout=pause_after(monotonic() - self._sent))
        return self._inbox.get()

    def _hear(self, number: int, kind: Kind, value: Any) -> None:
        if kind in ("warn", "note"):
            self.say(kind, value)
        if self.listener:
            self.listener(number, kind, value)

    def say(self, kind: Kind, message: str) -> None:
        """Once, however many stations have said it."""
        if message not in self._said:
            self._said.add(message)
            (self._context.warn if kind == "warn" else self._context.note)(message)


def _by_copy(order: Order, station: Station) -> Any:
    return copied(copied(order)(station))


def _serve(station: Station, orders: "SimpleQueue[Order | None]") -> None:
    for order in iter(orders.get, None):
        station.obey(order)
