"""Finding a device's fastest work-group sizes, tiles and variants, by running jobs and comparing answers.

Only kernels are timed, by the device's own clock. One setting changes at a time, the most promising first,
so the search can stop at any point.

A setting wins if its kernels take at least 5% less time, twice over. One that gives another answer than the
defaults, or does not compile, is rejected with a warning. Only what changes no bit is tuned: whatever orders
a sum of floats, such as NMF's chunks, follows from a rule.
"""

import hashlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet.engine.core import Engine
from clnet.engine.devices import Device
from clnet.engine.launcher import Kernel
from clnet.engine.memory import driver_errors
from clnet.engine.tuning import Program, Setting, Tuning, load
from clnet.util.errors import ClnetError, DeviceError

Job = Callable[[], Iterable[NDArray[Any]]]
_Times = Mapping[Kernel, float]  # each kernel's seconds in one run of a job

_CPU_SIZES, _GPU_SIZES = (8, 64), (256, 64, 32, 512, 128)
_WORTH_TUNING = 0.05  # of a job's time
_GAIN = 0.95  # a smaller one may be noise
_HOPELESS = 1.5  # a setting that is so many times slower is timed only once
_REPEATS = 3


class _OtherAnswerError(ClnetError):
    pass


@dataclass
class Outcome:
    """The seconds that a job's kernels take by ``default`` and ``tuned``, and what became of its settings."""

    default: float
    tuned: float
    candidates: int
    tried: int = 0
    chosen: dict[str, int] = field(default_factory=dict)
    rejected: dict[str, str] = field(default_factory=dict)


class Tuner:
    """Tunes one device, and gathers the settings ``found`` and the ``failures`` of jobs by name."""

    def __init__(self, device: Device) -> None:
        self.engine = Engine(device, for_tuning=True)
        self.engine.memory.spoil = True
        self.found = Tuning()
        self.failures: dict[str, Exception] = {}

    def tune(self, jobs: Mapping[str, Job], deadline: float) -> dict[str, Outcome]:
        """Search until ``deadline``, by ``perf_counter``, with an even share of the time for each job.

        A program is tuned by the first job that runs it. A job that fails costs the others nothing.
        """
        earlier = load(self.engine.device).tuning.values
        searches: dict[str, _Search] = {}
        for name, job in jobs.items():
            taken = {program for search in searches.values() for program in search.programs}
            with self.guard(name):
                searches[name] = _Search(self.engine, job, taken, earlier)

        spent = {name: 0.0 for name, search in searches.items() if search.waiting}
        while spent and (start := perf_counter()) < deadline:
            name = min(spent, key=spent.__getitem__)
            with self.guard(name):
                searches[name].try_next()
            spent[name] += perf_counter() - start
            if name in self.failures or not searches[name].waiting:
                del spent[name]

        outcomes = {}
        for name in (name for name in searches if name not in self.failures):
            with self.guard(name):
                outcomes[name] = searches[name].finish()
                if outcomes[name].tried:
                    self.found.values |= searches[name].best
                    self.found.programs |= searches[name].programs
        return outcomes

    @contextmanager
    def guard(self, name: str) -> Iterator[None]:
        """Catch any error, and keep it among the ``failures`` under this name."""
        try:
            yield
        except Exception as error:
            self.failures[name] = error


class _Search:
    """The search for one job's ``best`` settings. It leaves alone the programs that are ``taken``.

    It starts from the ``earlier`` winners, so that a short search does not lose what a long one found.
    """

    def __init__(self, engine: Engine, job: Job, taken: set[Program], earlier: Mapping[Setting, int]) -> None:
        self._engine, self._job = engine, job
        self._answer = b""  # a digest of what the first run gives
        self.best: dict[Setting, int] = {}
        engine.tuning.offered.clear()
        self._times = self._time(self.best)
        self.programs = {kernel.size_setting.program for kernel in self._times} - taken
        self.waiting = deque(self._candidates())
        seconds = sum(self._times.values())
        self._outcome = Outcome(default=seconds, tuned=seconds, candidates=len(self.waiting))
        if own := [key for key in earlier if key.program in self.programs and _affected(self._times, key)]:
            self._start_from({key: earlier[key] for key in own})

    def _start_from(self, winners: dict[Setting, int]) -> None:
        """Take them all together, since one may win only beside another."""
        with suppress(DeviceError, _OtherAnswerError):
            self._times, self.best = self._time(winners), winners
            self.waiting = deque(each for each in self.waiting if each not in winners.items())
            self._outcome.tried = self._outcome.candidates - len(self.waiting)

    def try_next(self) -> None:
        """Try the next candidate. It must win, and win again when both sides are timed anew."""
        setting, value = self.waiting.popleft()
        changed = self.best | {setting: value}
        to_beat = _affected(self._times, setting)
        self._outcome.tried += 1
        try:
            first = self._time(changed, lambda times: _affected(times, setting) >= _HOPELESS * to_beat)
            if _affected(first, setting) > _GAIN * to_beat:
                return
            again = self._time(changed)
        except (DeviceError, _OtherAnswerError) as error:
            self._outcome.rejected[f"{setting.name}={value}"] = str(error)
            return
        if _affected(again, setting) <= _GAIN * min(to_beat, _affected(self._time(self.best), setting)):
            self.best, self._times = changed, again

    def finish(self) -> Outcome:
        """Keep the winners only if together they beat the defaults too, and return the outcome."""
        outcome = self._outcome
        if self.best:
            totals = [sum(self._time(values).values()) for values in ({}, self.best, {}, self.best)]
            outcome.default = min(totals[::2])
            outcome.tuned = min(totals)
            if outcome.tuned == outcome.default:
                self.best = {}
        outcome.chosen = {setting.name: value for setting, value in self.best.items()}
        return outcome

    def _candidates(self) -> Iterator[tuple[Setting, int]]:
        """Every setting's first alternative comes before any second one, and slower kernels first."""
        times = self._times
        sizes = _CPU_SIZES if self._engine.device.kind == "cpu" else _GPU_SIZES
        others = {setting: list(values[1:]) for setting, values in self._engine.tuning.offered.items()}
        for kernel in (kernel for kernel in times if kernel.is_tunable):
            allowed = (size for size in sizes if size <= kernel.largest_size)
            others[kernel.size_setting] = [size for size in allowed if size != kernel.work_group_size]
        least = _WORTH_TUNING * sum(times.values())
        settings = [
            each for each in others if each.program in self.programs and _affected(times, each) > least
        ]
        settings.sort(key=lambda each: -_affected(times, each))
        for choice in range(max(map(len, others.values()), default=0)):
            yield from ((each, others[each][choice]) for each in settings if choice < len(others[each]))

    def _time(self, values: dict[Setting, int], give_up: Callable[[_Times], bool] | None = None) -> _Times:
        """Return each kernel's least time in some runs with these settings."""
        self._engine.tuning.values = values
        self._run()  # in which kernels compile, and launches are cut short
        runs = [self._run()]
        if not (give_up and give_up(runs[0])):
            runs += [self._run() for _ in range(_REPEATS - 1)]
        return {kernel: min(run[kernel] for run in runs) for kernel in runs[0]}

    def _run(self) -> _Times:
        memory = self._engine.memory
        launches = memory.launches = []
        digest = hashlib.sha256()
        for array in self._job():
            digest.update(np.ascontiguousarray(array).data)
        times = defaultdict[Kernel, float](float)
        with driver_errors("time a kernel"):
            memory.queue.finish()
            for kernel, event in launches:
                times[kernel] += (event.profile.end - event.profile.start) / 1e9
        if digest.digest() == hashlib.sha256().digest():
            raise ClnetError("it gave no answer to compare")
        self._answer = self._answer or digest.digest()
        if digest.digest() != self._answer:
            raise _OtherAnswerError("its answer differs from that of the first run, with the defaults")
        return times


def _affected(times: _Times, setting: Setting) -> float:
    """Return the seconds of the kernels that a setting can change."""
    if setting.of_kernel:
        return sum(seconds for kernel, seconds in times.items() if kernel.size_setting == setting)
    return sum(seconds for kernel, seconds in times.items() if kernel.size_setting.program == setting.program)
