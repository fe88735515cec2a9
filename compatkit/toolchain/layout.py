"""Where a virtual environment and a conda prefix keep things, on each system."""

from __future__ import annotations

import os
from pathlib import Path

WINDOWS = os.name == "nt"


def scripts_folder(environment: Path) -> Path:
    return environment / ("Scripts" if WINDOWS else "bin")


def environment_python(environment: Path) -> Path:
    return scripts_folder(environment) / ("python.exe" if WINDOWS else "python")


def site_packages(environment: Path, python: str) -> Path:
    minor = ".".join(python.split(".")[:2])
    return environment / ("Lib" if WINDOWS else f"lib/python{minor}") / "site-packages"


def conda_python(prefix: Path) -> Path:
    return prefix / ("python.exe" if WINDOWS else "bin/python")


def conda_programs(prefix: Path) -> Path:
    """On Windows this also has the DLLs, which conda's older Pythons find only through PATH."""
    return prefix / ("Library/bin" if WINDOWS else "bin")
