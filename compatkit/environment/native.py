"""The conda-forge libraries and programs of a lock: for building its sources, and for running."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from compatkit.core.errors import CompatkitError
from compatkit.core.files import text_sha256
from compatkit.environment.carla_client import ClientChoice
from compatkit.index.settings import IndexSettings
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.lock import CondaPackage, Lock
from compatkit.matrix.packages import load_facts
from compatkit.toolchain import conda
from compatkit.toolchain.layout import conda_programs


@dataclass
class Natives:
    prefixes: list[Path] = field(default_factory=list)
    # Module to the files to load before it.
    preload: dict[str, tuple[str, ...]] = field(default_factory=dict)
    programs: list[Path] = field(default_factory=list)
    # Package to the variables of its build.
    build_variables: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def build_path(self) -> str:
        return os.pathsep.join([*(str(conda_programs(prefix)) for prefix in self.prefixes), *os.get_exec_path()])

    def write_programs(self, folder: Path) -> None:
        """Scripts and not links, because programs look for their helpers beside the name that they were called by."""
        for program in self.programs:
            (script := folder / program.name).unlink(missing_ok=True)
            script.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.quote(str(program))} "$@"\n'))
            script.chmod(0o755)


def install_natives(lock: Lock, client: ClientChoice | None, catalog: Catalog, settings: IndexSettings) -> Natives:
    header, natives = lock.header, Natives()

    def install(packages: Sequence[str | CondaPackage], libraries: dict[str, tuple[str, ...]]) -> Path:
        prefix = conda.install(f"native-{text_sha256(repr(packages))[:16]}", packages, "native libraries", settings)
        natives.prefixes.append(prefix)
        natives.preload |= {module: tuple(_library(prefix, n) for n in names) for module, names in libraries.items()}
        return prefix

    if header.native:
        prefix = install(header.native, {each.module: each.libraries for each in header.preload})
        for need in load_facts(catalog).native_needs(lock.packages, header.from_source):
            # The lock may be older than the fact.
            natives.programs += filter(Path.exists, (prefix / "bin" / name for name in need.programs))
            if need.build_variables:
                values = {name: text.replace("{prefix}", str(prefix)) for name, text in need.build_variables.items()}
                natives.build_variables.setdefault(need.package, {}).update(values)
    # The install's own client is not in the lock, and so neither are its libraries.
    if client and client.file and (specs := client.release.egg_native) and header.platform.startswith("linux"):
        install(specs, {"carla": load_facts(catalog).libraries_of(specs)})
    return natives


def _library(prefix: Path, entry: str) -> str:
    name, _, other_name = entry.partition(" as ")
    if not (path := prefix / "lib" / name).exists() or len(other_name) not in (0, len(path.name)):
        raise CompatkitError(
            "library-missing",
            f"The conda-forge packages in {prefix} do not hold {entry}.",
            "Correct `libraries` in the matrices' packages/, and resolve again with --upgrade.",
        )
    if not other_name:
        return str(path)
    # The loader knows a library by the name inside it.
    content = path.read_bytes().replace(f"{path.name}\0".encode(), f"{other_name}\0".encode())
    if not (renamed := prefix / "lib" / other_name).exists() or renamed.read_bytes() != content:
        draft = renamed.with_name(f".{other_name}.{os.getpid()}")
        draft.write_bytes(content)
        draft.replace(renamed)
    return str(renamed)
