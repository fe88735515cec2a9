"""`compatkit check` against `pip check` on 75 packages. The target is at most half the time.

    python benchmarks/check.py [PROJECT...]

The environment is what ray 1.1 resolves to on Python 3.8, with bytecode compiled. The two commands are started in turn,
and the figures are medians. Processor time decides, as other load on the machine hardly moves it.
Each PROJECT is also checked once, to time the source scan.
"""

from __future__ import annotations

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from compatkit.environment.installed import inspect_environment
from compatkit.index.settings import configured_settings
from compatkit.project.source.scan import is_source_file
from compatkit.project.walk import project_files
from compatkit.toolchain.interpreters import find_interpreter
from compatkit.toolchain.uv import Uv

PAIRS = 21
TARGET = 0.5
REQUIREMENTS = ("ray[rllib]==1.1.0", "pip", "setuptools", "wheel")


def seconds(*command: str | Path) -> tuple[float, float]:
    """Processor time and time on the clock."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, variables, file_actions=silence), 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        raise SystemExit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - start


def main() -> int:
    check = (Path(sys.executable).with_name("compatkit"), "check")
    with tempfile.TemporaryDirectory() as folder:
        uv = Uv(configured_settings())
        python = uv.create_environment(Path(folder, "env"), find_interpreter("3.8"))
        uv.check("pip", "install", "--python", python, *REQUIREMENTS, doing="install")
        packages = inspect_environment(python).packages
        # The first pair writes bytecode and fills the disk cache.
        _, *pairs = [(*seconds(*check, python), *seconds(python, "-m", "pip", "check")) for _ in range(PAIRS + 1)]
    ours, our_clock, pips, pip_clock = map(statistics.median, zip(*pairs, strict=True))
    print(f"{len(packages)} packages, pip {packages['pip']}")
    print(f"processor: compatkit {ours:.3f} s, pip {pips:.3f} s, ratio {ours / pips:.2f}")
    print(f"clock: compatkit {our_clock:.3f} s, pip {pip_clock:.3f} s, ratio {our_clock / pip_clock:.2f}")
    for project in map(Path, sys.argv[1:]):
        count = sum(map(is_source_file, project_files(project)))
        print(f"{project.name}: {count} source files, {seconds(*check, project)[0]:.1f} s of processor time")
    return int(ours / pips > TARGET)


if __name__ == "__main__":
    sys.exit(main())
