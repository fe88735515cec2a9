"""What the solver must know about packages beyond their metadata."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from datetime import date

from packaging.requirements import Requirement
from packaging.version import Version

from compatkit.matrix.catalog import Catalog, by_name
from compatkit.matrix.platforms import Platform


@dataclass(frozen=True)
class Builds:
    """A package's CPU and CUDA builds: each a distribution's name, or `+` and the start of a local version."""

    of: Requirement
    platforms: tuple[Platform, ...]
    cpu: str
    cuda: str


@dataclass(frozen=True)
class Hidden:
    """Dependencies that a package uses and does not declare."""

    when: tuple[Requirement, ...]
    requires: tuple[Requirement, ...]
    why: str


@dataclass(frozen=True)
class Native:
    """conda-forge packages whose libraries the Linux build of `module` links to and does not bundle."""

    when: tuple[Requirement, ...]
    module: str
    conda: tuple[str, ...]


@dataclass(frozen=True)
class PackageFacts:
    wheels_only: tuple[str, ...] = ()
    build_tools: tuple[str, ...] = ()
    build_tools_since: date = date.min
    pythons: dict[str, date] = field(default_factory=dict)
    libraries: dict[str, tuple[str, ...]] = field(default_factory=dict)
    build: tuple[Builds, ...] = ()
    hidden: tuple[Hidden, ...] = ()
    native: tuple[Native, ...] = ()

    def libraries_of(self, conda: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(library for spec in conda for library in self.libraries.get(spec, ()))


def load_facts(catalog: Catalog) -> PackageFacts:
    """The shipped facts with a lab's added, which come first in every list."""
    total = PackageFacts()
    for _, facts in catalog.documents("packages/*.toml", PackageFacts):
        merged = {}
        for name in (each.name for each in dataclasses.fields(PackageFacts)):
            old, new = getattr(total, name), getattr(facts, name)
            merged[name] = (
                old | new if isinstance(old, dict) else new + old if isinstance(old, tuple) else max(old, new)
            )
        total = PackageFacts(**merged)
    return total


@dataclass(frozen=True)
class Edit:
    file: str
    old: str
    new: str


@dataclass(frozen=True)
class Repair:
    id: str
    package: str
    why: str
    # Version to the hash of its published sdist.
    sdists: dict[str, str]
    build: tuple[Requirement, ...]
    edit: tuple[Edit, ...]

    def __post_init__(self) -> None:
        for version in self.sdists:
            Version(version)

    @property
    def hashes(self) -> dict[Version, str]:
        return {Version(version): digest for version, digest in self.sdists.items()}


@dataclass(frozen=True)
class _RepairFile:
    repair: tuple[Repair, ...] = ()


def load_repairs(catalog: Catalog) -> dict[str, Repair]:
    files = catalog.documents("repairs.toml", _RepairFile)
    return by_name(((document, repair.id, repair) for document, file in files for repair in file.repair), "repair")
