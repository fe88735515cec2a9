"""Where compatkit keeps what it ships and what it downloads."""

from __future__ import annotations

import os
import re
from pathlib import Path

from compatkit.core.locks import lease_cache

_PACKAGE = Path(__file__).resolve().parent.parent


def shipped_data() -> Path:
    """The folder with `matrices/` and `lockfiles/`: inside a wheel, or the root of a checkout."""
    packaged = _PACKAGE / "data"
    return packaged if packaged.is_dir() else _PACKAGE.parent


def cache_root() -> Path:
    if chosen := os.environ.get("COMPATKIT_CACHE"):
        return Path(chosen).absolute()
    import platformdirs

    return platformdirs.user_cache_path("compatkit", appauthor=False)


def cache_folder(name: str) -> Path:
    folder = cache_root() / name
    folder.mkdir(parents=True, exist_ok=True)
    lease_cache(folder.parent)
    return folder


def without_folders(text: str) -> str:
    """`text` fit to be published: a path keeps only its part inside site-packages, or else its file name."""
    text = re.sub(r"(?<![^\s'\"(])(?:\.\.\.)?/[^\s'\"]*?/site-packages/", "", text)
    return re.sub(r"(?<![^\s'\"(])/(?:[^\s'\"/]+/){2,}", "", text)
