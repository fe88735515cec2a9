"""What inference asks of a simulator that has releases of its own: which of them can run a project's code, and how."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatkit.matrix.carla import BundledPackage
from compatkit.matrix.platforms import Platform
from compatkit.matrix.request import Request, Service
from compatkit.simulators.base import Simulator, SimulatorOptions

if TYPE_CHECKING:
    from compatkit.project.source.facts import SourceFile


@dataclass(frozen=True)
class MissingFeature:
    """Something that the code uses and a release lacks."""

    # The file, the line and the name.
    place: str
    shim: str | None
    # False for an id among several on offer, a guarded line, or a method of an object that may be another's.
    certain: bool
    # The rule that says so, if one does.
    rule: str | None = None


@dataclass(frozen=True)
class SimulatorUse:
    """How a project uses a simulator."""

    sources: Sequence[SourceFile]
    # The releases that its authors name.
    stated: SpecifierSet | None
    missing_in: Callable[[Version], list[MissingFeature]]
    # READMEs, Dockerfiles and scripts, which may name a release in a path or an address.
    documents: Sequence[Path] = ()
    # When the code was written.
    day: date | None = None


@dataclass(frozen=True)
class BundledSource:
    """Where a simulator's own Python package is to come from."""

    release: Version
    # Whether the user's install has that release's.
    is_installed: bool
    why: str


class ReleaseChooser(Protocol):
    @property
    def rule_names(self) -> Sequence[str]:
        """The names under which rules know it, its own first."""

    @property
    def id_prefixes(self) -> tuple[str, ...]:
        """How the strings begin that name something of a release's."""

    @property
    def bundled(self) -> BundledPackage: ...

    def bundled_source(self, use: SimulatorUse, release: Version, options: SimulatorOptions) -> BundledSource:
        """For code that runs on `release`."""

    def selected(self, request: Request) -> list[Version]:
        """The releases that `request` allows, oldest first, if it asks for this simulator."""

    def selecting(self, request: Request, release: Version) -> Request: ...

    def candidates(
        self, use: SimulatorUse, platform: Platform, options: SimulatorOptions, *, modern: bool
    ) -> list[tuple[Version, str]]:
        """The releases worth trying, best first, each with the reason. Empty if none can be had on `platform`."""

    def shims(self, use: SimulatorUse, release: Version) -> list[tuple[str, str]]:
        """The shims that the code needs on `release`, each with the first place that needs it."""

    def translating_shim(self, identifier: str, release: Version) -> str | None:
        """A shim that turns an id which `release` lacks into one that it has."""

    def simulator(self, release: Version) -> Simulator: ...

    def ports_needed(self, port: int, words: Collection[str], *, in_prose: bool) -> set[int]:
        """What a server at a port that the project names by these words would take. Empty if it is another's port."""

    def servers(self, ports: Mapping[int, str]) -> list[tuple[Service, str]]:
        """The servers for these ports, of which there may be none, each with its reason."""
