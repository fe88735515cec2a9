"""What a path given to `check` is: an environment, a list of packages, or source with whatever says its versions."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from compatkit.core.errors import InputError
from compatkit.environment.installed import Environment, active_environment, inspect_environment, is_environment
from compatkit.matrix.manifest import MANIFEST_NAME, find_project

_PROJECT_MARKS = (MANIFEST_NAME, ".git", "setup.py", "pyproject.toml", "requirements.txt", "environment.yml", "Pipfile")


@dataclass(frozen=True)
class Subject:
    # The folder whose manifest, lock and dependency files apply.
    project: Path | None = None
    environment: Environment | None = None
    # A folder or one file to scan.
    source: Path | None = None
    # A dependency file or a paste, and its text.
    listing: tuple[Path, str] | None = None


def find_subject(path: Path | None, env: Path | None, *, has_selectors: bool) -> Subject:
    environment = inspect_environment(env) if env else None
    if path is None:
        if project := find_project(Path.cwd()) or (Path.cwd() if _looks_like_project(Path.cwd()) else None):
            return _source(project, project, environment)
        if environment or has_selectors:
            return Subject(environment=environment)
        if environment := active_environment():
            return _environment(environment)
        raise InputError(
            "nothing-to-check",
            "This folder is not a project, and no environment is active.",
            "Give a project, an environment or a dependency file: `compatkit check PATH`.",
        )
    # A dangling link may still be an environment's interpreter.
    if not os.path.lexists(path):
        raise InputError(
            "no-such-path", f"{path} does not exist.", "Give a project, an environment or a dependency file."
        )
    path = Path(os.path.abspath(path))
    # `python -m venv .` makes a project its own environment.
    if is_environment(path):
        environment = environment or inspect_environment(path)
        return _source(path, path, environment) if _has_mark(path) else _environment(environment)
    if path.is_dir():
        return _source(find_project(path) or path, path, environment)
    return _file(path, environment)


def _file(path: Path, environment: Environment | None) -> Subject:
    from compatkit.project.dependencies import dependency_text, is_dependency_file, is_environment_yaml
    from compatkit.project.source.scan import is_source_file

    project = find_project(path.parent)
    if path.name == MANIFEST_NAME:
        return _source(path.parent, path.parent, environment)
    if path.suffix.lower() in (".yml", ".yaml"):
        is_source = not is_environment_yaml(dependency_text(path))
    else:
        is_source = is_source_file(path) and not is_dependency_file(path)
    if is_source:
        return _source(project or next(filter(_has_mark, path.parents), path.parent), path, environment)
    return Subject(project, listing=(path, dependency_text(path)))


def _source(project: Path, source: Path, environment: Environment | None) -> Subject:
    if environment is None and (folder := next(filter(is_environment, (project / ".venv", project / "venv")), None)):
        environment = inspect_environment(folder)
    return Subject(project, environment, source)


def _environment(environment: Environment) -> Subject:
    """Only a project's `.venv` is known to be the one that its lock is for."""
    project = environment.root.parent
    return Subject(
        project if environment.root.name == ".venv" and (project / MANIFEST_NAME).is_file() else None, environment
    )


def _has_mark(folder: Path) -> bool:
    return any(os.path.exists(folder / name) for name in _PROJECT_MARKS)


def _looks_like_project(folder: Path) -> bool:
    """A stray script does not make a home folder a project."""
    from compatkit.project.dependencies import is_dependency_file

    if folder == Path.home():
        return False
    return _has_mark(folder) or any(
        path.suffix in (".py", ".ipynb") or is_dependency_file(path) for path in folder.iterdir()
    )
