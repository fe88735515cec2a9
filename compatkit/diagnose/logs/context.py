"""A log with all that is known around it: versions, and whose code and words appear in it."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from compatkit.diagnose.finding import ErrorDetails, Finding
from compatkit.diagnose.fixes import Installer
from compatkit.diagnose.logs.details import (
    Missing,
    error_details,
    failed_build,
    imported_from,
    python_in_paths,
    versions_in_text,
    what_is_missing,
)
from compatkit.diagnose.logs.events import Event, Log
from compatkit.diagnose.logs.lines import installed_module, is_standard
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.imports import distributions_for, known_distributions, rule_versions, stand_ins
from compatkit.matrix.names import surveyed_packages
from compatkit.matrix.platforms import Platform
from compatkit.matrix.ranges import Holds, within
from compatkit.matrix.request import name_of
from compatkit.matrix.rules import Rule, Versions, load_rules


@dataclass(frozen=True)
class _ModuleNames:
    # The names under which modules are usually imported.
    aliases: dict[str, str] = field(default_factory=dict)
    # Whose modules these are, for those that imports.toml leaves out because nobody should install by that name.
    modules: dict[str, str] = field(default_factory=dict)
    # Modules that libraries try to import, and leave as None if they cannot.
    optional: tuple[str, ...] = ()
    # What the standard library lacks on Windows.
    unix_only: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Clue:
    """Words that belong to certain packages, though the error does not name them."""

    pattern: re.Pattern[str]
    packages: tuple[str, ...]


@dataclass(frozen=True)
class _IdForm:
    """The beginning of the environment ids that a module registers."""

    pattern: re.Pattern[str]
    module: str


@dataclass(frozen=True)
class _VersionSign:
    """A path or a message that only certain releases have."""

    pattern: re.Pattern[str]
    # With a group in `pattern`, a bare name: the group is its version.
    means: Requirement

    def __post_init__(self) -> None:
        if bool(self.pattern.groups) == bool(self.means.specifier):
            raise ValueError("means: expected a range, or a bare name and a group in `pattern` for its version.")


@dataclass(frozen=True)
class _Clues:
    sign: tuple[_VersionSign, ...] = ()
    word: tuple[_Clue, ...] = ()
    symbol: tuple[_Clue, ...] = ()
    id: tuple[_IdForm, ...] = ()
    # For a package, the rule that most often explains its failed build.
    builds: dict[str, str] = field(default_factory=dict)


class Certainty(IntEnum):
    GUESSED = 0  # Only where the error happened is known.
    INFERRED = 1  # The kind of error says whose versions disagree.
    KNOWN = 2  # A rule, or the releases themselves, say so.


@dataclass(frozen=True)
class Cause:
    """A possible cause of one event, before it is ranked against the others."""

    event: Event
    finding: Finding
    certainty: Certainty
    # False where the program is known to carry on after it.
    fatal: bool = True
    # True where it names suspects and no cause, so that anything firmer against them takes its place.
    is_vague: bool = False


@dataclass
class LogContext:
    log: Log
    catalog: Catalog
    # The whole environment, where the caller knows it.
    environment: Versions | None = None
    platform: Platform | None = None
    installer: Installer = "pip"

    def __post_init__(self) -> None:
        self.rules = load_rules(self.catalog)
        self.names = self.catalog.merged("logs/names.toml", _ModuleNames)
        self.build = failed_build(self.log)
        self._packages_at: dict[str, str | None] = {}
        self._missing: dict[Event, Missing | None] = {}

    @cached_property
    def clues(self) -> _Clues:
        return self.catalog.merged("logs/clues.toml", _Clues)

    @cached_property
    def certain_versions(self) -> Versions:
        """Versions that may rule a cause out."""
        if self.environment is not None:
            return rule_versions(self.catalog, self.environment)
        python = python_in_paths(frame.path for event in self.log.failures for frame in event.frames)
        return {"python": python} if python else {}

    @cached_property
    def versions(self) -> Versions:
        """Also those that the text mentions, which may be what was wanted rather than what ran."""
        mentioned: dict[str, Version] = versions_in_text(self.log.text, self.packages | {"python"})
        for sign in self.clues.sign:
            if sign.pattern.groups and (found := sign.pattern.search(self.log.text)):
                with suppress(InvalidVersion):
                    mentioned[name_of(sign.means)] = Version(found[1] or "")
        return {**rule_versions(self.catalog, mentioned), **self.certain_versions}

    @cached_property
    def ranges(self) -> dict[str, Version | SpecifierSet]:
        """`versions`, and for other packages the releases that the log's paths and warnings allow."""
        signs: dict[str, SpecifierSet] = {}
        for sign in self.clues.sign:
            if not sign.pattern.groups and sign.pattern.search(self.log.text):
                signs[name_of(sign.means)] = signs.get(name_of(sign.means), SpecifierSet()) & sign.means.specifier
        # Signs that disagree come from two runs.
        return {**{name: each for name, each in signs.items() if not each.is_unsatisfiable()}, **self.versions}

    def denial(self, rule: Rule) -> str | None:
        """What the log shows that does not go with this rule, such as `gym 0.21.0`."""
        forked = rule.inherited_by in (*self.installed, *self.ranges)
        for condition in rule.when if forked else rule.conditions:
            name = name_of(condition)
            shown = self.ranges.get(name)
            if name == "python" and isinstance(shown, Version):
                shown = SpecifierSet(f"=={shown}.*")
            if shown is not None and within(shown, condition.specifier) is Holds.NEVER:
                return f"{name} {self.ranges[name]}"
        return None

    @cached_property
    def packages(self) -> set[str]:
        return known_distributions(self.catalog) | self._packages_of_rules

    @cached_property
    def packages_in_frames(self) -> set[str]:
        paths = {frame.path for event in self.log.failures for frame in event.frames}
        return set(filter(None, map(self.package_at, paths)))

    @cached_property
    def installed(self) -> set[str]:
        """The packages that are known to be there."""
        return self.packages_in_frames | self.certain_versions.keys()

    @cached_property
    def _packages_of_rules(self) -> set[str]:
        return {name_of(condition) for rule in self.rules.values() for condition in rule.conditions}

    @cached_property
    def surveyed_modules(self) -> dict[str, str]:
        """Top-level modules that the releases of exactly one surveyed package hold."""
        listed = [
            (module, name) for name, (plan, _) in surveyed_packages(self.catalog).items() for module in plan.modules
        ]
        times = Counter(module for module, _ in listed)
        return {module: name for module, name in listed if times[module] == 1 and "." not in module}

    @cached_property
    def _stand_ins(self) -> dict[str, str]:
        return stand_ins(self.catalog)

    def missing(self, event: Event) -> Missing | None:
        if event not in self._missing:
            missing = what_is_missing(event, self.names.aliases)
            if missing and missing.kind == "name" and not missing.owner:
                missing = replace(missing, owner=imported_from(self.log.text, missing.name))
            self._missing[event] = missing
        return self._missing[event]

    def package_of(self, module: str) -> str | None:
        """Who provides a module, under the name that rules use; `python` for the standard library."""
        if names := distributions_for(self.catalog, module):
            return self._stand_ins.get(names[0], names[0])
        top = module.partition(".")[0]
        if top in sys.stdlib_module_names:
            return "python"
        if (name := canonicalize_name(top)) in self._packages_of_rules:
            return name
        inner = self.names.modules.get(".".join(module.split(".")[:2])) or self.names.modules.get(top)
        return inner or self.surveyed_modules.get(top)

    def package_at(self, path: str) -> str | None:
        """The distribution that a file is from: installed, or a checkout of one that the rules know."""
        if path not in self._packages_at:
            self._packages_at[path] = self._find_package_at(path)
        return self._packages_at[path]

    def _find_package_at(self, path: str) -> str | None:
        if installed := installed_module(path):
            top, below = installed
            return self.package_of(f"{top}.{below}") or canonicalize_name(top.strip("_") or top)
        if is_standard(path):
            return None
        for folder in reversed(path.split("/")[:-1]):
            names = distributions_for(self.catalog, folder) if folder.isidentifier() else ()
            if names and names[0] in self._packages_of_rules:
                return names[0]
        return None

    def calling_package(self, event: Event) -> str | None:
        """The installed package whose statement failed; None if it was the user's own."""
        frame = event.caller
        return self.package_at(frame.path) if frame and frame.is_installed else None

    def libraries(self, event: Event) -> list[str]:
        """The distributions in an event's frames that may be at fault, innermost first."""
        return self.suspects(self.package_at(frame.path) for frame in reversed(event.frames))

    def suspects(self, names: Iterable[str | None]) -> list[str]:
        return [name for name in dict.fromkeys(names) if name and name not in self.log.noise.bystanders]

    def packages_in_words(self, text: str) -> list[str]:
        """The packages that a message or a statement points to: by name, then by their vocabulary."""
        dotted = re.findall(r"(?<![\w./\\-])([A-Za-z]\w{0,40})((?:\.\w{1,40}){1,3})", text)
        bare = map(canonicalize_name, re.findall(r"(?<![\w./\\'\"-])[A-Za-z][\w-]{2,40}(?![\w/\\=(-]|\.\w)", text))
        named = [self.package_of(self.names.aliases.get(top, top) + rest) for top, rest in dotted]
        worded = [name for clue in self.clues.word if clue.pattern.search(text) for name in self.present(clue.packages)]
        known = self._packages_of_rules - {"python"}
        return self.suspects(name for name in (*named, *bare, *worded) if name in known or name in worded)

    def present(self, alternatives: Iterable[str]) -> list[str]:
        """Of packages that could each be meant, those that took part; all of them if none is seen."""
        names = list(alternatives)
        seen = [name for name in names if name in self.packages_in_frames]
        return seen or [name for name in names if name in self.versions] or names

    def being_built(self, event: Event) -> str | None:
        """The package whose failed build printed this. uv names it before the build's output, and pip after."""
        if self.build is None or self.build.recovered or event.is_warning:
            return None
        return self.build.package if event.line <= self.build.event.line or "[stderr]" in self.log.text else None

    def details(self, event: Event) -> ErrorDetails:
        details = error_details(self.log.chain_text(event), event.kind)
        missing, built = self.missing(event), self.being_built(event)
        frames = (frame for linked in reversed(self.log.chain_of(event)) for frame in reversed(linked.frames))
        return replace(
            details,
            files=tuple(dict.fromkeys(frame.path for frame in frames)),
            missing_modules=(missing.name,) if missing and missing.kind == "module" else (),
            failed_builds=(built,) if built else details.failed_builds,
        )

    def asks_for_own_name(self, event: Event, missing: Missing) -> str | None:
        """The installed package whose code names something of its own that it lacks, as no one release would."""
        frame = event.caller
        if frame is None or not frame.is_installed or not missing.module:
            return None
        # A loader is handed the name as a string.
        named = missing.name.rpartition(".")[2] in re.findall(r"\w+", frame.code)
        if not named and (frame.code or re.search("load|import|make|spec|pickle|serial|restore", frame.function)):
            return None
        package = self.package_at(frame.path)
        owner = self.package_of(missing.module) or canonicalize_name(missing.module.partition(".")[0])
        return package if package == owner else None
