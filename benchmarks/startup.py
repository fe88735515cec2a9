"""Time that the runtime adds to interpreter start, with every shim on. The target is at most 2 ms.

    python benchmarks/startup.py [PYTHON...]

Two empty environments, one with the runtime, are started in turn. The figure is the difference in processor time
between their lowest deciles: other load on the machine only ever adds time. The medians' difference is shown beside it.
"""

from __future__ import annotations

import os
import statistics
import sys
import tempfile
from pathlib import Path

from compatkit.environment.activation import activate
from compatkit.environment.installed import inspect_environment
from compatkit.index.settings import configured_settings
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.shims import load_shims
from compatkit.toolchain.interpreters import find_interpreter
from compatkit.toolchain.uv import Uv

PAIRS = 300
TARGET_MS = 2.0


def start_ms(python: Path) -> float:
    _, status, usage = os.wait4(os.posix_spawn(python, [python, "-c", "pass"], {}), 0)
    if status:
        raise SystemExit(f"{python} failed to start")
    return (usage.ru_utime + usage.ru_stime) * 1000


def measure(version: str, folder: Path, catalog: Catalog) -> tuple[list[float], list[float]]:
    """The deciles of plain starts, and of starts with the runtime."""
    uv, interpreter = Uv(configured_settings()), find_interpreter(version)
    plain, shimmed = (uv.create_environment(folder / name, interpreter) for name in ("plain", "shims"))
    activate(inspect_environment(shimmed).site_packages, catalog, list(load_shims(catalog)))
    pairs = [(start_ms(plain), start_ms(shimmed)) for _ in range(PAIRS)]
    without, with_runtime = (statistics.quantiles(times, n=10) for times in zip(*pairs, strict=True))
    return without, with_runtime


def main() -> int:
    catalog, worst = Catalog(), 0.0
    for version in sys.argv[1:] or ["3.6", "3.9", "3.13", "3.15"]:
        with tempfile.TemporaryDirectory() as folder:
            plain, shimmed = measure(version, Path(folder), catalog)
        added, median = shimmed[0] - plain[0], shimmed[4] - plain[4]
        worst = max(worst, added)
        print(f"Python {version}: {plain[0]:.1f} ms; the shims add {added:.2f} ms (median {median:.2f})")
    return int(worst > TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
