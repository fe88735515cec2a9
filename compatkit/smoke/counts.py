"""Reading what the probe has seen."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from pathlib import Path

from compatkit.matrix.evidence import Level
from compatkit.runtime.probe import counters


@dataclass(frozen=True)
class Counts:
    steps: int = 0
    updates: int = 0
    imported: bool = False

    @property
    def level(self) -> Level:
        if self.steps:
            return "trained" if self.updates else "stepped"
        return "imported" if self.imported else "installed"


def read_counts(folder: Path) -> Counts:
    files = (path.read_bytes() for path in folder.glob(f"*{counters.SUFFIX}"))
    rows = [struct.unpack(counters.LAYOUT, data) for data in files if len(data) == struct.calcsize(counters.LAYOUT)]
    steps, updates, ticks = (
        sum(row[each] for row in rows) for each in (counters.STEPS, counters.UPDATES, counters.TICKS)
    )
    begun, loaded = ({path.stem for path in folder.glob(f"*.{stage}")} for stage in ("importing", "imported"))
    return Counts(steps or ticks, updates, bool(loaded) and begun <= loaded)
