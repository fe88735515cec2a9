"""Results that are slow to get and quick to keep. A cache that is damaged, full or read-only only makes them slow."""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from compatkit.core.folders import cache_root

T = TypeVar("T")


def remembered(compute: Callable[[], T], *key: object) -> T:
    """What `compute` gave when it was last called under `key`, or else what it gives now."""
    import pickle

    if (kept := recall(*key)) is not None:
        result: T = pickle.loads(kept)
    else:
        result = compute()
        remember(pickle.dumps(result), *key)
    return result


def recall(*key: object) -> bytes | None:
    """What was remembered under `key`, which must spell out all that the result depends on."""
    try:
        kept = _path(key).read_bytes()
    except OSError:
        return None
    return kept[32:] if kept[:32] == _seal(key, kept[32:]) else None


def remember(result: bytes, *key: object) -> None:
    with suppress(OSError):
        (path := _path(key)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_seal(key, result) + result)


def identity(path: str | Path) -> object:
    """A part of a key that changes when the file does, or the link that leads to it."""
    with suppress(OSError):
        status = os.stat(path)
        return os.path.realpath(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None


def code_identity(module_file: str) -> object:
    """A part of a key that changes when Python does, or a module in the folder of this one."""
    return [sys.version, *map(identity, sorted(Path(module_file).parent.glob("*.py")))]


def _path(key: tuple[object, ...]) -> Path:
    return cache_root() / "work" / "remembered" / _seal(key, b"").hex()[:32]


def _seal(key: tuple[object, ...], result: bytes) -> bytes:
    return hashlib.sha256(ascii(key).encode() + result).digest()
