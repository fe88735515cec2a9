"""The files of a project, without its environments, outputs and data."""

from __future__ import annotations

import os
from collections import deque
from dataclasses import dataclass
from pathlib import Path

_NEVER = {"__pycache__", "node_modules", "site-packages", "dist-packages", "ray_results", "mlruns", "wandb"}
_HIDDEN_BUT_WANTED = {".github", ".circleci", ".devcontainer"}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
_BUILD_FILES = {"setup.py", "pyproject.toml"}
# How many entries a tree may show without any code before it is taken for data.
_PATIENCE = 3000


@dataclass
class _Budget:
    left: int = _PATIENCE


def project_files(root: Path) -> list[Path]:
    """Regular files under `root`, the shallowest first. Links to folders are not followed, so loops do no harm."""
    files: list[Path] = []
    queue = deque([(root, _Budget())])
    while queue:
        folder, budget = queue.popleft()
        entries = _entries(folder)
        names = {entry.name for entry in entries}
        if folder != root and names & _ENVIRONMENT_MARKS:
            continue
        has_code = folder == root or any(name.endswith((".py", ".ipynb")) for name in names)
        if not has_code:
            budget.left -= len(entries)
            if len(entries) > _PATIENCE:
                continue
        for entry in sorted(entries, key=lambda entry: entry.name):
            if entry.is_dir(follow_symlinks=False):
                if (has_code or budget.left > 0) and not _is_generated(entry.name, names):
                    queue.append((folder / entry.name, _Budget() if has_code else budget))
            elif os.path.isfile(entry) if entry.is_symlink() else entry.is_file():
                files.append(folder / entry.name)
    return files


def folder_files(folder: Path) -> list[Path]:
    """The regular files directly in `folder`."""
    return sorted(folder / entry.name for entry in _entries(folder) if os.path.isfile(entry))


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return list(listing)
    except OSError:
        return []


def _is_generated(name: str, siblings: set[str]) -> bool:
    if name.startswith("."):
        return name not in _HIDDEN_BUT_WANTED
    built = name in ("build", "dist") and bool(siblings & _BUILD_FILES)
    return built or name in _NEVER or name.endswith((".egg-info", ".dist-info", ".egg"))
