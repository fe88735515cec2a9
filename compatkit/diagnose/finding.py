"""What `check`, `explain` and a failed run report."""

from __future__ import annotations

from dataclasses import dataclass

from compatkit.matrix.rules import Severity


@dataclass(frozen=True)
class Fix:
    summary: str
    command: str | None = None


@dataclass(frozen=True)
class Location:
    path: str
    line: int | None = None


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    culprits: tuple[str, ...]
    message: str
    fixes: tuple[Fix, ...] = ()
    location: Location | None = None
    source: str | None = None
    # Whether a probe showed the boundary; None where no rule of the matrices is behind the finding.
    proven: bool | None = None
