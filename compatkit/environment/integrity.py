"""Whether installed files are as their wheels had them. uv hashes a download, but never looks at its cached copy."""

from __future__ import annotations

import base64
import csv
import os
import re
from collections.abc import Iterator
from pathlib import Path

from compatkit.core.files import file_sha256

_TOP_LEVEL = re.compile(r"^(\w+(?:/__init__)?\.py),sha256=([\w-]+),(\d+)\n", re.M)
# The list is sorted, so a package's __init__.py comes early.
_HEAD = 1 << 13


def damaged_packages(site_packages: Path, *, thorough: bool) -> list[str]:
    """Unless `thorough`, only the sizes of top-level modules are compared: more would slow every warm sync."""
    listed: dict[str, list[tuple[str, str, str]]] = {}
    for info in site_packages.glob("*.dist-info"):
        with (info / "RECORD").open(encoding="utf-8", errors="replace") as stream:
            text = stream.read(-1 if thorough else _HEAD)
        for file, digest, size in _rows(text) if thorough else _TOP_LEVEL.findall(text):
            listed.setdefault(file, []).append((info.name.partition("-")[0], digest, size))
    # Packages may overwrite each other's files.
    return sorted(
        {
            name
            for file, claims in listed.items()
            if not any(_matches(site_packages / file, digest, size, thorough=thorough) for _, digest, size in claims)
            for name, _, _ in claims
        }
    )


def _rows(text: str) -> Iterator[tuple[str, str, str]]:
    for row in csv.reader(text.splitlines()):
        # Scripts and bytecode are rewritten as they are installed.
        if len(row) == 3 and row[1].startswith("sha256=") and not (row[0].startswith("..") or row[0].endswith(".pyc")):
            yield row[0], row[1].removeprefix("sha256="), row[2]


def _matches(path: Path, digest: str, size: str, *, thorough: bool) -> bool:
    try:
        if not thorough:
            return str(os.stat(path).st_size) == size
        return base64.urlsafe_b64encode(bytes.fromhex(file_sha256(path))).decode().rstrip("=") == digest.rstrip("=")
    except OSError:
        return False
