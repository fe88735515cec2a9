"""Running a command so that it cannot do harm by accident. It is no defence against hostile code."""

from __future__ import annotations

import dataclasses
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from compatkit.core import progress
from compatkit.core.errors import CompatkitError, redact
from compatkit.core.files import remove_tree
from compatkit.core.process import stop_tree
from compatkit.core.pruning import noting_scratch
from compatkit.matrix import schema
from compatkit.smoke.job import READY_FILE, RUN_MARKER, Job, Report
from compatkit.smoke.working_copy import COPY_LIMIT, WorkingCopy, make_working_copy

LOG_HEAD, LOG_TAIL = 1 << 20, 1 << 21

_DROPPED = re.compile(
    r"(WAYLAND_)?DISPLAY|XAUTHORITY|DBUS_.*|XDG_(\w+_HOME|RUNTIME_DIR)|RAY_ADDRESS|PYTHON(DONTWRITEBYTECODE|STARTUP|INSPECT)"
)
_HEADLESS = {
    "MPLBACKEND": "Agg",
    "SDL_VIDEODRIVER": "dummy",
    "SDL_AUDIODRIVER": "dummy",
    "QT_QPA_PLATFORM": "offscreen",
    "WANDB_MODE": "dryrun",  # Every release takes this to mean offline; old ones refuse "offline".
    "PYTHONUNBUFFERED": "1",
    "PYTHONFAULTHANDLER": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    # On a busy machine Ray gives up on its own agent, and exits in silence.
    "RAY_agent_register_timeout_ms": "300000",
}
# Ray's socket paths must stay under 107 bytes, and it adds about 65 of its own.
_LONGEST_TEMP = 20
# `revive` runs a command several times, and asks once.
_accepted_risks: set[str] = set()


@dataclass(frozen=True)
class Outcome:
    report: Report
    log: str
    timed_out: bool
    seconds: float
    # Set if the command ran in a copy.
    copy: WorkingCopy | None = None

    def with_original_paths(self, text: str) -> str:
        """Tracebacks should name the user's files, not copies that are gone."""
        return self.copy.with_original_paths(text) if self.copy else text


class Observer:
    """Follows a run. This one lets it go on to its end."""

    def begin(self, job: Job) -> None:
        """`job` is about to start, with the paths that it will see."""

    def hear(self, output: bytes) -> None:
        """The next piece of the log. It is called from another thread."""

    def seen_enough(self, supervisor: int) -> bool:
        """Asked a few times a second. The run's processes are the descendants of `supervisor`."""
        return False

    def time_is_up(self, supervisor: int) -> None:
        """The run is about to be stopped at its time limit."""


class _BoundedLog:
    """The start and the end of a stream."""

    def __init__(self, hear: Callable[[bytes], None]) -> None:
        self._hear = hear
        self._head, self._tail, self._skipped = bytearray(), bytearray(), 0

    def drain(self, descriptor: int) -> None:
        while data := os.read(descriptor, 1 << 16):
            self._hear(data)
            room = LOG_HEAD - len(self._head)
            self._head += data[:room]
            self._tail += data[room:]
            self._skipped += max(0, len(self._tail) - LOG_TAIL)
            del self._tail[:-LOG_TAIL]
        os.close(descriptor)

    def text(self) -> str:
        gap = f"\n[compatkit left out {self._skipped} bytes here]\n" if self._skipped else ""
        head, tail = self._head, self._tail
        if gap:  # Half a secret would no longer be recognised.
            head, tail = head[: head.rfind(b"\n") + 1] or head, tail[tail.find(b"\n", 0, 1 << 12) + 1 :]
        return (head + gap.encode() + tail).decode("utf-8", "replace")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    too_long = os.name == "posix" and len(tempfile.gettempdir()) > _LONGEST_TEMP and os.access("/tmp", os.W_OK)
    folder = Path(tempfile.mkdtemp(prefix="ck", dir="/tmp" if too_long else None)).resolve()
    with noting_scratch(folder):
        try:
            yield folder
        finally:
            remove_tree(folder)


def scratch_variables(inherited: Mapping[str, str], scratch: Path) -> dict[str, str]:
    """`inherited` without a display, and with a home and a temporary folder inside `scratch`."""
    for name in ("home", "tmp"):
        (scratch / name).mkdir(exist_ok=True)
    return {
        **{name: value for name, value in inherited.items() if not _DROPPED.fullmatch(name)},
        **_HEADLESS,
        **dict.fromkeys(("HOME", "USERPROFILE"), str(scratch / "home")),
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP", "RAY_TMPDIR"), str(scratch / "tmp")),
    }


def contain(
    job: Job, scratch: Path, timeout: float, observer: Observer | None = None, *, allow_unprotected: bool = False
) -> Outcome:
    """Run `job` until it ends, `observer` has seen enough, or the time is up. None of its processes is left."""
    job = _placed(job, scratch)
    outcome = _supervise(job, scratch, timeout, observer or Observer())
    if not outcome.report.needs_copy:
        return outcome
    copy = make_working_copy(job, scratch, outcome.report.isolated)
    if copy.linked and not (copy.job.needs_guard or allow_unprotected):
        _require_consent(f"{copy.describe_linked()}, and this system cannot keep the command from changing that.")
    return dataclasses.replace(_supervise(copy.job, scratch, timeout, observer or Observer()), copy=copy)


def contain_in_view(job: Job, scratch: Path, timeout: float) -> Outcome:
    """For a command that changes the system: it runs in a copy-on-write view of all files, or not at all."""
    job = dataclasses.replace(_placed(job, scratch), needs_guard=True)
    outcome = _supervise(dataclasses.replace(job, copy_on_write=(str(job.folder),)), scratch, timeout, Observer())
    if outcome.report.needs_copy:
        raise CompatkitError("unprotected", "This system has no copy-on-write view, so nothing was run.", "Use Linux.")
    return outcome


def _placed(job: Job, scratch: Path) -> Job:
    (work := scratch / "work").mkdir(exist_ok=True)
    variables = job.variables | {RUN_MARKER: str(scratch)}
    return dataclasses.replace(job, folder=job.folder or str(work), variables=variables)


def _require_consent(risk: str) -> None:
    if risk not in _accepted_risks and not progress.confirm(f"{risk} Run it all the same?"):
        raise CompatkitError(
            "unprotected",
            f"{risk} Nothing was run.",
            f"Give --allow-unprotected to run it all the same, or set {COPY_LIMIT} to more GiB.",
        )
    _accepted_risks.add(risk)


def _supervise(job: Job, scratch: Path, timeout: float, observer: Observer) -> Outcome:
    observer.begin(job)
    log, (reader, writer) = _BoundedLog(observer.hear), os.pipe()
    drain = threading.Thread(target=log.drain, args=(reader,), daemon=True)
    drain.start()
    began, timed_out = time.monotonic(), False
    with open(writer, "wb") as output:
        supervisor = _start_supervisor(job, scratch, output.fileno())
    try:
        while not _ends_within(supervisor, 0.25) and not observer.seen_enough(supervisor.pid):
            if timed_out := time.monotonic() - began > timeout:
                observer.time_is_up(supervisor.pid)
                break
    finally:
        _end_supervisor(supervisor)
    drain.join(5)
    return Outcome(_read_report(scratch), redact(log.text(), job.variables), timed_out, time.monotonic() - began)


@contextmanager
def services_running(job: Job, scratch: Path) -> Iterator[Report]:
    """Keep the services of a job with no command, uncontained, with their output on our standard error.

    Afterwards, the report says whether one of them died.
    """
    # A service writes to a pipe, where Python would hold back the text that says that it is ready.
    variables = job.variables | {RUN_MARKER: str(scratch), "PYTHONUNBUFFERED": "1"}
    job, report = dataclasses.replace(job, variables=variables), Report()
    supervisor = _start_supervisor(job, scratch, 2)
    try:
        while not (scratch / READY_FILE).exists():
            if _ends_within(supervisor, 0.05):
                code, message = _read_report(scratch).failure or ("service-failed", "The services were stopped.")
                raise CompatkitError(code, message, "Correct `smoke.service` in the manifest, or give --no-services.")
        yield report
    finally:
        _end_supervisor(supervisor)
    report.failure = _read_report(scratch).failure


def _start_supervisor(job: Job, scratch: Path, output: int) -> subprocess.Popen[bytes]:
    (scratch / "report.json").unlink(missing_ok=True)
    (scratch / "job.json").write_text(json.dumps(schema.encode(job)), encoding="utf-8")
    search_path = [str(Path(__file__).parents[2]), *filter(None, sys.path)]
    start = f"import sys; sys.path[:] = {search_path!r}; from compatkit.smoke.supervisor import main; main()"
    return subprocess.Popen(
        [sys.executable, "-I", "-c", start],
        cwd=scratch,
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=output,
        start_new_session=True,
    )


def _end_supervisor(supervisor: subprocess.Popen[bytes]) -> None:
    if supervisor.stdin:
        supervisor.stdin.close()
    if not _ends_within(supervisor, 15):
        stop_tree(supervisor.pid)
        supervisor.wait()


def run_contained(command: Sequence[str | Path], timeout: float, variables: Mapping[str, str] | None = None) -> Outcome:
    """The short way, for a command that needs no services and no files. `variables` are added to ours."""
    with scratch_folder() as scratch:
        everything = scratch_variables(os.environ, scratch) | dict(variables or {})
        return contain(Job(tuple(map(str, command)), variables=everything), scratch, timeout)


def _ends_within(process: subprocess.Popen[bytes], seconds: float) -> bool:
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True


def _read_report(scratch: Path) -> Report:
    try:
        return Report(**json.loads((scratch / "report.json").read_bytes()))
    except (OSError, ValueError):
        return Report(
            failure=("supervisor-died", "The process that supervised the run was killed, or the disk is full.")
        )
