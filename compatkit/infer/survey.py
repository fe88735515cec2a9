"""All that reading a repository shows, gathered once for one command."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatkit.core import progress
from compatkit.core.errors import InputError, did_you_mean
from compatkit.index.client import File, Index
from compatkit.infer.claims import Claims
from compatkit.infer.command import Command, starts
from compatkit.infer.draft import Chosen, Draft
from compatkit.infer.knowledge import load_knowledge
from compatkit.infer.layout import Layout
from compatkit.infer.likely import likely_command
from compatkit.infer.reach import Level, Reach
from compatkit.infer.reason import Reason, relative
from compatkit.infer.scripts import console_scripts
from compatkit.infer.sources import Sources
from compatkit.infer.trips import Trip, find_trips
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.imports import known_distributions, stand_ins
from compatkit.matrix.lock import Lock
from compatkit.matrix.manifest import Checkout, Manifest
from compatkit.matrix.packages import load_facts
from compatkit.matrix.platforms import Platform
from compatkit.matrix.request import Accelerator, Request
from compatkit.project.dependencies import is_dependency_file
from compatkit.project.walk import folder_files
from compatkit.resolve.releases import usable_releases
from compatkit.resolve.resolution import Options
from compatkit.toolchain.gpu import find_gpus

_AT_ONCE = 8
_DEEPEST_EXAMPLE = 4
_SMALL_PROJECT = 30


@dataclass(frozen=True)
class Brief:
    """What the user asked for."""

    root: Path
    platform: Platform
    command: Command | None = None
    siblings: Sequence[Path] = ()
    # These versions are never given up.
    wishes: Request = field(default_factory=Request)
    # The project's own, whose request is where inference starts.
    manifest: Manifest = field(default_factory=Manifest)
    modern: bool = False
    options: Options = field(default_factory=Options)
    will_run: bool = False


class Survey:
    def __init__(self, brief: Brief, catalog: Catalog) -> None:
        self.brief, self.catalog, self.root = brief, catalog, brief.root
        self.index = Index.configured(offline=brief.options.offline)
        self.knowledge, self.facts, self._stand_ins = load_knowledge(catalog), load_facts(catalog), stand_ins(catalog)
        self.curated = known_distributions(catalog)
        self.layout = _layout(brief)
        self.scripts = console_scripts(self.layout) | brief.manifest.scripts
        given = Chosen(brief.command, Reason("It is the command that was given.")) if brief.command else None
        self.command = given or likely_command(self.layout, self.scripts)
        # Git dependencies that were fetched, by their folders, and why others could not be.
        self.checkouts: dict[Path, Checkout] = {}
        self.out_of_reach: dict[str, Reason] = {}
        self._trips: tuple[dict[Path, Level], list[Trip]] = {}, []
        self.read()

    def read(self) -> None:
        """Follow the command, and read what is declared for the code that it reaches."""
        self.reach = Reach(self.layout, self.catalog, self.knowledge)
        if self.command:
            for start in starts(self.command.value.words, self.root / self.command.value.folder):
                self._require_script(start.folder, start.script)
                self.reach.start(start, self.scripts)
        programs = [path for path in self.layout.files if _is_program(path, self.root)]
        # Where nothing says what runs, anything may. A mere guess stands alone only if a run will test it.
        is_guess = self.command is not None and self.command.reason.path in self.reach.entries
        if not self.reach.levels or (is_guess and not self.brief.will_run and len(programs) <= _SMALL_PROJECT):
            for path in programs:
                self.reach.include(path, Level.LIKELY)
        self.claims = Claims(self.catalog, self.brief.platform)
        self.sources = Sources(self.layout, self.reach, self.catalog, self.claims.known_name)
        for statement in self.sources.statements():
            self.claims.add(statement)

    @cached_property
    def accelerator(self) -> Accelerator | None:
        """CUDA, where the authors name a build that needs a GPU and this machine has one."""
        names = {claim.name for claims in self.claims.by_key.values() for claim in claims}
        wants_gpu = any(builds.cuda in names and builds.cuda != builds.of.name for builds in self.facts.build)
        return "cuda" if wants_gpu and find_gpus() else None

    @property
    def trips(self) -> list[Trip]:
        """Found anew only when a run has shown that more of the code is reached."""
        if self._trips[0] != self.reach.levels:
            self._trips = dict(self.reach.levels), find_trips(self.reach, self.catalog)
        return self._trips[1]

    def key_of(self, name: str) -> str:
        return self._stand_ins.get(name, name)

    def locked_names(self, lock: Lock) -> dict[str, str]:
        """Each locked distribution, by the name that rules use for it."""
        return {self.key_of(name): name for name in lock.packages}

    def has_learner(self, lock: Lock) -> bool:
        return not self.locked_names(lock).keys().isdisjoint(self.knowledge.learners)

    def look_up(self, names: Iterable[str]) -> None:
        """Fetch these packages' listings side by side, ahead of their use."""
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            list(pool.map(self.index.files, set(names)))

    def releases(self, draft: Draft, key: str, within: SpecifierSet | None = None) -> dict[Version, list[File]]:
        """Those that the draft allows, or else those `within`; oldest first."""
        name = draft.needs[key].name if key in draft.needs else key
        return usable_releases(self.index, name, draft.allowed(key) if within is None else within)

    def has_room(self, draft: Draft, key: str, specifier: SpecifierSet) -> bool:
        """Whether a release meets both the draft's limits and `specifier`."""
        both = draft.allowed(key) & specifier
        if key == "python":
            return any(f"{python}.99" in both or python in both for python in self.facts.pythons)
        return any(not version.is_prerelease or both.prereleases for version in self.releases(draft, key, both))

    def _require_script(self, folder: Path, script: str | None) -> None:
        if (
            script
            and self.brief.command
            and self.brief.command.words[0] != "sh"
            and not os.path.isfile(folder / script)
        ):
            files = (relative(path, folder) for path in self.layout.files if path.suffix == Path(script).suffix)
            raise InputError(
                "no-such-file",
                f"There is no {script} in {folder}. {did_you_mean(script, files)}",
                'Correct the command. To run it in a subfolder, write -- "cd FOLDER && python SCRIPT".',
            )


def _layout(brief: Brief) -> Layout:
    for folder in (brief.root, *brief.siblings):
        if not folder.is_dir():
            raise InputError("not-a-folder", f"{folder} is not a folder.", "Give the repository's folder.")
    progress.report(f"Reading {brief.root}")
    layout = Layout(brief.root, brief.siblings)
    for top in layout.tops:
        readable = (path for path in layout.files if path.suffix in (".py", ".ipynb") or is_dependency_file(path))
        if not any(path.is_relative_to(top) for path in readable):
            raise InputError(
                "no-python",
                f"{top} holds no Python file, notebook or dependency file.",
                "Give the repository's folder, or choose versions yourself: `compatkit resolve --carla 0.9.11`.",
            )
    if checkout := _enclosing_checkout(brief.root):
        layout.add(checkout)
    return layout


def _enclosing_checkout(root: Path) -> Path | None:
    """A folder of examples declares nothing itself, and imports from the repository around it."""
    if (root / ".git").exists() or any(map(is_dependency_file, folder_files(root))):
        return None
    return next((f for f in root.parents[:_DEEPEST_EXAMPLE] if (f / ".git").exists() and f != Path.home()), None)


def _is_program(path: Path, root: Path) -> bool:
    if path.suffix not in (".py", ".ipynb") or not path.is_relative_to(root):
        return False
    aside = {"doc", "docs", "test", "tests"} & set(path.relative_to(root).parts)
    return not aside and path.name not in ("setup.py", "conftest.py")
