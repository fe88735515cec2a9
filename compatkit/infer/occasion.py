"""Whether `resolve` is to read a repository, or to answer a request. It is asked on every call, and loads little."""

from __future__ import annotations

from pathlib import Path

from compatkit.matrix.catalog import Catalog
from compatkit.matrix.manifest import read_manifest
from compatkit.matrix.request import KEY_PACKAGES, Request, name_of
from compatkit.matrix.stacks import load_stacks
from compatkit.resolve.choice import subject


def calls_for_inference(folder: Path, request: Request, catalog: Catalog, *, fresh: bool) -> bool:
    """Yes where nothing picks a stack, neither the selectors nor a manifest, and the folder has something to read."""
    named = set(map(name_of, request.requires))
    if request.stack or request.carla or named & {"carla", *KEY_PACKAGES} or not folder.is_dir():
        return False
    if named and named & set(map(subject, load_stacks(catalog).values())):
        return False
    if not fresh and read_manifest(folder).request.selects_versions:
        return False
    from compatkit.project.dependencies import is_dependency_file
    from compatkit.project.walk import project_files

    return any(path.suffix in (".py", ".ipynb") or is_dependency_file(path) for path in project_files(folder))
