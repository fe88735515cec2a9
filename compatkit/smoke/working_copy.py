"""A copy of the user's folder for a run to scribble in."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from pathlib import Path

# What is beyond these limits is linked, not copied.
LARGEST_FILE = 32 << 20
MOST_BYTES = 512 << 20
MOST_FILES = 20_000

_LEFT_OUT = {"__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".tox"}
_LINKED = {".git", ".hg", "node_modules"}


def copy_folder(source: Path, target: Path, scratch: Path) -> None:
    """Shallow files come first, so that code is copied and deep data sets are linked."""
    files, size = 0, 0
    pending = [(source, target)]
    for origin, copy in pending:
        if files > MOST_FILES or (origin != source and _is_bulk(origin)):
            _link(origin, copy)
            continue
        copy.mkdir(parents=True, exist_ok=True)
        with suppress(PermissionError), os.scandir(origin) as entries:
            for entry in sorted(entries, key=lambda entry: not entry.name.endswith(".py")):
                path, files = Path(entry.path), files + 1
                if entry.name in _LEFT_OUT or path == scratch:
                    continue
                if entry.is_symlink():
                    # A link within the folder must lead to the copy; one out of it must still lead there.
                    real = Path(os.path.realpath(path))
                    _link(target / real.relative_to(source) if real.is_relative_to(source) else real, copy / entry.name)
                elif entry.is_dir():
                    pending.append((path, copy / entry.name))
                elif entry.is_file():
                    length = entry.stat().st_size
                    if length > LARGEST_FILE or size + length > MOST_BYTES or files > MOST_FILES:
                        _link(path, copy / entry.name)
                    elif os.access(path, os.R_OK):
                        size += length
                        shutil.copy2(path, copy / entry.name)


def _is_bulk(folder: Path) -> bool:
    return folder.name in _LINKED or any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))


def _link(target: Path, link: Path) -> None:
    try:
        link.symlink_to(target, target_is_directory=target.is_dir())
    except OSError:
        # Windows lets few users make links.
        if os.name != "nt":
            raise
        if target.is_file():
            shutil.copy2(target, link)
