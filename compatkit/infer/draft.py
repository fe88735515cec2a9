"""A request in the making, with the reason for each part. Every change gives a new one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Generic, Literal, TypeVar

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatkit.infer.reason import Reason
from compatkit.matrix.manifest import MANIFEST_NAME

T = TypeVar("T")
# Who set a limit. Only the user's is never given up.
Origin = Literal["user", "authors", "code", "modern", "run"]


@dataclass(frozen=True)
class Chosen(Generic[T]):
    value: T
    reason: Reason


@dataclass(frozen=True)
class Limit:
    specifier: SpecifierSet
    origin: Origin
    reason: Reason


@dataclass(frozen=True)
class Need:
    name: str
    reason: Reason
    extras: frozenset[str] = frozenset()
    # The command may well run without it.
    optional: bool = False


@dataclass(frozen=True)
class Draft:
    """Packages go by the names that rules use, so that `opencv-python` stands for its headless build too."""

    needs: Mapping[str, Need] = field(default_factory=dict)
    # `python` is among the keys.
    limits: Mapping[str, tuple[Limit, ...]] = field(default_factory=dict)
    python: Chosen[str] | None = None
    as_of: Chosen[date] | None = None
    carla: Chosen[Version] | None = None
    shims: Mapping[str, Reason] = field(default_factory=dict)
    paths: Mapping[Path, Reason] = field(default_factory=dict)
    prefers: Mapping[str, Chosen[Version]] = field(default_factory=dict)
    # Why a package, or what the authors said of it, was given up.
    given_up: Mapping[str, str] = field(default_factory=dict)

    def allowed(self, key: str, *origins: Origin) -> SpecifierSet:
        """What the limits of these origins allow, or all the limits if none is named."""
        total = SpecifierSet()
        for limit in self.limits.get(key, ()):
            if not origins or limit.origin in origins:
                total &= limit.specifier
        return total

    def requirement(self, key: str) -> Requirement:
        requirement = Requirement(self.needs[key].name)
        requirement.extras, requirement.specifier = set(self.needs[key].extras), self.allowed(key)
        return requirement

    def needing(self, key: str, need: Need) -> Draft:
        if known := self.needs.get(key):
            is_surer = known.optional and not need.optional
            # That the manifest has a package says least about why.
            is_listed = known.reason.path is not None and known.reason.path.name == MANIFEST_NAME
            reason = need.reason if is_surer or is_listed else known.reason
            need = Need(known.name, reason, known.extras | need.extras, known.optional and need.optional)
        return replace(self, needs={**self.needs, key: need})

    def without(self, key: str, why: str) -> Draft:
        needs = {other: need for other, need in self.needs.items() if other != key}
        return replace(self, needs=needs, given_up={**self.given_up, key: why})

    def limited(self, key: str, limit: Limit) -> Draft:
        """A limit that says nothing new is left out, and one that it makes redundant goes."""
        if not limit.specifier or (
            self.allowed(key) and self.allowed(key).is_subset(limit.specifier) and limit.origin != "user"
        ):
            return self
        kept = (
            e
            for e in self.limits.get(key, ())
            if e.origin != limit.origin or not limit.specifier.is_subset(e.specifier)
        )
        return replace(self, limits={**self.limits, key: (*kept, limit)})

    def loosened(self, key: str, why: str, *origins: Origin) -> Draft:
        kept = tuple(limit for limit in self.limits.get(key, ()) if limit.origin not in origins)
        prefers = {other: pin for other, pin in self.prefers.items() if other != key}
        if kept == self.limits.get(key, ()) and prefers == self.prefers:
            return self
        return replace(self, limits={**self.limits, key: kept}, prefers=prefers, given_up={**self.given_up, key: why})

    def shimmed(self, shim: str, reason: Reason) -> Draft:
        return replace(self, shims={shim: reason, **self.shims})

    def dated(self, day: date | None, why: str) -> Draft:
        return replace(self, as_of=Chosen(day, Reason(why)) if day and day < date.today() else None)
