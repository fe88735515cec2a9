"""Launchers for a project's own commands. They find Python beside them, so the environment can be moved."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from compatkit.matrix.manifest import ENTRY_POINT

# A shell script and a Python program at once: a #! line holds neither a relative path nor a space.
_SHELL_HEAD = """#!/bin/sh
'''exec' "$(dirname -- "$(realpath -- "$0" 2>/dev/null || echo "$0")")/python" "$0" "$@"
' '''
"""
_PROGRAM = """import sys

# This folder comes first on the path, and a command often has the name of its package.
del sys.path[: not getattr(sys.flags, "safe_path", sys.flags.isolated)]
from {module} import {head}

if __name__ == "__main__":
    sys.exit({function}())
"""


def write_launchers(folder: Path, scripts: Mapping[str, str], *, windows: bool = os.name == "nt") -> None:
    """`folder` is the one with the environment's interpreter. A package's command of the same name gives way."""
    for name, target in scripts.items():
        entry = ENTRY_POINT.fullmatch(target)
        assert entry, "the manifest checks its scripts"
        program = _PROGRAM.format(head=entry["function"].partition(".")[0], **entry.groupdict())
        files = {name: _SHELL_HEAD + program}
        if windows:
            (folder / f"{name}.exe").unlink(missing_ok=True)
            files = {f"{name}-script.py": program, f"{name}.cmd": '@"%~dp0python.exe" "%~dpn0-script.py" %*\r\n'}
        for file, text in files.items():
            (folder / file).unlink(missing_ok=True)  # It may be a link into uv's cache.
            (folder / file).write_bytes(text.encode())
            (folder / file).chmod(0o755)
