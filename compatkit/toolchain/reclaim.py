"""Pruning compatkit's cache and uv's together. They share files by hard links, so only both can free them."""

from __future__ import annotations

from pathlib import Path

from compatkit.core import progress
from compatkit.core.folders import cache_root
from compatkit.core.locks import whole_cache
from compatkit.core.pruning import delete, own_bytes, spent_paths
from compatkit.index.settings import configured_settings
from compatkit.toolchain.uv import Uv, failure_text

_SECONDS_FOR_UV = "5"


def reclaim(*, everything: bool) -> tuple[int, str | None]:
    """The number of bytes freed, and why uv's cache was left if it was."""
    with whole_cache(cache_root()):
        progress.report(f"Pruning {cache_root()}")
        freed, uv = delete(spent_paths(everything=everything)), Uv(configured_settings())
        if uv.variables().get("UV_LINK_MODE") == "symlink":
            return freed, "uv's cache was left: with the link mode `symlink`, environments are made of links into it."
        folder = Path(uv.check("cache", "dir", doing="find uv's cache").stdout.strip())
        progress.report(f"Emptying {folder}")
        before = own_bytes([folder])
        done = uv.run("cache", "clean", env={"UV_LOCK_TIMEOUT": _SECONDS_FOR_UV})
        note = None if done.ok else f"uv's cache was left: {failure_text(done.stderr)}"
        return freed + before - own_bytes([folder]), note
