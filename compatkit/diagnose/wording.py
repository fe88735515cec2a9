"""How findings name places and lists."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from compatkit.diagnose.finding import Location


def shown(path: Path) -> str:
    """Relative to the current folder where it is inside it, which is what editors and GitHub want."""
    whole = Path(os.path.abspath(path))
    return whole.relative_to(Path.cwd()).as_posix() if whole.is_relative_to(Path.cwd()) else str(whole)


def at(path: Path, line: int | None = None) -> Location:
    return Location(shown(path), line)


def listing(items: Iterable[object], most: int = 5, *, last: str = "and") -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    words = list(dict.fromkeys(map(str, items)))
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
