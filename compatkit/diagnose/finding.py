"""What `check`, `explain` and a failed run report: findings, their fixes, and the action behind each fix.

Everything here is plain data. `diagnose/fixes.py` puts an action into words, and `revive` applies it.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from compatkit.matrix.rules import Severity

# Such a field is for compatkit's own modules. It is left out of --json, and is no part of the public API.
_INTERNAL = {"internal": True}


@dataclass(frozen=True)
class PinVersion:
    name: str
    specifier: str


@dataclass(frozen=True)
class AddPackages:
    # Each may have extras and a specifier.
    requirements: tuple[str, ...]


@dataclass(frozen=True)
class Upgrade:
    """Go to the newest release, for when the one that is needed is not known."""

    name: str


@dataclass(frozen=True)
class Reinstall:
    name: str
    version: str = ""


@dataclass(frozen=True)
class EnableShim:
    shim: str
    # The environment's folder, where it is not the current project's.
    environment: str | None = None


@dataclass(frozen=True)
class UsePython:
    # A version, a prefix or a specifier, as `selector_specifier` reads it.
    selector: str


@dataclass(frozen=True)
class UseSimulator:
    name: str
    selector: str


@dataclass(frozen=True)
class SupplyAsset:
    """Install packages that bring files under a licence, which only the user may accept."""

    requirements: tuple[str, ...]
    licence: str


@dataclass(frozen=True)
class Manual:
    """A step that only a person can take."""


Action = PinVersion | AddPackages | Upgrade | Reinstall | EnableShim | UsePython | UseSimulator | SupplyAsset | Manual


@dataclass(frozen=True)
class Fix:
    summary: str
    command: str | None = None
    action: Action = field(default=Manual(), compare=False, metadata=_INTERNAL)
    # It moves a package that the broken one merely goes with, which changes more than the other fixes do.
    indirect: bool = field(default=False, compare=False, metadata=_INTERNAL)


@dataclass(frozen=True)
class Location:
    path: str
    line: int | None = None


@dataclass(frozen=True)
class RefusedKeyword:
    # The installed module that made the call, and what it called.
    module: str
    callee: str
    keyword: str


@dataclass(frozen=True)
class ErrorDetails:
    """What an error in a log says, as data. Where there can be several, the latest comes first."""

    # The exception's class, without its module.
    exception: str = ""
    # The files in the tracebacks, as printed but with forward slashes.
    files: tuple[str, ...] = ()
    missing_modules: tuple[str, ...] = ()
    refused_keyword: RefusedKeyword | None = None
    # The requirements in advice such as "pip install gym[box2d]". A log is no reason to trust them.
    asks_to_install: tuple[str, ...] = ()
    # The packages whose build from source failed.
    failed_builds: tuple[str, ...] = ()
    # The attribute, imported name or keyword that the last such error misses.
    missing_name: str = ""


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    culprits: tuple[str, ...]
    message: str
    fixes: tuple[Fix, ...] = ()
    location: Location | None = None
    source: str | None = None
    # Whether a probe showed the symptom and the boundary; None where no rule of the matrices is behind the finding.
    proven: bool | None = None
    # The name or id in the source that it is about, such as `gym.wrappers.Monitor`.
    subject: str = field(default="", compare=False, repr=False, metadata=_INTERNAL)
    details: ErrorDetails = field(default=ErrorDetails(), compare=False, repr=False, metadata=_INTERNAL)
    # Whether the rule's first fix then cured the probe.
    fix_proven: bool | None = None
    # What that proof falls short in: "stand-in" and "boundary".
    proof_limits: tuple[str, ...] = ()
