"""Time and peak memory of `compatkit explain` on a pasted error and on hostile logs of growing size.

    python benchmarks/explain_logs.py [MEGABYTES ...]

Each large log hides one known error in its middle, and the run fails unless that error is the first finding.
"""

from __future__ import annotations

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ERROR = (
    "Traceback (most recent call last):\n"
    '  File "/env/lib/python3.9/site-packages/ray/rllib/utils/pre_checks/env.py", line 414, in _check_done\n'
    "AttributeError: module 'numpy' has no attribute 'bool'\n"
)
_random = random.Random(0)


def _word() -> str:
    return "".join(_random.choices("abcdefghijklmnopqrstuvwxyz", k=12))


# Each gives one more piece of its log.
SHAPES: dict[str, Callable[[], str]] = {
    "training log": lambda: f"\x1b[36m(pid=71)\x1b[0m step {_random.randrange(10**6)} reward {_random.random()}\n",
    "no two lines alike": lambda: f"episode {_word()} ended in state {_word()} after action {_word()}\n",
    "every line a new error": lambda: f"2024-01-01 12:00:00 ERROR worker {_word()} failed to reach {_word()}\n",
    "one line of words": lambda: f"{_word()} " * 100,
    "one line of one letter": lambda: "a" * 1000,
    "one line of frame openings": lambda: 'File "a.b.Error(pid= [x](http://' * 30,
    "one letter a line": lambda: "a\n" * 500,
}


def write_log(path: Path, piece: Callable[[], str], megabytes: int) -> None:
    with path.open("w") as log:
        for ending in ("\n" + ERROR, ""):
            written = 0
            while written < megabytes * 500_000:
                written += log.write(piece())
            log.write(ending)


def explain(path: Path) -> tuple[float, float, float]:
    """Seconds of wall clock and of processor, and peak megabytes."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "compatkit", "explain", "--json", str(path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        assert child.stdout
        findings = json.load(child.stdout)["findings"]
        usage = os.wait4(child.pid, 0)[2]
    if not findings or findings[0]["culprits"][:1] != ["numpy"]:
        sys.exit(f"The hidden error is not the first finding: {findings[:1]}")
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak


def main() -> None:
    row = "{:40} {:6.2f} s wall {:6.2f} s processor {:5.0f} MB"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log")
        path.write_text(ERROR)
        runs = [explain(path) for _ in range(15)]
        print(row.format("a pasted traceback (median of 15)", *map(statistics.median, zip(*runs, strict=True))))
        for name, piece in SHAPES.items():
            for megabytes in map(int, sys.argv[1:] or ["10", "100"]):
                write_log(path, piece, megabytes)
                print(row.format(f"{name}, {megabytes} MB", *explain(path)), flush=True)


if __name__ == "__main__":
    main()
