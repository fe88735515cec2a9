"""The files in a find-links folder. Such a folder is read for every package, so this needs no HTTP library."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name

_FILE = re.compile(
    r"(?P<name>.+?)-(?P<version>v?\d[^-]*)(?:(?:-[^-]+){3,4}\.whl|\.zip|\.tgz|\.tar(?:\.gz|\.bz2|\.xz)?)", re.IGNORECASE
)


def folder_rows(place: str, name: str) -> list[list[Any]]:
    """Rows of the fields of `client.File`."""
    rows = []
    for path in sorted((local_path(place) if place.startswith("file:") else Path(place)).glob("*-*")):
        if (found := _FILE.fullmatch(path.name)) and canonicalize_name(found["name"]) == name:
            rows.append([found["version"], path.name, path.as_uri(), None, None, None, path.stat().st_size, None])
    return rows


def local_path(url: str) -> Path:
    if os.name == "posix":
        return Path(unquote(urlsplit(url).path))  # All that url2pathname does there, without importing HTTP.
    from urllib.request import url2pathname

    return Path(url2pathname(urlsplit(url).path))
