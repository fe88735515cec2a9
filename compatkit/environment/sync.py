"""Making a folder match a lock. The new environment is built beside the old, which stays usable until the swap."""

from __future__ import annotations

import dataclasses
import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from compatkit.core.errors import CompatkitError, InputError
from compatkit.core.files import exclusive, remove_tree, text_sha256
from compatkit.environment.activation import activate, runtime_digest
from compatkit.environment.carla_client import ClientChoice, choose_client
from compatkit.environment.state import STAMP_NAME, Environment, Stamp, read_environment
from compatkit.index.client import Index
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.evidence import Client
from compatkit.matrix.lock import Lock
from compatkit.matrix.manifest import read_manifest
from compatkit.matrix.platforms import host_platform
from compatkit.resolve.project import current_lock


@dataclass(frozen=True)
class SyncOptions:
    carla_root: Path | None = None
    official_only: bool = False
    # Also undo what was installed or removed by hand.
    exact: bool = False
    reinstall: bool = False
    offline: bool = False
    paths: Sequence[Path] = ()


def sync_project(
    project: Path, folder: Path | None, catalog: Catalog, options: SyncOptions
) -> tuple[Lock, Environment]:
    manifest, lock = read_manifest(project), current_lock(project, host_platform(), catalog)
    options = dataclasses.replace(
        options,
        official_only=options.official_only or manifest.request.official_only,
        paths=[(project / path).resolve() for path in manifest.paths],
    )
    return lock, sync_environment(lock, folder or project / ".venv", catalog, options)


def sync_environment(lock: Lock, folder: Path, catalog: Catalog, options: SyncOptions) -> Environment:
    _require_fitting_machine(lock)
    folder = folder.resolve()
    client = choose_client(lock, catalog, options.carla_root)
    wanted = Stamp(lock.with_header(shims=()).digest, lock.header.python, client_file=client.stamp if client else "")
    runtime = text_sha256(repr((runtime_digest(catalog, lock.header.shims), list(map(str, options.paths)))))
    # Looking first keeps an environment usable where it cannot be written to.
    if (found := _reusable(folder, wanted, options)) and found.stamp.runtime == runtime:
        return found
    draft, retired = (folder.with_name(f".{folder.name.lstrip('.')}.compatkit-{use}") for use in ("new", "old"))
    with exclusive(folder):
        if retired.exists() and not folder.exists():
            retired.rename(folder)  # An earlier sync was killed in the middle of the swap.
        if found := _reusable(folder, wanted, options):
            return found if found.stamp.runtime == runtime else _activated(found, lock, runtime, catalog, options)
        _refuse_foreign(folder)
        try:
            for leftover in (draft, retired):
                remove_tree(leftover)
            built = _activated(
                _built(draft, folder, wanted, lock, client, catalog, options), lock, runtime, catalog, options
            )
            if folder.exists():
                folder.rename(retired)
            draft.rename(folder)
        finally:
            if retired.exists() and not folder.exists():
                retired.rename(folder)
            for leftover in (draft, retired):
                remove_tree(leftover)
    return Environment(folder, built.stamp)


def describe_client(client: Client) -> str:
    if client.source == "third-party":
        return f"The CARLA client is {client.name}, a third party's build pinned by hash, not the official one."
    return f"The CARLA client is the official {client.source} {client.name}."


def _reusable(folder: Path, wanted: Stamp, options: SyncOptions) -> Environment | None:
    found = None if options.reinstall else read_environment(folder)
    if found is None or found.stamp.packages != wanted.packages or not found.is_whole:
        return None
    # An official client stays when a later shell lacks CARLA_ROOT.
    if wanted.client_file not in ("", found.stamp.client_file):
        return None
    if options.official_only and found.stamp.client and found.stamp.client.source == "third-party":
        return None
    return None if options.exact and found.distributions() != found.stamp.installed else found


def _built(
    draft: Path,
    folder: Path,
    stamp: Stamp,
    lock: Lock,
    client: ClientChoice | None,
    catalog: Catalog,
    options: SyncOptions,
) -> Environment:
    from compatkit.environment.install import build_environment

    if client:
        client.require(lock.python_minor, official_only=options.official_only)
    prompt = folder.parent.name if folder.name == ".venv" else folder.name
    return build_environment(draft, prompt, stamp, lock, client, catalog, Index.configured(offline=options.offline))


def _activated(
    environment: Environment, lock: Lock, runtime: str, catalog: Catalog, options: SyncOptions
) -> Environment:
    preload = environment.stamp.preload
    activate(environment.site_packages, catalog, lock.header.shims, preload=preload, paths=options.paths)
    environment = Environment(environment.folder, dataclasses.replace(environment.stamp, runtime=runtime))
    environment.save()
    return environment


def _refuse_foreign(folder: Path) -> None:
    ours = (folder / STAMP_NAME).is_file() and (folder / "pyvenv.cfg").is_file()
    if folder.exists() and not ours and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(
            "foreign-environment",
            f"{folder} was not made by compatkit, so it is left as it is.",
            "Move it away, or choose another place with --env DIR.",
        )
    if os.path.ismount(folder):
        raise InputError(
            "mount-point", f"{folder} is a mount point, and cannot be swapped.", "Use --env for a folder in it."
        )


def _require_fitting_machine(lock: Lock) -> None:
    header = lock.header
    if header.platform != host_platform():
        raise InputError(
            "wrong-platform",
            f"The lock is for {header.platform}, and this machine is {host_platform()}.",
            "Run `compatkit resolve` here.",
        )
    library, version = platform.libc_ver() if header.glibc else ("", "")
    if header.glibc and (library != "glibc" or Version(version) < header.glibc):
        raise CompatkitError(
            "old-glibc",
            f"The lock's wheels need glibc {header.glibc}, and this machine has {library or 'another libc'} {version}.",
            "Use a container (`compatkit export dockerfile`), or an older stack.",
        )
