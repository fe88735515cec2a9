"""The index to ask when the user names none."""

from __future__ import annotations

import functools
import importlib.util
import re
from contextlib import suppress
from pathlib import Path


@functools.cache
def default_index() -> str:
    """pypi-simple knows it. Importing that takes longer than most calls of uv, so its source is tried first."""
    spec = importlib.util.find_spec("pypi_simple")
    with suppress(OSError, ValueError):
        source = Path(spec.origin).read_text("utf-8") if spec and spec.origin else ""
        if found := re.search(r'^PYPI_SIMPLE_ENDPOINT(?:: str)? = "(https://[^"]+)"$', source, re.MULTILINE):
            return found[1]
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    return PYPI_SIMPLE_ENDPOINT
