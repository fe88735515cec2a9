"""The result of `matrix verify` for one stack or rule."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from compatkit.matrix.evidence import Level


@dataclass(frozen=True)
class Case:
    name: str
    status: Literal["passed", "failed", "skipped"]
    message: str
    evidence: Level | None = None
    log: str | None = None
    seconds: float = 0
