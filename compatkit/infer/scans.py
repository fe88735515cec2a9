"""Scans of source files, kept between commands: parsing is most of the time that a large repository takes."""

from __future__ import annotations

import gc
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from compatkit.core import memory
from compatkit.core.files import text_sha256
from compatkit.project.source import scan
from compatkit.project.source.facts import SourceFile


def remembered_scan(path: Path) -> SourceFile:
    key = ("scan", _scanner(), str(path), memory.identity(path))
    if (kept := memory.recall(*key)) is not None:
        file: SourceFile = pickle.loads(kept)
    else:
        (file,) = scan.scan_files([path])
        memory.remember(pickle.dumps(file), *key)
    return file


@contextmanager
def without_collecting() -> Iterator[None]:
    """Syntax trees hold no cycles, and the collector would walk all that has been read again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@cache
def _scanner() -> str:
    """Changes when the code that scans does."""
    files = sorted(Path(scan.__file__).parent.glob("*.py"))
    return text_sha256(repr([sys.version, *map(memory.identity, files)]))
