"""The commands that installing a project would have created."""

from __future__ import annotations

import re

from compatkit.infer.layout import BUILD_FILES, Layout
from compatkit.infer.sources import text_of

# The same `name = module:function` stands in setup.py, setup.cfg and pyproject.toml, quoted in different ways.
_SECTION = re.compile(r"console_scripts\W*?[\[\n(](.*?)(?:[\])]|\n\S|\Z)|\.scripts\]\n(.*?)(?:\n\[|\Z)", re.S)
_SCRIPT = re.compile(r"(\w[\w.-]*)\"? *= *[\"']?([A-Za-z_][\w.]*) *: *([A-Za-z_][\w.]*)", re.ASCII)


def console_scripts(layout: Layout) -> dict[str, str]:
    """Each command's name to its `module:function`."""
    scripts: dict[str, str] = {}
    for path in (path for path in layout.files if path.name in BUILD_FILES):
        for section in _SECTION.finditer(text_of(path)):
            for name, module, function in _SCRIPT.findall(section[1] or section[2] or ""):
                scripts.setdefault(name, f"{module}:{function}")
    return scripts
