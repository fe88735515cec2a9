"""Environment markers, evaluated for another Python and platform than ours."""

from __future__ import annotations

from packaging.markers import Marker
from packaging.version import Version

from compatkit.matrix.platforms import Platform

_KEYS = ("sys_platform", "platform_system", "os_name", "platform_machine")
_VALUES: dict[Platform, tuple[str, ...]] = {
    "linux-x86_64": ("linux", "Linux", "posix", "x86_64"),
    "linux-aarch64": ("linux", "Linux", "posix", "aarch64"),
    "windows-x86_64": ("win32", "Windows", "nt", "AMD64"),
    "macos-arm64": ("darwin", "Darwin", "posix", "arm64"),
}


def marker_holds(marker: Marker, python: Version | None, platform: Platform) -> bool:
    """False too where it cannot be told."""
    values = dict(zip(_KEYS, _VALUES[platform], strict=True))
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
