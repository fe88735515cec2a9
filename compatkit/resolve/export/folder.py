"""Writing an export into a folder."""

from __future__ import annotations

import shutil
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from compatkit.core.errors import InputError
from compatkit.core.files import read_text, write_files
from compatkit.index.client import Index
from compatkit.matrix.carla import find_release
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.lock import Lock
from compatkit.matrix.manifest import Manifest
from compatkit.resolve.carla import client_names, third_party_client
from compatkit.resolve.export.formats import FORMATS, WHEELS, Rendered
from compatkit.resolve.repairs import wheels_for

_MARK = "# Written by `compatkit export"


@dataclass(frozen=True)
class Export:
    files: tuple[Path, ...]
    # To be run in the export's folder.
    install: str
    # What the format cannot carry.
    notes: tuple[str, ...]


def export_lock(lock: Lock, kind: str, folder: Path, manifest: Manifest, catalog: Catalog, index: Index) -> Export:
    if kind == "dockerfile" and not lock.header.platform.startswith("linux"):
        raise InputError(
            "usage", "A Dockerfile needs a lock for Linux.", "Resolve and export with --platform linux-x86_64."
        )
    wheels = wheels_for(lock, catalog, index)
    rendered = FORMATS[kind](lock, wheels, index)
    notes = tuple(_not_carried(lock, rendered, manifest, catalog))
    said = [f"For Python {lock.header.python} on {lock.header.platform}. Install with: {rendered.install}", *notes]
    lines = [line for sentence in said for line in textwrap.wrap(" ".join(sentence.split()), 100)]
    preface = f"{_MARK} {kind}`.\n" + "".join(f"# {line}\n" for line in lines)
    contents = {folder / name: preface + text for name, text in rendered.files.items()}
    for path in contents:
        if path.exists() and not read_text(path).startswith(_MARK):
            raise InputError(
                "exists", f"{path} is not an earlier export, so it is left as it is.", "Give another --output."
            )
    copies = [folder / WHEELS / wheel.name for wheel in wheels.values()]
    for wheel, copy in zip(wheels.values(), copies, strict=True):
        copy.parent.mkdir(parents=True, exist_ok=True)
        draft = copy.with_suffix(".tmp")
        try:
            shutil.copyfile(wheel, draft).replace(copy)
        finally:
            draft.unlink(missing_ok=True)
    write_files(contents)
    return Export((*contents, *copies), rendered.install, notes)


def _not_carried(lock: Lock, rendered: Rendered, manifest: Manifest, catalog: Catalog) -> Iterator[str]:
    header = lock.header
    if not rendered.carries_python:
        yield f"Not carried: the interpreter. Install into Python {header.python}."
    if header.shims:
        yield f"Not carried: shims. Afterwards run: compatkit shims enable --env DIR {' '.join(header.shims)}"
    if header.native and not rendered.carries_native:
        libraries = ", ".join(library for each in header.preload for library in each.libraries)
        yield f"Not carried: the native libraries {libraries}. The conda and dockerfile exports have them."
    if header.from_source:
        yield f"Not carried: the pins of the tools that build {', '.join(header.from_source)}."
    if manifest.paths:
        yield f"Not carried: the import paths {', '.join(manifest.paths)}. Put them on PYTHONPATH."
    for checkout in manifest.checkout:
        yield f"Not carried: the checkout {checkout.name}. Clone it at {checkout.commit} and put it on PYTHONPATH."
    if manifest.scripts:
        yield f"Not carried: the project's commands {', '.join(manifest.scripts)}. Install the project itself."
    if manifest.setup:
        yield "Not carried: the `setup` commands of compatkit.toml. Run them after installing."
    if header.carla:
        release = find_release(catalog, header.carla)
        if not client_names(release) & lock.packages.keys():
            yield f"Not carried: the CARLA {header.carla} client, which is in your install's PythonAPI/carla/dist."
        elif (third_party := third_party_client(release)) and third_party.name in lock.packages:
            yield f"Not carried: the official CARLA egg. This installs {third_party.name}, a third party's."
