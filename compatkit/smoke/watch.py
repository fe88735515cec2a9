"""Following a run, to end it as soon as there is no more to learn, and to tell a slow run from a stuck one."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from compatkit.core import progress
from compatkit.matrix.evidence import Level, rank
from compatkit.smoke.contain import Observer
from compatkit.smoke.counts import Counts, read_counts
from compatkit.smoke.deaths import worker_deaths
from compatkit.smoke.job import Job
from compatkit.smoke.stalls import Stacks, WorkMeter, dump_stacks, thread_seconds

# A run is given up once it has neither worked nor counted for this long, or this long after saying that it waits.
PATIENCE_SECONDS = 30
# At the time limit, a run at work may have counted nothing for this long, if it had counted for as long before.
STALL_SECONDS = 30

# Threads that only poll use less than this share of one CPU.
_IDLE_SHARE = 0.03
_SHORTEST_STALL = 2
# How often an idle run's stacks are read within its patience.
_LOOKS = 6
# After a worker's death, its parent has this long to fail by itself, and say more.
_LAST_WORDS_SECONDS = 5


@dataclass(frozen=True)
class Enough:
    """When a run that is going well has shown enough."""

    level: Level
    steps: int | None = None
    # How long it must go on after that. Many crash at their first checkpoint.
    settle_seconds: float = 0
    # Or this long after its first count, however far it has got.
    seconds: float = math.inf


class Errand(Protocol):
    """Something more that a run is to do through the probe's folder, such as replaying a tape."""

    # Follows "Running COMMAND".
    title: str

    def begin(self, probe: Path) -> None: ...

    def is_done(self, probe: Path, counts: Counts) -> bool: ...

    def end(self, probe: Path) -> None: ...


@dataclass(frozen=True)
class Stall:
    # It said that it waits; it did nothing; it worked and counted nothing; it stepped while its learner did nothing.
    kind: Literal["announced", "idle", "busy", "learner"]
    seconds: float
    stacks: Stacks
    said: str = ""


class _Pace:
    """When a count last moved, and the longest pause that it has come back from."""

    def __init__(self, now: float) -> None:
        self.first: float | None = None
        self.last, self._longest = now, 0.0

    def moved(self, now: float) -> None:
        if self.first is None:
            self.first = self.last = now
        self._longest, self.last = max(self._longest, now - self.last), now

    @property
    def usual_pause(self) -> float:
        return max(_SHORTEST_STALL, 2 * self._longest)


class Watch(Observer):
    def __init__(self, probe: Path, enough: Enough, hang_symptoms: Sequence[str], errand: Errand | None = None) -> None:
        self._probe, self._enough, self._errand = probe, enough, errand
        self._symptoms = {symptom.encode(): symptom for symptom in hang_symptoms}
        self._overlap = b""
        self._bytes_since_last_look = 0
        self._counts, self._meter = Counts(), WorkMeter()
        self._waiting: tuple[str, float] | None = None
        self._arrived: float | None = None
        self._first_death: float | None = None
        self._stuck_since: float | None = None
        # Times, and the work done by then, since the run last counted something.
        self._work: deque[tuple[float, float]] = deque()
        self._learner_seconds: float | None = None
        self.stall: Stall | None = None

    def begin(self, job: Job) -> None:
        self._job, now = job, time.monotonic()
        self._counting, self._updating = _Pace(now), _Pace(now)
        self._printed = self._learner_worked = self._measured = self._looked = now

    def hear(self, output: bytes) -> None:
        self._bytes_since_last_look += len(output)
        self._printed, text = time.monotonic(), self._overlap + output
        if self._waiting is None and (said := next((each for each in self._symptoms if each in text), None)):
            self._waiting, text = (self._symptoms[said], time.monotonic()), b""
        self._overlap = text[-max(map(len, self._symptoms), default=1) :]

    def before_the_stop(self, log: str) -> str:
        """The log of a run that was stopped, without its complaints about being stopped."""
        return log.encode()[: -self._bytes_since_last_look or None].decode(errors="replace")

    def seen_enough(self, supervisor: int) -> bool:
        self._bytes_since_last_look, now = 0, time.monotonic()
        moved = self._read_counts(now)
        if self._errand and self._errand.is_done(self._probe, self._counts):
            return True
        if now - self._measured >= 1:
            self._measure(supervisor, now)
        if self._counts.not_finite or (self._first_death and now - self._first_death > _LAST_WORDS_SECONDS):
            return True
        if self._waiting and now - self._waiting[1] > PATIENCE_SECONDS:
            self.stall = Stall("announced", now - self._counting.last, self._stacks(supervisor), self._waiting[0])
        elif now - self._looked > self._patience / _LOOKS and self._has_been_idle(self._patience / _LOOKS):
            self._look(supervisor, now)
        return bool(self.stall) or (moved and self._has_shown_enough(now))

    def time_is_up(self, supervisor: int) -> None:
        now, pace = time.monotonic(), self._counting
        quiet, busy = now - pace.last, self._share_of_cpu() > _IDLE_SHARE
        earned = min(STALL_SECONDS, pace.last - pace.first) if busy and pace.first else 0
        if pace.first is None or quiet > max(pace.usual_pause, earned):
            self.stall = Stall("busy" if busy else "idle", quiet, self._stacks(supervisor))
        elif now - self._learner_worked > max(self._updating.usual_pause, pace.usual_pause):
            self.stall = Stall("learner", now - self._updating.last, self._stacks(supervisor))

    def _look(self, supervisor: int, now: float) -> None:
        """Only its stacks tell a sleep from a deadlock, so a wait counts from the first look that finds no timer."""
        stacks, self._looked = self._stacks(supervisor), now
        is_continued = self._stuck_since is not None and self._has_been_idle(now - self._stuck_since)
        self._stuck_since = None if stacks.has_timer else self._stuck_since if is_continued else now
        if self._stuck_since is not None and now - self._stuck_since >= self._patience:
            self.stall = Stall("idle", now - self._counting.last, stacks)

    def _read_counts(self, now: float) -> bool:
        earlier, counts = self._counts, read_counts(self._probe)
        self._counts = counts
        if (counts.steps, counts.updates, counts.empty_updates) == (
            earlier.steps,
            earlier.updates,
            earlier.empty_updates,
        ):
            return False
        progress.detail(f"{counts.steps} steps, {counts.updates} updates")
        if self._counting.first is None:
            self._updating.moved(now)  # The wait for the first update tells how long the next may take.
        if counts.updates != earlier.updates:
            self._updating.moved(now)
            self._learner_worked = now
        self._counting.moved(now)
        self._waiting = None
        self._work.clear()
        return True

    def _measure(self, supervisor: int, now: float) -> None:
        self._measured = now
        self._work.append((now, self._meter.read(supervisor)))
        while len(self._work) > 1 and now - self._work[1][0] > self._patience:
            self._work.popleft()
        seconds = thread_seconds(supervisor, self._counts.learners) if self._counts.learners else None
        if seconds is None or seconds != self._learner_seconds:
            self._learner_seconds, self._learner_worked = seconds, now
        # The program may yet ask for a task's result, and a callback is called again.
        if any(death.kind not in ("task", "callback") for death in worker_deaths(self._probe, self._counts.workers)):
            self._first_death = self._first_death or now

    @property
    def _patience(self) -> float:
        return max(PATIENCE_SECONDS, self._counting.usual_pause)

    def _share_of_cpu(self, seconds: float = math.inf) -> float:
        """Over at least the last `seconds`, as far as they were measured."""
        if len(self._work) < 2:
            return 1
        ended, after = self._work[-1]
        began, before = next((each for each in reversed(self._work) if ended - each[0] >= seconds), self._work[0])
        return (after - before) / (ended - began)

    def _has_been_idle(self, seconds: float) -> bool:
        # With the network, it may be waiting for a server that we cannot see.
        quiet = time.monotonic() - max(self._printed, self._counting.last)
        return self._job.own_network and quiet >= seconds and self._share_of_cpu(seconds) < _IDLE_SHARE

    def _has_shown_enough(self, now: float) -> bool:
        """Asked only as a count moves, so a run that is stuck by then is never taken for a good one."""
        counts, enough = self._counts, self._enough
        if now - (self._counting.first or now) >= enough.seconds:
            return True
        if (
            enough.steps is None
            or (counts.steps or counts.updates) < enough.steps
            or rank(counts.level) < rank(enough.level)
        ):
            return False
        if self._arrived is None:
            self._arrived = now
            return False
        return now - self._arrived >= enough.settle_seconds and now - self._learner_worked < _SHORTEST_STALL

    def _stacks(self, supervisor: int) -> Stacks:
        return dump_stacks(supervisor, self._probe, Path(self._job.folder or ""))
