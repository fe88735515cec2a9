"""Running commands in turn, and what each took."""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

Command = Sequence[str | Path]

# The peak that wait4 reports may be a child's, or that of the process which started this one.
_OWN_PEAK = """
import atexit, os, resource, sys
def record():
    try:
        peak = int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) * 1024
    except (OSError, IndexError):
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    with open(os.environ["PEAK_FILE"], "w") as file:
        file.write(str(peak))
atexit.register(record)
from compatkit.cli.main import main
main()
"""


@dataclass(frozen=True)
class Time:
    wall: float
    processor: float


@dataclass(frozen=True)
class Job:
    """Commands that are timed as one."""

    commands: Sequence[Command]
    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    # Patterns of what to delete in `folder` before each run.
    fresh: Sequence[str] = ()
    status: int = 0
    # Text that the output must hold, so that a wrong answer is never a fast one.
    says: str = ""

    def run(self) -> Time:
        for path in (path for pattern in self.fresh for path in self.folder.glob(pattern)):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        unwanted = ("PYTHONDONTWRITEBYTECODE", "PYTHONPATH", "CARLA_ROOT", "COMPATKIT_MATRICES", "UV_COMPILE_BYTECODE")
        variables = {name: value for name, value in os.environ.items() if name not in unwanted} | dict(self.variables)
        wall = processor = 0.0
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            for command in self.commands:
                start = time.perf_counter()
                child = subprocess.Popen(command, cwd=self.folder, env=variables, stdout=output, stderr=output)
                _, status, usage = os.wait4(child.pid, 0)
                wall += time.perf_counter() - start
                processor += usage.ru_utime + usage.ru_stime
                child.returncode = os.waitstatus_to_exitcode(status)
                if child.returncode != self.status:
                    break
            output.seek(0)
            said = output.read()
        if child.returncode != self.status or self.says not in said:
            sys.exit(f"{' '.join(map(str, command))} gave status {child.returncode} and said:\n{said[-3000:]}")
        return Time(wall, processor)

    def peak_megabytes(self) -> float:
        """Of compatkit's own process, for a job that is one compatkit command."""
        ((program, *arguments),) = self.commands
        record = self.folder / "peak"
        command = [Path(program).with_name("python"), "-c", _OWN_PEAK, *arguments]
        variables = {**self.variables, "PEAK_FILE": str(record)}
        Job([command], self.folder, variables, self.fresh, self.status, self.says).run()
        return int(record.read_text()) / 1e6


def in_turn(jobs: Sequence[Job], rounds: int, *, warm: bool = False) -> list[Time]:
    """Each job's median times. Taking turns spreads other load evenly. Unless `warm`, a first round fills caches."""
    runs = [[job.run() for job in jobs] for _ in range(rounds + (not warm))][-rounds:]
    return [
        Time(statistics.median(each.wall for each in times), statistics.median(each.processor for each in times))
        for times in zip(*runs, strict=True)
    ]
