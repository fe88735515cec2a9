"""Pins for the tools that build source releases."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import date

from compatkit.index.client import Index
from compatkit.index.wheels import has_wheel
from compatkit.matrix.lock import Pin
from compatkit.matrix.platforms import Platform
from compatkit.resolve.releases import released, usable_releases


def build_pins(
    tools: Iterable[str], day: date | None, python: str, platform: Platform, index: Index
) -> tuple[Pin, ...]:
    """The newest wheel of each tool on that day."""
    pins = []
    for name in tools:
        for version, files in reversed(usable_releases(index, name).items()):
            if day and (released(files) or day) > day:
                continue
            hashes = {file.sha256 for file in files if file.sha256 and has_wheel([file], python, platform)}
            if hashes:
                pins.append(Pin(name, version, tuple(sorted(hashes))))
                break
    return tuple(pins)
