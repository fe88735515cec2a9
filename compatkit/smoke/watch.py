"""Following a run, to end it as soon as there is no more to learn."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path

from compatkit.core import progress
from compatkit.matrix.evidence import Level, rank
from compatkit.smoke.counts import Counts, read_counts

# A run that has said that it waits is given this long to count something after all.
PATIENCE_SECONDS = 30


class Watch:
    def __init__(
        self, probe: Path, required: Level, stop_after: int | None, settle_seconds: float, hang_symptoms: Sequence[str]
    ) -> None:
        self._probe, self._required, self._stop_after, self._settle = probe, required, stop_after, settle_seconds
        self._symptoms = {symptom.encode(): symptom for symptom in hang_symptoms}
        self._overlap = b""
        self._bytes_since_last_look = 0
        self._arrived: float | None = None
        self._waiting: tuple[str, float] | None = None
        self._counts = Counts()
        self.moved = time.monotonic()
        self.hung_on: str | None = None

    def hear(self, output: bytes) -> None:
        self._bytes_since_last_look += len(output)
        text = self._overlap + output
        if self._waiting is None and (said := next((each for each in self._symptoms if each in text), None)):
            self._waiting, text = (self._symptoms[said], time.monotonic()), b""
        self._overlap = text[-max(map(len, self._symptoms), default=1) :]

    def before_the_stop(self, log: str) -> str:
        """The log of a run that was stopped, without its complaints about being stopped."""
        return log.encode()[: -self._bytes_since_last_look or None].decode(errors="replace")

    def seen_enough(self) -> bool:
        self._bytes_since_last_look = 0
        earlier, self._counts, now = self._counts, read_counts(self._probe), time.monotonic()
        if self._counts != earlier:
            self.moved = now
            progress.detail(f"{self._counts.steps} steps, {self._counts.updates} updates")
        if (self._counts.steps, self._counts.updates) != (earlier.steps, earlier.updates):
            self._waiting = None
        if self._waiting and now - self._waiting[1] > PATIENCE_SECONDS:
            self.hung_on = self._waiting[0]
            return True
        far_enough = rank(self._counts.level) >= rank(self._required)
        if self._stop_after is None or self._counts.steps < self._stop_after or not far_enough:
            return False
        self._arrived = self._arrived or now
        return now - self._arrived >= self._settle
