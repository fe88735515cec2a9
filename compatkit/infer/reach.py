"""Following imports from the entry command: which files run, and what they import from outside."""

from __future__ import annotations

import heapq
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from pathlib import Path

from compatkit.infer.command import Start, shell_starts
from compatkit.infer.knowledge import Knowledge
from compatkit.infer.layout import Layout, Module
from compatkit.infer.reason import Reason
from compatkit.infer.scans import remembered_scan, without_collecting
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.imports import distributions_for
from compatkit.project.source.facts import Import, SourceFile, Text
from compatkit.project.source.scan import is_source_file, scan_code

# `package.module:Class`, `package.module.Class`, or gym's `package:Id-v0`.
_MODULE_IN_STRING = re.compile(r"([A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*)(?::[\w./-]+)?", re.ASCII)
_ENVIRONMENT_OF_MODULE = re.compile(r"([a-z_][\w.]*):[\w/-]+-v\d+")
# A file that names more modules than this is a registry, of which a run uses one.
_FEW = 4


class Level(IntEnum):
    """How sure it is that the command gets to something."""

    CERTAIN = 0
    # It is named in a string or on the command line.
    LIKELY = 1
    # It is imported inside a function or a branch.
    DEFERRED = 2
    # The code is prepared to do without it.
    GUARDED = 3


@dataclass(frozen=True)
class Outside:
    """An import of something that the project does not hold."""

    module: str
    names: tuple[str, ...]
    level: Level
    path: Path | None
    line: int | None

    @property
    def top(self) -> str:
        return self.module.partition(".")[0]

    def includes(self, module: str) -> bool:
        """Whether it imports `module`, or something in it."""
        return f"{self.module}.".startswith(f"{module}.") or any(f"{self.module}.{n}" == module for n in self.names)


class Reach:
    def __init__(self, layout: Layout, catalog: Catalog, knowledge: Knowledge) -> None:
        self._layout, self._knowledge = layout, knowledge
        self._is_published = cache(lambda top: self.is_standard(top) or bool(distributions_for(catalog, top)))
        self.levels: dict[Path, Level] = {}
        self.sources: dict[Path, SourceFile] = {}
        self.outside: list[Outside] = []
        self.standard: list[Outside] = []
        # Folders that must be on the import path.
        self.bases: dict[Path, Reason] = {}
        self.entries: list[Path] = []
        # The entries, and the files that the command line names.
        self.named: set[Path] = set()
        self.words: list[str] = []
        # What Python puts on the path by itself.
        self._first: list[Path] = []
        self._pending: list[tuple[Level, Path]] = []
        self._by_name: dict[str, list[Path]] = {}
        for path in filter(is_source_file, layout.files):
            for name in {path.stem, path.name}:
                self._by_name.setdefault(name, []).append(path)

    def is_standard(self, top: str) -> bool:
        known = (
            sys.stdlib_module_names,
            self._knowledge.former_standard,
            self._knowledge.standard_since,
            ("__main__",),
        )
        return any(top in names for names in known)

    def files(self, least: Level) -> list[SourceFile]:
        """The files that are at least so sure to run, the surest first."""
        return [
            self.sources[path]
            for path in sorted(self.levels, key=self.levels.__getitem__)
            if self.levels[path] <= least
        ]

    def first_imports(self) -> list[Outside]:
        """The surest import of each outside module, the surest first."""
        first: dict[str, Outside] = {}
        for found in sorted(self.outside, key=lambda each: each.level):
            first.setdefault(found.module, found)
        return list(first.values())

    def start(self, start: Start, scripts: dict[str, str]) -> None:
        self.words += start.values
        if start.script and os.path.isfile(script := Path(os.path.normpath(start.folder / start.script))):
            self._start_file(script, start, scripts)
        elif start.code:
            self._first.append(start.folder)
            self._enter(start.folder / "-c", scan_code(start.code, start.folder / "-c"))
        elif module := start.module or scripts.get(start.words[0], "").partition(":")[0]:
            self._first += [start.folder] * bool(start.module)
            self._import(Import(module, 0, names=("__main__",)), None, Level.CERTAIN)
        for value in start.values:
            given = Path(os.path.normpath(start.folder / value))
            named = [given] if is_source_file(given) and os.path.isfile(given) else self._by_name.get(value, [])
            for path in named if len(named) <= _FEW else ():
                self.named.add(path)
                self._visit(path, Level.LIKELY)
            self._follow_string(Text(value, 0), None, Level.LIKELY)
        self._run()

    def include(self, path: Path, level: Level = Level.CERTAIN) -> None:
        self._visit(path, level)
        self._run()

    def _start_file(self, script: Path, start: Start, scripts: dict[str, str]) -> None:
        if script in self.entries:
            return
        file = remembered_scan(script)
        self._enter(script, file)
        if script.suffix == ".sh":
            for inner in shell_starts([command.value for command in file.commands], start.folder):
                self.start(inner, scripts)
        else:
            self._first.append(script.parent)

    def _enter(self, path: Path, file: SourceFile) -> None:
        self.entries.append(path)
        self.named.add(path)
        self.sources[path] = file
        self._visit(path, Level.CERTAIN)

    def _visit(self, path: Path, level: Level) -> None:
        if level < self.levels.get(path, len(Level)):
            self.levels[path] = level
            heapq.heappush(self._pending, (level, path))

    @without_collecting()
    def _run(self) -> None:
        while self._pending:
            level, path = heapq.heappop(self._pending)
            if level > self.levels[path]:
                continue
            file = self.sources[path] = self.sources.get(path) or remembered_scan(path)
            for each in file.imports:
                # The entry's own functions are nearly all called.
                deferred = Level.LIKELY if path in self.entries else Level.DEFERRED
                own = Level.GUARDED if each.guarded else deferred if each.deferred else Level.CERTAIN
                self._import(each, path, max(level, own))
            texts = [text for text in file.strings if not text.guarded and self._names_something(text)]
            for text in texts if level <= Level.LIKELY else ():
                self._follow_string(text, path, Level.LIKELY if len(texts) <= _FEW else Level.DEFERRED)

    def _import(self, each: Import, importer: Path | None, level: Level) -> None:
        dotted = each.module.lstrip(".")
        parts = dotted.split(".") if dotted else []
        if dots := len(each.module) - len(dotted):
            if importer is None or dots > len(importer.parents):
                return
            base = importer.parents[dots - 1]
        elif module := self._find(dotted, importer):
            base = module.base
            # What is meant to be installed must be found by the programs that the command starts, too.
            is_unlisted = base not in self._first or self._layout.is_built(base)
            if is_unlisted and level <= (Level.DEFERRED if base in self._layout.installable else Level.LIKELY):
                self.bases.setdefault(base, Reason(f"It holds `{parts[0]}`.", importer, each.line or None))
        else:
            if parts and all(map(str.isidentifier, parts)):
                found = Outside(dotted, each.names, level, importer, each.line or None)
                (self.standard if self.is_standard(parts[0]) else self.outside).append(found)
            return
        for name in ("", *each.names):
            for path in self._layout.files_of(base, [*parts, name] if name else parts):
                self._visit(path, level)

    def _find(self, dotted: str, importer: Path | None) -> Module | None:
        top = dotted.partition(".")[0]
        near, is_published = self._near, self._is_published(top)
        found = self._layout.find(dotted, near, is_published=is_published)
        return found or (
            None if is_published else self._layout.find_anywhere(dotted, [*near, *filter(None, [importer])])
        )

    @property
    def _near(self) -> list[Path]:
        return [*self._first, *self.bases]

    def _names_something(self, text: Text) -> bool:
        return any(self._named_by(text)) or bool(_ENVIRONMENT_OF_MODULE.fullmatch(text.value))

    def _named_by(self, text: Text) -> Iterator[Path | str]:
        """The configs and the project's modules that a string names."""
        if " " in text.value:
            return
        name = text.value.rpartition("/")[2]
        configs = [each for each in self._by_name.get(name, ()) if each.suffix in (".yaml", ".yml")]
        if len(configs) == 1 and not text.listed:
            yield configs[0]
        found = _MODULE_IN_STRING.fullmatch(text.value)
        if found and ("." in found[1] or ":" in text.value) and name not in self._by_name:
            parts = found[1].split(".")
            module = self._layout.find(found[1], self._near, is_published=self._is_published(parts[0]))
            if module and module.files and {module.files[-1].stem, module.files[-1].parent.name} & set(parts[-2:]):
                yield found[1]

    def _follow_string(self, text: Text, path: Path | None, level: Level) -> None:
        if found := _ENVIRONMENT_OF_MODULE.fullmatch(text.value):
            self._import(Import(found[1], text.line), path, level)
        for named in self._named_by(text):
            if isinstance(named, Path):
                self._visit(named, level)
            else:
                self._import(Import(named, text.line), path, level)
