"""A run's workers as the algorithm's thread sees them: on this process's devices, or one on each MPI rank."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, Queue, SimpleQueue
from threading import Event, Thread
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeAlias

from clnet.engine.identity import Identity, assign, identify
from clnet.engine.selection import Asked, devices_for_rank, open_engines, open_share, parse_device
from clnet.parallel.mpi import World, polling_pause
from clnet.parallel.serialising import copied
from clnet.parallel.worker import EventKind, MakeContext, Task, Worker
from clnet.util.errors import ClnetError
from clnet.util.messages import Messages

if TYPE_CHECKING:
    from clnet.engine.core import Engine

Devices: TypeAlias = "Asked | Callable[[], Sequence[Engine | None]]"
"""A value of ``--device``. The conformance checks give a function that makes the engines instead."""


class Pool:
    """Sends tasks to workers, one at a time to each, and collects their events.

    Workers are numbered: first this process's ``engines``, of which None stands for NumPy, and then the other
    ranks of the ``world``. A lone worker runs on the caller's thread, where Ctrl-C and a traceback reach it
    directly, and adds its times to the run's ``seconds``. Several get a thread each. With ``copying``, those
    threads stand in for ranks: they get copies of tasks, and give copies of answers.
    """

    def __init__(
        self,
        engines: "Sequence[Engine | None]",
        messages: Messages,
        seconds: dict[str, float],
        make_context: MakeContext,
        world: World | None = None,
        copying: bool = False,
    ) -> None:
        self.world = world
        self.size = world.size if world else len(engines)
        self.names = [f"device {engine.device.index}" if engine else "NumPy" for engine in engines]
        if world:
            self.names = [f"rank {rank} ({host})" for rank, host in enumerate(world.hosts)]
        self.items_done = [0] * self.size
        self.is_used = False  # whether a crew has been started on it
        self.listener: Callable[[int, EventKind, Any], None] | None = None  # set while a job is shared out

        self._messages, self._seconds, self._make_context = messages, seconds, make_context
        self._copying = copying
        self._solo_pools: list[Pool] = []
        self._said = set[str]()
        self._busy = set[int]()
        self._cancelled = Event()
        self._last_sent = monotonic()
        self._events = Queue[tuple[int, EventKind, Any]]()  # a SimpleQueue can miss a very short timeout

        self.workers = [self._new_worker(number, engine) for number, engine in enumerate(engines)]
        threaded = range(len(engines) if self.size > 1 else 0)
        self._tasks = [SimpleQueue[Task | None]() for _ in threaded]
        self._threads = [Thread(target=self._serve, args=[number], daemon=True) for number in threaded]
        for thread in self._threads:
            thread.start()

    def device_names(self) -> str:
        """Name the devices for a message, as in "4 ranks, with 4 x NVIDIA H100"."""
        counts = Counter(facts["name"] for facts in self.run_on_all(Worker.device_facts))
        names = " and ".join(f"{count} x {name}" if count > 1 else name for name, count in counts.items())
        return f"{self.size} ranks, with {names}" if self.world else names

    def device_records(self) -> list[dict[str, Any]]:
        """Describe every worker's device and share of the work, as ``devices`` in ``run.json``."""
        return [
            {**record, **({"rank": number} if self.world else {}), "items": self.items_done[number]}
            for number, record in enumerate(self.run_on_all(Worker.record))
        ]

    def solo(self) -> "Pool":
        """Return a pool of the first device alone, which works on the caller's thread."""
        pool = Pool([self.workers[0].engine], self._messages, self._seconds, self._make_context)
        pool.items_done = self.items_done
        self._solo_pools.append(pool)
        return pool

    def submit(self, number: int, task: Task) -> None:
        """Give a task to the worker of that ``number``. ``wait`` gives the answer."""
        if self.size == 1:
            self._events.put((0, "done", task(self.workers[0])))
        elif self.world and number:
            self.world.submit(number, task)
        else:
            self._tasks[number].put(partial(_run_copy, task) if self._copying else task)
        self._busy.add(number)
        self._last_sent = monotonic()

    def wait(self) -> tuple[int, Any]:
        """Return the number of the next worker to finish, and its answer. If it failed, raise its error."""
        number, kind, value = self._next_ending()
        if kind == "done":
            return number, value
        if isinstance(value, ClnetError):
            raise type(value)(f"On {self.names[number]}: {value}") from value
        value.add_note(f"This was on {self.names[number]}.")
        raise value

    def run_on_all(self, task: Task | Sequence[Task]) -> list[Any]:
        """Give all workers one task, or each its own from a list, and return all the answers."""
        tasks = [task] * self.size if callable(task) else task
        self.wait_until_idle()
        try:
            for number, task in reversed(list(enumerate(tasks))):  # other ranks have further to go
                self.submit(number, task)
            answers = dict(self.wait() for _ in tasks)
        finally:
            self.cancel()
        return [answers[number] for number in range(self.size)]

    def cancel(self) -> None:
        """Ask the busy workers to stop, without waiting for them."""
        if self._busy and not self._cancelled.is_set():
            self._cancelled.set()
            if self.world:
                self.world.cancel()

    def wait_until_idle(self) -> None:
        """Wait for cancelled tasks to end."""
        if self.listener:
            raise RuntimeError("the devices are still at work: take all of share's answers first")
        while self._busy:
            self._next_ending()
        self._cancelled.clear()

    def say_once(self, kind: EventKind, message: str) -> None:
        """Pass on a warning or a note, unless a worker has said the same before."""
        if message not in self._said:
            self._said.add(message)
            (self._messages.warn if kind == "warn" else self._messages.note)(message)

    def close(self) -> None:
        """Stop this process's workers. Other ranks are left to ``World``, so that an error need not wait."""
        self.cancel()
        for tasks in self._tasks:
            tasks.put(None)
        for thread in self._threads:
            thread.join()
        for pool in (self, *self._solo_pools):
            for worker in pool.workers:
                worker.members.clear()

    def _new_worker(self, number: int, engine: "Engine | None") -> Worker:
        def send(kind: EventKind, value: Any) -> None:
            if self.size > 1:
                self._events.put((number, kind, value))
            else:
                self._handle(number, kind, value)

        worker = Worker(number, send, self._cancelled.is_set)
        worker.engine = engine
        if engine:
            engine.worker_number = number
        if self.size == 1:
            worker.seconds = self._seconds
        worker.context = self._make_context(worker, self.size)
        return worker

    def _serve(self, number: int) -> None:
        for task in iter(self._tasks[number].get, None):
            self.workers[number].run(task)

    def _next_ending(self) -> tuple[int, EventKind, Any]:
        """Handle events until one says that a task has ended, and return that."""
        while True:
            number, kind, value = self._next_event()
            if kind in ("done", "failed"):
                self._busy.discard(number)
                return number, kind, value
            self._handle(number, kind, value)

    def _next_event(self) -> tuple[int, EventKind, Any]:
        while self.world:
            if event := self.world.poll():
                return event
            with suppress(Empty):
                return self._events.get(timeout=polling_pause(monotonic() - self._last_sent))
        return self._events.get()

    def _handle(self, number: int, kind: EventKind, value: Any) -> None:
        if kind in ("warn", "note"):
            self.say_once(kind, value)
        if self.listener:
            self.listener(number, kind, value)


def open_pool(
    devices: Devices,
    megabytes: float | None,
    world: World | None,
    messages: Messages,
    seconds: dict[str, float],
    make_context: MakeContext,
) -> Pool:
    """Open the ``devices``, each with at most so many ``megabytes``. The other arguments are ``Pool``'s."""
    if callable(devices):
        return Pool(devices(), messages, seconds, make_context, copying=True)
    if not world:
        engines = open_engines(parse_device(devices), messages.warn, megabytes)
        return Pool(engines, messages, seconds, make_context)
    pool = Pool([None], messages, seconds, make_context, world)
    offers = pool.run_on_all(partial(_offer_devices, devices, megabytes))
    tasks: dict[int, Task] = {}
    for host in set(world.hosts):
        ranks = [rank for rank, each in enumerate(world.hosts) if each == host]
        for rank, share in zip(ranks, assign([offers[rank] for rank in ranks]), strict=True):
            tasks[rank] = partial(_open_on_rank, share, megabytes, make_context, len(ranks))
    pool.run_on_all([tasks[rank] for rank in range(pool.size)])
    return pool


def _offer_devices(devices: Asked, megabytes: float | None, worker: Worker) -> list[Identity]:
    """Clear a rank's worker for a new run, and identify its devices. Each rank reads ``CLNET_DEVICE``."""
    worker.members.clear()
    worker.seconds, worker.engine, worker.context = {}, None, None
    worker.offered = devices_for_rank(parse_device(devices), worker.warn, megabytes)
    return list(map(identify, worker.offered))


def _open_on_rank(
    share: tuple[int, int] | None,
    megabytes: float | None,
    make_context: MakeContext,
    ranks_on_host: int,
    worker: Worker,
) -> None:
    """Open the ``share`` of a device that ``assign`` gave this rank."""
    if share:
        position, sharing = share
        worker.engine = open_share(worker.offered[position], sharing, megabytes)
    worker.context = make_context(worker, ranks_on_host)


def _run_copy(task: Task, worker: Worker) -> Any:
    return copied(copied(task)(worker))
