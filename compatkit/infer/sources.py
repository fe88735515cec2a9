"""The files in which a repository speaks of versions, read into entries and ranked."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

from compatkit.core.errors import InputError
from compatkit.core.files import read_text
from compatkit.infer import git, prose
from compatkit.infer.layout import BUILD_FILES, Layout
from compatkit.infer.reach import Level, Reach
from compatkit.infer.reason import Reason
from compatkit.matrix.catalog import Catalog
from compatkit.project.declared import Declared, Entry, Include, PythonHint
from compatkit.project.dependencies import is_dependency_file, read_dependency_file, read_dependency_text
from compatkit.project.readers.entries import python_hint

_MANUALS = {"doc", "docs"}
_MAIN_FILES = ("requirements.txt", "pipfile", *BUILD_FILES)
_PROSE = re.compile(r"(?:readme|install(?:ation)?|getting[-_]started)(?:\.(?:md|rst|txt|markdown))?", re.I)
_AUTOMATION = re.compile(r".*dockerfile.*|\.(?:travis|gitlab-ci)\.yml|(?:install|setup)\w*\.sh", re.I)
_OTHER_MACHINE = re.compile(r"mac|osx|win|gpu|cuda|dev|test", re.I)
_LARGEST_TEXT = 1_000_000


class Rank(IntEnum):
    """How far a source is trusted, the best first."""

    MAIN_FILE = 0
    LOCK = 1
    OTHER_FILE = 2
    INSTALL_LINE = 3
    EXTRA = 4
    PROSE = 5
    AUTOMATION = 6


@dataclass(frozen=True)
class Statement:
    """Entries that describe one environment, and so stand or fall together."""

    rank: Rank
    entries: list[Entry]


def text_of(path: Path) -> str:
    """Empty for what is too large or is not text."""
    with suppress(InputError, OSError):
        return read_text(path) if path.stat().st_size < _LARGEST_TEXT else ""
    return ""


def readmes(layout: Layout, folders: Iterable[Path]) -> list[Path]:
    """Those of `folders` first, then the manual's pages on installing."""
    found = [path for path in layout.files if _PROSE.fullmatch(path.name)]
    manual = [path for path in found if _MANUALS & set(path.parts[-4:]) and path.stem.lower().startswith("install")]
    return [*(path for folder in dict.fromkeys(folders) for path in found if path.parent == folder), *manual]


class Sources:
    """Only files that lie beside or above code which runs are read: a repository may hold many projects."""

    def __init__(self, layout: Layout, reach: Reach, catalog: Catalog, namer: prose.Namer) -> None:
        self._layout, self._reach, self._catalog, self._namer = layout, reach, catalog, namer
        homes = dict.fromkeys(path.parent for path in (*reach.entries, *(f.path for f in reach.files(Level.DEFERRED))))
        above = dict.fromkeys([*(folder for home in homes for folder in (home, *home.parents)), *layout.tops])
        self.folders = [folder for folder in above if any(map(folder.is_relative_to, layout.tops))]
        self.files: list[Path] = []
        self.remarks: list[Reason] = []

    def statements(self) -> list[Statement]:
        """A sibling's come after all of the project's own."""
        found = [each for each in (*self._dependency_files(), *self._texts()) if each.entries]
        return sorted(found, key=lambda each: (not each.entries[0].path.is_relative_to(self._layout.root), each.rank))

    def _dependency_files(self) -> Iterator[Statement]:
        order = {folder: position for position, folder in enumerate(self.folders)}
        with_code = {path.parent for path in self._layout.files if path.suffix in (".py", ".ipynb")}
        found = []
        for path in filter(is_dependency_file, self._layout.files):
            # Folders such as requirements/, conda/ and docker/ speak for the one above them.
            home = path.parent if path.parent in order or path.parent in with_code else path.parent.parent
            if home in order and path.parent.name not in _MANUALS and not re.search(r"docs?\b|lint", path.stem):
                found.append((order[home], bool(_OTHER_MACHINE.search(path.stem)), len(path.name), path))
        for *_, path in sorted(found):
            yield from self._dependency_file(path)

    def _dependency_file(self, path: Path) -> Iterator[Statement]:
        if path in self.files:
            return
        self.files.append(path)
        try:
            file = read_dependency_file(path, self._catalog)
        except InputError as error:
            self.remarks.append(Reason(f"A dependency file was left out: {error.message}", path))
            return
        declared = self._without_bots([each for each in file.requirements if each.role != "build"], path)
        rank = Rank.OTHER_FILE if file.kind == "hand-written" else Rank.LOCK
        always = [each for each in declared if each.group is None]
        yield Statement(Rank.MAIN_FILE if path.name.lower() in _MAIN_FILES else rank, [*file.python, *always])
        for group in dict.fromkeys(each.group for each in declared if each.group):
            yield Statement(Rank.EXTRA, [each for each in declared if each.group == group])

    def _without_bots(self, declared: list[Declared], path: Path) -> list[Declared]:
        """Security bots raise pins without running the code."""
        has_pins = any(each.requirement and each.requirement.specifier for each in declared)
        if not has_pins or (text := git.before_bots(path)) is None:
            return declared
        try:
            earlier = {e.name: e.requirement for e in read_dependency_text(text, path, self._catalog).requirements}
        except InputError:
            return declared
        raised = [each for each in declared if each.name and earlier.get(each.name) != each.requirement]
        for each in raised:
            self.remarks.append(Reason(f"{each.requirement} is a bot's edit, and was passed over.", path, each.line))
        return [replace(each, requirement=earlier.get(each.name)) if each in raised else each for each in declared]

    def _texts(self) -> Iterator[Statement]:
        for file in self._reach.files(Level.LIKELY):
            for command in file.commands:
                yield from self._installs([(command.line, command.value)], file.path, Rank.INSTALL_LINE)
            if file.python:
                yield Statement(Rank.PROSE, [python_hint(".".join(str(file.python).split(".")[:2]), file.path, 0)])
        for path in readmes(self._layout, self.folders):
            lines = list(prose.logical_lines(text_of(path)))
            yield from self._installs(lines, path, Rank.INSTALL_LINE)
            mentions = list(prose.read_mentions(lines, path, self._namer))
            yield Statement(Rank.PROSE, [each for each in mentions if isinstance(each, PythonHint)])
            yield from (Statement(Rank.PROSE, [each]) for each in mentions if isinstance(each, Declared))
        for path in self._layout.files:
            if path.name in (".python-version", "runtime.txt") and path.parent in self.folders:
                versions = re.findall(r"[23]\.\d+", text_of(path))[:1]
                yield Statement(Rank.MAIN_FILE, [python_hint(version, path, 1) for version in versions])
            elif self._is_automation(path):
                lines = list(prose.logical_lines(text_of(path)))
                yield from self._installs(lines, path, Rank.AUTOMATION)
                yield Statement(Rank.AUTOMATION, list(prose.read_automation(lines, path, self._namer)))

    def _installs(self, lines: prose.Lines, path: Path, rank: Rank) -> Iterator[Statement]:
        by_line: dict[int, list[Entry]] = {}
        for entry in prose.read_installs(lines, path, self._catalog):
            if not isinstance(entry, Include):
                by_line.setdefault(entry.line, []).append(entry)
            elif rank == Rank.INSTALL_LINE and (target := path.parent / entry.target) in self._layout.files:
                yield from self._dependency_file(target)
        yield from (Statement(rank, entries) for entries in by_line.values())

    def _is_automation(self, path: Path) -> bool:
        is_workflow = path.parent.name in ("workflows", ".circleci") and path.suffix in (".yml", ".yaml")
        if not (is_workflow or _AUTOMATION.fullmatch(path.name)):
            return False
        return self._layout.root in path.parents[:3]
