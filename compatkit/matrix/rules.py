"""Rules: what does not work, why, and how it shows."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, lru_cache
from typing import Literal

import packaging
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from compatkit.core import memory
from compatkit.core.errors import InputError
from compatkit.matrix.catalog import Catalog, Source, by_name
from compatkit.matrix.platforms import Platform
from compatkit.matrix.ranges import Holds, within

Severity = Literal["error", "warning", "info"]

# Normalised distribution names to versions; `python`, `carla` and `carla-server` count as names.
Versions = Mapping[str, Version]
# The same, where some are known only as ranges.
Allowed = Mapping[str, Version | SpecifierSet]
# Rules know a simulator's server by a name of its own. Each is mapped to its client's.
CLIENT_OF = {"carla-server": "carla"}


def meets(condition: Requirement, allowed: Allowed, *, complete: bool = True) -> Holds:
    """One condition's part in `Rule.evaluate`."""
    name = canonicalize_name(condition.name)
    # Until a server is seen, the client says which one the project is meant for.
    versions = allowed.get(name, allowed.get(CLIENT_OF.get(name, name)))
    if versions is None:
        return Holds.NEVER if complete else Holds.MAYBE
    return within(versions, condition.specifier)


def holds(requirement: Requirement, versions: Versions) -> bool:
    return meets(requirement, versions) is Holds.ALWAYS


@dataclass(frozen=True)
class Proof:
    """The environments in which a rule's probe must pass and fail."""

    # Neighbouring releases of the package in `breaks`, on either side of its boundary. Neither, if it has none;
    # `bad` alone, if no good one can be had.
    good: str = ""
    bad: str = ""
    python: str | None = None
    with_: tuple[Requirement, ...] = ()
    # The newest that any package may be, unless it is pinned here.
    as_of: date | None = None
    # Another build of the package to install in its place, such as a smaller one.
    package: str | None = None
    # The environment is one of conda's, with these packages; or compatkit's own for this simulator.
    conda: tuple[str, ...] = ()
    simulator: str | None = None
    # Shell commands that make the system what the rule describes. They, the fix and the probe then run in one shell.
    before: str | None = None
    # Whether that shell has the network, as an installer needs.
    online: bool = False
    # Whether the probe talks to compatkit's stand-in for a CARLA server.
    stand_in: bool = False

    def __post_init__(self) -> None:
        for key, text in (("good", self.good), ("bad", self.bad), ("python", self.python)):
            try:
                Version(text or "0")
            except InvalidVersion:
                raise ValueError(f'{key}: expected a version such as "1.2.0", found {text!r}.') from None
        if self.online and self.stand_in:
            raise ValueError("stand-in: it needs a network of its own, so leave out `online`.")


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
    # True where programs also print the symptom and carry on, as they do on finding no GPU. It then counts only
    # as an exception's message, or as the end of the log.
    only_as_failure: bool = False
    # True where the program waits for ever after a `symptom`, so that a contained run need not.
    hangs: bool = False
    # In source: `numpy.bool`, a keyword `ray.init(redis_password)`, any object's method `*.set_velocity`.
    uses: tuple[str, ...] = ()
    # The modules that it is confined to. `check` is silent on code that imports their package and none of them.
    concerns: tuple[str, ...] = ()
    # In source and configs: whole string values, such as environment ids.
    strings: tuple[str, ...] = ()
    fix: str | None = None
    # True where changing the code is what people do, so that it is offered before any change of version.
    fix_first: bool = False
    # What `fix` comes to: requirements, which `revive` can try by itself, or a command for a person to run.
    install: tuple[Requirement, ...] = ()
    command: str | None = None
    # Terms that the user takes on with `install`, so that it is never done unasked.
    licence: str | None = None
    shim: str | None = None
    # True where no release that can be had is a way out, so that `fix` is to enable the shim.
    shim_first: bool = False
    probe: str | None = None
    # `fix` as a change to the probe: a text in it, and what takes its place.
    probe_edit: tuple[str, ...] = ()
    # `fix` as shell commands, where it is in words. They include the rule's `command`, if it has one.
    probe_commands: str | None = None
    # A program that is run first, on the good release, and saves the files that the probe loads.
    probe_saves: str | None = None
    proof: Proof | None = None
    # Packages whose presence cures the break.
    without: tuple[str, ...] = ()
    # A fork made after the break, which has it in every release and counts where the original is absent.
    inherited_by: str | None = None

    def __post_init__(self) -> None:
        if self.kind != "setup" and self.breaks is None:
            raise ValueError(f"breaks: missing; a {self.kind} rule needs it.")
        if self.install and self.command:
            raise ValueError("command: give either this or `install`.")
        if self.proof and not self.probe:
            raise ValueError("probe: missing; a proof needs it.")
        if self.proof and self.breaks is None and (self.proof.good or self.proof.bad):
            raise ValueError("breaks: missing; a proof needs it.")
        if self.proof and self.breaks and self.breaks.specifier and not self.proof.bad:
            raise ValueError("proof: expected `good` and `bad`, the releases on either side of `breaks`.")
        if self.probe_edit and (len(self.probe_edit) != 2 or self.probe_edit[0] not in (self.probe or "")):
            raise ValueError("probe-edit: expected a text that is in `probe`, and its replacement.")
        if self.probe_commands and (self.command or "") not in self.probe_commands:
            raise ValueError("probe-commands: expected the rule's `command` among them.")
        if self.probe_commands and self.proof and self.proof.before is None:
            raise ValueError("proof.before: missing; `probe-commands` needs it.")
        if self.shim_first and (not self.shim or self.install or self.command or self.fix_first):
            raise ValueError("shim-first: expected a `shim`, and no `install`, `command` or `fix-first`.")
        if self.fix_first and not self.fix:
            raise ValueError("fix: missing; `fix-first` needs it.")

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
    def is_catch_all(self) -> bool:
        """Such as the rule for any unset variable, which must not hide what is known of one variable."""
        return self.kind == "setup" and self.severity == "info"

    @property
    def conditions(self) -> tuple[Requirement, ...]:
        """All that must hold for the break to happen, `breaks` first."""
        return (self.breaks, *self.when) if self.breaks else self.when

    @property
    def packages(self) -> tuple[str, ...]:
        """The names in its conditions, the one in `breaks` first."""
        return tuple(dict.fromkeys(canonicalize_name(condition.name) for condition in self.conditions))

    def evaluate(self, allowed: Allowed, platform: Platform | None = None, *, complete: bool = True) -> Holds:
        """Whether these versions or ranges have the break. A usage rule also needs code that meets it.

        `complete` says that a package which `allowed` does not name is absent. Otherwise it may yet come in as
        another's dependency, and so break the rule or cure it.
        """
        if self.platforms and platform and platform not in self.platforms:
            return Holds.NEVER
        if any(canonicalize_name(cure) in allowed for cure in self.without):
            return Holds.NEVER
        inherited = self.is_inherited(allowed)
        # Versions say nothing for a rule that blames none.
        ceiling = Holds.MAYBE if self.breaks is None else Holds.ALWAYS
        if not complete and (self.without or inherited):
            ceiling = min(ceiling, Holds.LIKELY)
        conditions = self.when if inherited else self.conditions
        return min([ceiling, *(meets(condition, allowed, complete=complete) for condition in conditions)])

    def applies(self, versions: Versions, platform: Platform | None = None) -> bool:
        """`evaluate` for a whole environment, where nothing is undecided."""
        return self.evaluate(versions, platform) is Holds.ALWAYS

    def as_inherited(self, installed: Collection[str]) -> Rule:
        """Where only the fork is installed, it is the culprit, and no release of it is a way out."""
        if self.inherited_by and self.is_inherited(installed):
            return replace(self, breaks=Requirement(self.inherited_by), culprits=(), inherited_by=None)
        return self

    def is_inherited(self, versions: Collection[str]) -> bool:
        """Whether the fork stands in for the package in `breaks`."""
        if self.breaks is None or self.inherited_by is None:
            return False
        return canonicalize_name(self.inherited_by) in versions and canonicalize_name(self.breaks.name) not in versions


@dataclass(frozen=True)
class _RuleFile:
    rule: tuple[Rule, ...] = ()


@lru_cache(maxsize=4)
def load_rules(catalog: Catalog) -> dict[str, Rule]:
    """Kept between commands, until a file of rules or the code that decodes them changes."""
    files = (path for source in catalog.sources for path in sorted(source.matrices.glob("rules/*.toml")))
    key = [memory.code_identity(__file__), *map(memory.identity, files)]
    return memory.remembered(lambda: _decoded_rules(catalog), "rules", packaging.__version__, key)


def _decoded_rules(catalog: Catalog) -> dict[str, Rule]:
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
