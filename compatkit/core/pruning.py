"""Reclaiming the cache's space."""

from __future__ import annotations

import os
from pathlib import Path

from compatkit.core.files import remove_tree
from compatkit.core.folders import cache_root

# Named one by one: COMPATKIT_CACHE may be a folder that holds other things too.
_SPENT = ("environments", "history", "index", "logs", "pip-tools", "rattler", "verify", "work")
_IN_USE_BY_PROJECTS = ("conda", "wheels")


def prune_cache(*, everything: bool) -> int:
    """Delete what can be had again, and give the number of bytes freed."""
    freed = 0
    for name in _SPENT + _IN_USE_BY_PROJECTS * everything:
        freed += _own_bytes(cache_root() / name)
        remove_tree(cache_root() / name)
    return freed


def _own_bytes(folder: Path) -> int:
    """A file that is also linked from uv's cache frees nothing."""
    files = (os.lstat(os.path.join(parent, name)) for parent, _, names in os.walk(folder) for name in names)
    return sum(file.st_size for file in files if file.st_nlink == 1)
