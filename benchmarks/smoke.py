"""Wall time and peak memory of a whole smoke run, with a warm cache.

python benchmarks/smoke.py [SELECTOR ...]
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil


def memory(root: psutil.Process) -> int:
    """Proportional set size, so that pages which the processes share count once."""
    total = 0
    with suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total


def main() -> None:
    command = [sys.executable, "-m", "compatkit", "smoke", *(sys.argv[1:] or ["--carla", "0.9.11"])]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(command, cwd=folder, check=True)
        began, peak = time.monotonic(), 0
        with subprocess.Popen(command, cwd=folder) as run:
            while run.poll() is None:
                peak = max(peak, memory(psutil.Process(run.pid)))
                time.sleep(0.25)
        print(f"second run: status {run.returncode}, {time.monotonic() - began:.0f} s, peak {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
