"""Why something was decided, and where the repository says so."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from compatkit.diagnose.finding import Location


@dataclass(frozen=True)
class Reason:
    text: str
    path: Path | None = None
    line: int | None = None

    def location(self, root: Path) -> Location | None:
        return Location(relative(self.path, root), self.line) if self.path else None

    def sentence(self, root: Path) -> str:
        """The text alone, with no trace of where the project lies on this machine."""
        return " ".join(self.text.replace(f"{root}{os.sep}", "").split())

    def shown(self, root: Path) -> str:
        return with_location(self.sentence(root), self.location(root))


def with_location(sentence: str, location: Location | None) -> str:
    if location is None:
        return sentence
    return f"{sentence} ({location.path}{f':{location.line}' if location.line else ''})"


def relative(path: Path, root: Path) -> str:
    try:
        return Path(os.path.relpath(path, root)).as_posix()
    except ValueError:  # On another drive.
        return path.as_posix()
