"""What a folder on `sys.path` has installed, read from its dist-info and egg-info."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

# importlib.metadata parses each long description as an e-mail, which would take most of the time that `check` has.
_FIELD = re.compile(r"^(Name|Version|Requires-Dist|Requires-Python):[ \t]*(.*(?:\n[ \t].*)*)", re.M | re.I)


@dataclass(frozen=True)
class Distribution:
    name: str
    # None where the metadata has none that PEP 440 allows.
    version: Version | None
    # The dist-info or egg-info. The distribution's files are in `folder`.
    metadata: Path
    folder: Path
    # As written: old releases declare requirements that no longer parse.
    requires: tuple[str, ...] = ()
    requires_python: str | None = None

    @property
    def label(self) -> str:
        return f"{self.name} {self.version}" if self.version else self.name

    def read(self, name: str) -> str:
        """One of the metadata's files, such as RECORD. Empty if it is not there."""
        return _read(self.metadata / name)


def read_distributions(folder: Path) -> Iterator[Distribution]:
    """Everything installed in `folder`, which may itself be an egg."""
    if folder.suffix == ".egg":
        # The name says it all: NAME-VERSION-PYTHON-PLATFORM.egg.
        name, version, *_ = [*folder.stem.split("-"), ""]
        yield Distribution(canonicalize_name(name), _version(version), folder / "EGG-INFO", folder)
        return
    try:
        entries = sorted(os.listdir(folder))
    except OSError:
        return
    for entry in entries:
        # pip renames what it is replacing to ~ame, and leaves it there if it is interrupted.
        if entry.endswith((".dist-info", ".egg-info")) and not entry.startswith(("~", "-", ".")):
            yield _distribution(folder / entry)


def _distribution(metadata: Path) -> Distribution:
    text = _read(metadata / "METADATA") or _read(metadata / "PKG-INFO") or _read(metadata)
    fields: dict[str, list[str]] = {}
    for key, value in _FIELD.findall(text.partition("\n\n")[0]):
        fields.setdefault(key.lower(), []).append(" ".join(value.split()))
    name, version, *_ = [*metadata.stem.split("-"), ""]
    requires = fields.get("requires-dist", [])
    if not requires and metadata.suffix == ".egg-info":
        requires = list(_egg_requirements(_read(metadata / "requires.txt")))
    return Distribution(
        canonicalize_name(fields.get("name", [name])[0]),
        _version(fields.get("version", [version])[0]),
        metadata,
        metadata.parent,
        tuple(requires),
        fields.get("requires-python", [""])[0] or None,
    )


def _egg_requirements(text: str) -> Iterator[str]:
    """requires.txt puts extras and markers in `[extra:marker]` headings."""
    markers: list[str] = []
    for line in map(str.strip, text.splitlines()):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
            markers = [f"({marker})"] * bool(marker) + [f'extra == "{extra}"'] * bool(extra)
        elif line:
            yield f"{line} ; {' and '.join(markers)}" if markers else line


def _version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "replace")
    except OSError:
        return ""
