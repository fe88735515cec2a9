"""Rules: what does not work, why, and how it shows."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Literal

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from compatkit.core.errors import InputError
from compatkit.matrix.catalog import Catalog, Source, by_name
from compatkit.matrix.platforms import Platform

Severity = Literal["error", "warning", "info"]

# Normalised distribution names to versions; `python`, `carla` and `carla-server` count as names.
Versions = Mapping[str, Version]


def holds(requirement: Requirement, versions: Versions) -> bool:
    version = versions.get(canonicalize_name(requirement.name))
    return version is not None and requirement.specifier.contains(version, prereleases=True)


@dataclass(frozen=True)
class Proof:
    """The two environments in which a rule's probe must pass and fail."""

    # Neighbouring releases of the package in `breaks`, on either side of its boundary.
    good: str
    bad: str
    python: str | None = None
    with_: tuple[Requirement, ...] = ()
    # The newest that any package may be, unless it is pinned here.
    as_of: date | None = None
    # Another build of the package to install in its place, such as a smaller one.
    package: str | None = None

    def __post_init__(self) -> None:
        for key, text in (("good", self.good), ("bad", self.bad), ("python", self.python or "3")):
            try:
                Version(text)
            except InvalidVersion:
                raise ValueError(f'{key}: expected a version such as "1.2.0", found {text!r}.') from None


@dataclass(frozen=True)
class Rule:
    id: str
    why: str
    source: str
    # versions: the combination fails whatever the code does. usage: only code that uses something fails.
    # setup: no version is at fault.
    kind: Literal["versions", "usage", "setup"] = "versions"
    when: tuple[Requirement, ...] = ()
    breaks: Requirement | None = None
    severity: Severity = "error"
    platforms: tuple[Platform, ...] = ()
    # Whom to blame, where that is not just the packages in `breaks` and `when`.
    culprits: tuple[str, ...] = ()
    # In a log: any literal `symptom` or any `pattern`. `context` tells apart rules that share one.
    symptom: tuple[str, ...] = ()
    pattern_: tuple[str, ...] = ()
    context_: tuple[str, ...] = ()
    # False where the program carries on, so that the symptom is noise beside a fatal cause.
    fatal: bool = True
    # True where the program waits for ever after a `symptom`, so that a contained run need not.
    hangs: bool = False
    # In source: `numpy.bool`, a keyword `ray.init(redis_password)`, any object's method `*.set_velocity`.
    uses: tuple[str, ...] = ()
    # In source and configs: whole string values, such as environment ids.
    strings: tuple[str, ...] = ()
    fix: str | None = None
    command: str | None = None
    shim: str | None = None
    probe: str | None = None
    proof: Proof | None = None
    # Packages whose presence cures the break.
    without: tuple[str, ...] = ()
    # A fork made after the break, which has it in every release and counts where the original is absent.
    inherited_by: str | None = None

    def __post_init__(self) -> None:
        if self.kind != "setup" and self.breaks is None:
            raise ValueError(f"breaks: missing; a {self.kind} rule needs it.")
        if self.proof and not self.probe:
            raise ValueError("probe: missing; a proof needs it.")
        if self.proof and self.breaks is None:
            raise ValueError("breaks: missing; a proof needs it.")

    # Compiled on first use: only logs need them, and compiling is a third of the time that loading takes.
    @cached_property
    def pattern(self) -> tuple[re.Pattern[str], ...]:
        return self._compiled(self.pattern_)

    @cached_property
    def context(self) -> tuple[re.Pattern[str], ...]:
        return self._compiled(self.context_)

    def _compiled(self, expressions: tuple[str, ...]) -> tuple[re.Pattern[str], ...]:
        try:
            return tuple(map(re.compile, expressions))
        except re.error as error:
            message = f"Rule {self.id}: {error.pattern!r} is not a regular expression: {error}."
            raise InputError("malformed-file", message, "Correct it, or use `symptom` for literal text.") from error

    @property
    def conditions(self) -> tuple[Requirement, ...]:
        """All that must hold for the break to happen, `breaks` first."""
        return (self.breaks, *self.when) if self.breaks else self.when

    def applies(self, versions: Versions, platform: Platform | None = None) -> bool:
        """Whether these versions have the break. A usage rule also needs code that trips over it."""
        if self.breaks is None or (self.platforms and platform and platform not in self.platforms):
            return False
        if any(canonicalize_name(name) in versions for name in self.without):
            return False
        conditions = self.when if self.is_inherited(versions) else self.conditions
        return all(holds(condition, versions) for condition in conditions)

    def is_inherited(self, versions: Collection[str]) -> bool:
        """Whether the fork stands in for the package in `breaks`."""
        if self.breaks is None or self.inherited_by is None:
            return False
        return canonicalize_name(self.inherited_by) in versions and canonicalize_name(self.breaks.name) not in versions


@dataclass(frozen=True)
class _RuleFile:
    rule: tuple[Rule, ...] = ()


def load_rules(catalog: Catalog) -> dict[str, Rule]:
    files = catalog.documents("rules/*.toml", _RuleFile)
    return by_name(((document, rule.id, rule) for document, file in files for rule in file.rule), "rule")


def rule_sources(catalog: Catalog) -> dict[str, Source]:
    """The folder of matrices from which each rule comes."""
    files = catalog.documents("rules/*.toml", _RuleFile)
    return {rule.id: document.source for document, file in files for rule in file.rule}


def broken_rules(catalog: Catalog, versions: Versions, platform: Platform | None = None) -> list[Rule]:
    """The rules that these versions break by themselves."""
    rules = load_rules(catalog).values()
    return [rule for rule in rules if rule.kind == "versions" and rule.applies(versions, platform)]
