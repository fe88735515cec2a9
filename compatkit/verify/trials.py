"""Building a lock from nothing, running a program in it, and freeing it again."""

from __future__ import annotations

import tempfile
from pathlib import Path

from compatkit.core.files import remove_tree
from compatkit.core.folders import cache_folder, without_folders
from compatkit.environment.sync import SyncOptions, sync_environment
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.lock import Lock
from compatkit.smoke.programs import Program
from compatkit.smoke.runner import RunOptions, SmokeResult, run_program


def try_lock(lock: Lock, program: Program, catalog: Catalog, options: RunOptions) -> SmokeResult:
    folder = Path(tempfile.mkdtemp(prefix="trial-", dir=cache_folder("environments")))
    try:
        syncing = SyncOptions(carla_root=options.carla_root, offline=options.offline)
        return run_program(program, sync_environment(lock, folder / "env", catalog, syncing), lock, catalog, options)
    finally:
        remove_tree(folder)


def one_line(text: str) -> str:
    return without_folders(" ".join(text.split()))[:400]
