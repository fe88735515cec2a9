"""The file that a sweep writes: a grid of versions, and what each cell came to."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from compatkit.core.files import write_text
from compatkit.matrix import schema
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.evidence import Level
from compatkit.matrix.platforms import Platform
from compatkit.matrix.request import Request


@dataclass(frozen=True)
class Axis:
    name: str
    values: tuple[str, ...]


@dataclass(frozen=True)
class Cell:
    # One value of each axis, and the versions that those came to.
    at: tuple[str, ...]
    date: date
    passed: bool
    versions: dict[str, str] = dataclasses.field(default_factory=dict)
    # None if the versions do not resolve.
    evidence: Level | None = None
    lock: str | None = None
    base: str | None = None
    python: str | None = None
    steps: int = 0
    updates: int = 0
    error: str | None = None


@dataclass(frozen=True)
class Sweep:
    axes: tuple[Axis, ...]
    platform: Platform
    # What all cells have in common.
    request: Request = dataclasses.field(default_factory=Request)
    command: tuple[str, ...] = ()
    cells: tuple[Cell, ...] = ()


def read_sweep(path: Path) -> Sweep:
    return schema.load_json(Sweep, path)


def load_sweeps(catalog: Catalog) -> list[Sweep]:
    return [read_sweep(path) for source in catalog.sources for path in sorted(source.lockfiles.glob("sweeps/*.json"))]


def write_sweep(path: Path, sweep: Sweep) -> None:
    write_text(path, json.dumps({"format": schema.FORMAT, **schema.encode(sweep)}, indent=1, default=str) + "\n")
