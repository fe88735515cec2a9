"""Time that the runtime adds to interpreter start, with every shim on. The target is at most 2 ms.

    python benchmarks/startup.py [PYTHON...]

Two empty environments, one with the runtime, are started in turn. The figure is the median of the paired differences
in processor time, which other load on the machine hardly moves.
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


def measure(version: str, folder: Path, catalog: Catalog) -> tuple[float, float]:
    """A plain start, and what the runtime adds."""
    uv, interpreter = Uv(configured_settings()), find_interpreter(version)
    plain, shimmed = (uv.create_environment(folder / name, interpreter) for name in ("plain", "shims"))
    activate(inspect_environment(shimmed).site_packages, catalog, list(load_shims(catalog)))
    pairs = [(start_ms(plain), start_ms(shimmed)) for _ in range(PAIRS)]
    return statistics.median(base for base, _ in pairs), statistics.median(more - base for base, more in pairs)


def main() -> int:
    catalog, worst = Catalog(), 0.0
    for version in sys.argv[1:] or ["3.6", "3.9", "3.13", "3.15"]:
        with tempfile.TemporaryDirectory() as folder:
            base, added = measure(version, Path(folder), catalog)
        worst = max(worst, added)
        print(f"Python {version}: {base:.1f} ms, and {added:.2f} ms more with {len(load_shims(catalog))} shims")
    return int(worst > TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
