"""What a solver back end is asked, and what it answers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Protocol

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from compatkit.matrix.lock import Pin
from compatkit.matrix.packages import Metadata
from compatkit.matrix.platforms import Platform


@dataclass(frozen=True)
class Problem:
    requirements: tuple[Requirement, ...]
    python: str
    platform: Platform
    as_of: date | None = None
    # Packages with a date of their own.
    later: Mapping[str, date] = field(default_factory=dict)
    constraints: tuple[str, ...] = ()
    # Versions to keep wherever they fit.
    preferences: Mapping[str, Version] = field(default_factory=dict)
    wheels_only: tuple[str, ...] = ()
    # Repaired wheels, each alone in its folder.
    wheels: tuple[Path, ...] = ()
    # The tools that build source releases.
    build: tuple[Pin, ...] = ()
    # To be used in place of what these releases declare.
    metadata: tuple[Metadata, ...] = ()

    @property
    def build_constraints(self) -> list[str]:
        return [f"{pin.name}=={pin.version}" for pin in self.build]

    def cutoff(self, name: str) -> date | None:
        return max(self.as_of, self.later.get(name, self.as_of)) if self.as_of else None


@dataclass(frozen=True)
class Solution:
    versions: dict[str, Version]
    via: dict[str, tuple[str, ...]]
    # Releases that were passed over because their metadata cannot be read.
    unreadable: tuple[tuple[str, Version], ...] = ()


class Unsolvable(Exception):
    """No versions fit. The text is the back end's own account."""


class Backend(Protocol):
    def solve(self, problem: Problem) -> Solution: ...


def write_lines(path: Path, lines: Iterable[object]) -> Path:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def write_inputs(problem: Problem, folder: Path) -> tuple[Path, Path, Path, Path]:
    """Requirements, constraints, build constraints, and the output file, whose old content is the preferences."""
    return (
        write_lines(folder / "requirements.in", problem.requirements),
        write_lines(folder / "constraints.txt", problem.constraints),
        write_lines(folder / "build.txt", problem.build_constraints),
        write_lines(folder / "pins.txt", (f"{name}=={version}" for name, version in problem.preferences.items())),
    )


def read_solution(pins: Path) -> Solution:
    """Read pip-compile's output in the annotation style `line`."""
    versions: dict[str, Version] = {}
    via: dict[str, tuple[str, ...]] = {}
    for name, version, rest in re.findall(r"^([\w.-]+)(?:\[.*?\])?==([^\s;]+)(.*)", pins.read_text("utf-8"), re.M):
        parents = [part.strip() for part in rest.partition("# via ")[2].split(",")]
        versions[canonicalize_name(name)] = Version(version)
        via[canonicalize_name(name)] = tuple(p for p in parents if re.fullmatch(r"\w[\w.-]*", p))
    return Solution(versions, {name: tuple(p for p in parents if p in versions) for name, parents in via.items()})
