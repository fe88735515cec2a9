"""What died during a run although the command went on: its own workers, and the daemons of packages."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from compatkit.diagnose.finding import Location
from compatkit.matrix.catalog import Catalog
from compatkit.runtime.probe.processes import CRASHED, DEATH, ENDED, STOPPED, WORKER
from compatkit.smoke.job import Report

_READ_BYTES = 1 << 18
_TRACEBACK = re.compile(
    r'Traceback \(most recent call last\):\n\s*File "([^"]*)", line \d+, in <module>\n(?:[ \t].*\n|\n)*(\S.*)'
)


@dataclass(frozen=True)
class Death:
    kind: Literal["process", "thread", "callback", "task", "remote task"]
    cause: str
    traceback: str = ""
    # The innermost frame in the project's own code.
    location: Location | None = None


@dataclass(frozen=True)
class Daemon:
    finding: str
    title: str
    package: str
    logs: tuple[str, ...]
    program: str
    shutdown: tuple[str, ...] = ()


@dataclass(frozen=True)
class DaemonFile:
    daemon: tuple[Daemon, ...] = ()
    callback_shutdown: tuple[str, ...] = ()


@dataclass(frozen=True)
class DaemonDeath:
    daemon: Daemon
    cause: str
    traceback: str


def worker_deaths(probe: Path, working: Collection[int], report: Report | None = None) -> list[Death]:
    """Each distinct one, the earliest first. `working` are the processes that have counted a step or an update.

    Any other process matters only if `multiprocessing` started it or the project's code raised in it: programs try out
    commands that may fail. One that left no record can be known only from the `report` of a run that is over.
    """
    workers = {*working, *(int(path.stem) for path in probe.glob(f"*{WORKER}"))}
    records = sorted(_records(probe), key=lambda record: record[1])
    deaths = [
        death
        for process, when, death in records
        if (death.kind != "process" or death.location or process in workers) and not (report and when > report.ended)
    ]
    if report and not report.failure:
        # Windows gives no notice to a process that is told to end, so there silence alone means nothing.
        suspects = workers if os.name == "posix" else {int(path.stem) for path in probe.glob(f"*{CRASHED}")}
        accounted_for = {*report.survivors, *(process for process, _, death in records if death.kind == "process")}
        accounted_for |= {int(path.stem) for end in (ENDED, STOPPED) for path in probe.glob(f"*{end}") if _size(path)}
        if suspects - accounted_for:
            deaths.append(Death("process", "it crashed or was killed, as when memory runs out"))
    return list({(death.cause, death.location): death for death in deaths}.values())


def without_shutdowns(deaths: list[Death], catalog: Catalog) -> list[Death]:
    """A callback can come just as the program takes down what it works on."""
    words = catalog.merged("daemons.toml", DaemonFile).callback_shutdown
    return [each for each in deaths if each.kind != "callback" or not any(word in each.cause for word in words)]


def _records(probe: Path) -> Iterator[tuple[int, float, Death]]:
    for path in probe.glob(f"*{DEATH}"):
        with suppress(FileNotFoundError):  # A task's record goes when the program asks for its result.
            process, when, kind, cause, traceback, place = json.loads(path.read_bytes())
            yield process, when, Death(kind, cause, traceback, Location(*place) if place else None)


def _size(path: Path) -> int:
    return path.stat().st_size


def daemon_deaths(temporary: Path, catalog: Catalog) -> list[DaemonDeath]:
    """One for each distinct way in which a daemon died, by the logs under `temporary`."""
    deaths: dict[str, DaemonDeath] = {}
    for daemon in catalog.merged("daemons.toml", DaemonFile).daemon:
        for path in sorted(path for pattern in daemon.logs for path in temporary.glob(pattern) if path.is_file()):
            with path.open(encoding="utf-8", errors="replace") as stream:
                text = stream.read(_READ_BYTES)
            for match in _TRACEBACK.finditer(text):
                program, cause = match[1].replace("\\", "/"), match[2]
                if program.endswith(daemon.program) and not any(word in cause for word in daemon.shutdown):
                    deaths.setdefault(cause, DaemonDeath(daemon, cause, match[0]))
    return list(deaths.values())
