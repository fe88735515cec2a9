"""Turning a rule into a finding whose fixes can be pasted into a shell."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from packaging.requirements import Requirement
from packaging.specifiers import Specifier
from packaging.version import Version

from compatkit.diagnose.finding import Finding, Fix, Location
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.proofs import is_proven
from compatkit.matrix.request import name_of
from compatkit.matrix.rules import Rule, Severity, Versions

# Who changes the environment: pip, or `compatkit resolve` where there is a compatkit.toml.
Installer = Literal["pip", "compatkit"]
Direction = Literal["up", "down"]

ENABLE_SHIM = "compatkit shims enable"

_OPPOSITES: dict[str, tuple[Direction, str]] = {
    ">=": ("down", "<"),
    ">": ("down", "<="),
    "<=": ("up", ">"),
    "<": ("up", ">="),
}
# Names that rules treat as packages, though pip cannot change them.
_NOT_PACKAGES = {"python": "Python", "carla-server": "the CARLA server"}
_BARE = re.compile(r"[\w./-]+", re.ASCII)
# Double quotes are the only ones that cmd, PowerShell and POSIX shells all understand.
_SAFE_IN_DOUBLE_QUOTES = re.compile(r"(?:[\w./()\[\],<>=~*+ -]|!=)+", re.ASCII)


@dataclass(frozen=True)
class Move:
    """A way out of a range of versions. `direction` is None where the range is all but one release."""

    name: str
    specifier: str
    direction: Direction | None = None

    @property
    def requirement(self) -> str:
        return self.name + self.specifier

    @property
    def phrase(self) -> str:
        verb = {"up": "upgrade", "down": "downgrade", None: "change"}[self.direction]
        return f"{verb} {_NOT_PACKAGES.get(self.name, self.name)} to {self.specifier}"


def rule_finding(
    rule: Rule,
    catalog: Catalog,
    *,
    versions: Versions | None = None,
    location: Location | None = None,
    severity: Severity | None = None,
    detail: str = "",
    installer: Installer = "pip",
) -> Finding:
    """What to tell the user about `rule`. `detail` is a sentence on how it showed, put before the reason."""
    rule = as_inherited(rule, versions or ())
    known = [f"{name} {versions[name]}" for name in packages_of(rule) if versions and name in versions]
    found = f"Found {' with '.join(known)}." if known else ""
    return Finding(
        rule=rule.id,
        severity=severity or rule.severity,
        culprits=rule.culprits or packages_of(rule),
        message=" ".join(filter(None, [detail, rule.why, found])).replace("\n ", "\n"),
        fixes=_rule_fixes(rule, installer),
        location=location,
        source=rule.source,
        proven=None if rule.breaks is None else is_proven(catalog, rule),
    )


def as_inherited(rule: Rule, installed: Collection[str]) -> Rule:
    """Where only the fork is installed, it is the culprit, and no release of it is a way out."""
    if rule.inherited_by and rule.is_inherited(installed):
        return replace(rule, breaks=Requirement(rule.inherited_by), culprits=(), inherited_by=None)
    return rule


def ways_out(requirement: Requirement) -> list[Move]:
    """The nearest ranges outside `requirement`, downwards first."""
    name = name_of(requirement)
    moves = [Move(name, *way) for clause in sorted(requirement.specifier, key=str) for way in _outside(clause)]
    return sorted(moves, key=lambda move: move.direction != "down")


def move_fix(move: Move, installer: Installer = "pip", *, because: str = "") -> Fix:
    """One change of version. `because` continues its sentence."""
    summary = f"{move.phrase[0].upper()}{move.phrase[1:]}{because}."
    if move.name == "carla-server":
        return Fix(summary)
    if move.name in ("python", "carla"):
        # pip can neither change its interpreter nor fetch the clients that ship only with the simulator.
        return Fix(summary, f"compatkit resolve --{move.name} {quote(move.specifier)}")
    return Fix(summary, install_command([move.requirement], installer))


def install_command(requirements: Sequence[str], installer: Installer = "pip") -> str:
    if installer == "compatkit":
        return "compatkit resolve " + " ".join(f"--with {quote(requirement)}" for requirement in requirements)
    return "python -m pip install " + " ".join(map(quote, requirements))


def upgrade_command(name: str, installer: Installer = "pip") -> str | None:
    """Go to the newest release, for when the one that is needed is not known."""
    if name in _NOT_PACKAGES or name == "system":
        return None
    return (
        "compatkit resolve --upgrade" if installer == "compatkit" else f"python -m pip install --upgrade {quote(name)}"
    )


def reinstall_command(name: str, version: Version | None = None) -> str:
    wanted = quote(f"{name}=={version}" if version else name)
    return f"python -m pip install --force-reinstall --no-deps --no-cache-dir {wanted}"


def quote(word: str) -> str:
    """`word` as one argument of a shell command."""
    if _BARE.fullmatch(word):
        return word
    return f'"{word}"' if _SAFE_IN_DOUBLE_QUOTES.fullmatch(word) else shlex.quote(word)


def _rule_fixes(rule: Rule, installer: Installer) -> tuple[Fix, ...]:
    fixes = []
    for move in ways_out(rule.breaks) if rule.breaks else ():
        good = rule.proof.good if rule.proof and rule.proof.good in Specifier(move.specifier) else None
        fixes.append(move_fix(move, installer, because=f", such as {good}" if good else ""))
    if rule.fix or rule.command:
        # A command written for this one rule knows better than a pin derived from its range.
        fixes.insert(0 if rule.command else len(fixes), Fix(rule.fix or "Run this.", rule.command))
    if rule.shim:
        fixes.append(Fix("Keep these versions and let a shim bridge them.", f"{ENABLE_SHIM} {quote(rule.shim)}"))
    if rule.breaks:
        for condition in rule.when:
            moves = ways_out(condition)
            newer = [move for move in moves if move.direction == "up"]
            fixes += [move_fix(move, installer, because=" instead") for move in newer or moves]
    return tuple(fixes)


def packages_of(rule: Rule) -> tuple[str, ...]:
    """The one in `breaks` first."""
    return tuple(dict.fromkeys(map(name_of, rule.conditions)))


def _outside(clause: Specifier) -> list[tuple[str, Direction | None]]:
    # Not VersionRange.complement: being exact about pre-releases, it spells `<3.8` as `!=3.8,<=3.8`.
    if clause.operator in _OPPOSITES:
        direction, operator = _OPPOSITES[clause.operator]
        return [(operator + clause.version, direction)]
    if clause.operator == "!=":
        return [(f"=={clause.version}", None)]
    first = clause.version.removesuffix(".*")
    if clause.operator != "~=" and first == clause.version:
        return [(f"<{first}", "down"), (f">{first}", "up")]
    series = Version(first).release[: -1 if clause.operator == "~=" else None]
    following = ".".join(map(str, (*series[:-1], series[-1] + 1)))
    return [(f"<{first}", "down"), (f">={following}", "up")]
