"""How much `revive` may try."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Budget:
    attempts: int = 10
    # Seconds for all attempts, and for the run of one.
    seconds: float = 3600
    timeout: float = 300
