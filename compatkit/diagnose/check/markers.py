"""Environment markers, evaluated for another Python and platform than ours."""

from __future__ import annotations

from packaging.markers import Marker
from packaging.version import Version

from compatkit.matrix.platforms import Platform, marker_environment


def marker_holds(marker: Marker, python: Version | None, platform: Platform) -> bool:
    """False too where it cannot be told."""
    values = marker_environment(platform)
    if python:
        full = f"{python.major}.{python.minor}.{python.micro}"
        values |= {
            "python_version": full.rpartition(".")[0],
            "python_full_version": full,
            "implementation_version": full,
        }
    elif "_version" in str(marker):
        return False
    try:
        return marker.evaluate(values)
    except (ValueError, KeyError):
        return False
