"""The one place where an action becomes a sentence and a shell command, and a rule a finding with its fixes."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal

from packaging.requirements import Requirement
from packaging.specifiers import Specifier

from compatkit.core.files import text_sha256
from compatkit.diagnose.finding import (
    Action,
    AddPackages,
    EnableShim,
    Finding,
    Fix,
    Location,
    Manual,
    PinVersion,
    Reinstall,
    SupplyAsset,
    Upgrade,
    UsePython,
    UseSimulator,
)
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.installs import InstallPlan, plan_install
from compatkit.matrix.manifest import for_variant
from compatkit.matrix.proofs import current_record
from compatkit.matrix.ranges import Move, ways_out
from compatkit.matrix.request import name_of, selector_specifier
from compatkit.matrix.rules import CLIENT_OF, Rule, Severity, Versions

# Who changes the environment: pip, or `compatkit resolve` where there is a compatkit.toml.
Installer = Literal["pip", "compatkit"]

# Names that rules treat as packages, though pip cannot change them.
_NOT_PACKAGES = {"python": "Python", "carla-server": "the CARLA server"}
_VERBS = {"up": "Upgrade", "down": "Downgrade", None: "Change"}
# Where there is no manifest, naming the folder has the rest of the environment inferred from its code.
_RESOLVE = {"pip": "compatkit resolve .", "compatkit": "compatkit resolve"}
# A package or a simulator alone would pick a stack, without the project's other packages.
_RESOLVE_WITH = _RESOLVE | {"pip": "compatkit resolve . --infer"}
_BARE = re.compile(r"[\w./-]+", re.ASCII)
# Double quotes are the only ones that cmd, PowerShell and POSIX shells all understand.
_SAFE_IN_DOUBLE_QUOTES = re.compile(r"(?:[\w./()\[\],<>=~*+ -]|!=)+", re.ASCII)


def offer(summary: str, action: Action, installer: Installer = "pip") -> Fix:
    return Fix(summary, command_for(action, installer), action)


def install_fix(summary: str, requirements: Sequence[str], installer: Installer = "pip") -> Fix:
    return offer(summary, AddPackages(tuple(requirements)), installer)


def move_fix(move: Move, installer: Installer = "pip", *, because: str = "") -> Fix:
    """One change of version. `because` continues its sentence."""
    summary = f"{_VERBS[move.direction]} {_NOT_PACKAGES.get(move.name, move.name)} to {move.specifier}{because}."
    return offer(summary, version_change(move.name, move.specifier), installer)


def command_for(action: Action, installer: Installer = "pip") -> str | None:
    match action:
        case PinVersion(name, specifier):
            return install_command([name + specifier], installer)
        case AddPackages(requirements) | SupplyAsset(requirements):
            return install_command(requirements, installer)
        case Upgrade(name) if name not in (*_NOT_PACKAGES, "system"):
            managed = installer == "compatkit"
            return "compatkit resolve --upgrade" if managed else f"python -m pip install --upgrade {quote(name)}"
        case Reinstall(name, version):
            wanted = quote(f"{name}=={version}" if version else name)
            return f"python -m pip install --force-reinstall --no-deps --no-cache-dir {wanted}"
        case EnableShim(shim, environment):
            return f"compatkit shims enable {quote(shim)}" + (f" --env {quote(environment)}" if environment else "")
        # pip can neither change its interpreter nor fetch the clients that ship only with a simulator.
        case UsePython(selector):
            return f"{_RESOLVE[installer]} --python {quote(selector)}"
        case UseSimulator(name, selector):
            return f"{_RESOLVE_WITH[installer]} --{name} {quote(selector)}"
    return None


def workable(
    fixes: Iterable[Fix], catalog: Catalog, installer: Installer, versions: Versions | None = None
) -> tuple[Fix, ...]:
    """The fixes, with commands that work when they are pasted. `compatkit resolve` sees to that by itself.

    A fix that this Python cannot take goes after those that keep the environment.
    """
    if installer != "pip":
        return tuple(fixes)
    python, kept, put_off = (versions or {}).get("python"), [], []
    for fix in fixes:
        wanted = _requirements_of(fix.action)
        if not wanted or fix.command != install_command(wanted):
            kept.append(fix)
            continue
        plan = plan_install(catalog, wanted, versions)
        command, limit = _planned_command(plan), plan.python_limit
        if limit and python and python >= limit:
            options = "".join(f" --with {quote(requirement)}" for requirement in wanted)
            command = f"{_RESOLVE['pip']} --python {quote(f'<{limit}')}{options}"
            note = f" It has no wheel for Python {python.major}.{python.minor}, so this makes a new environment."
            put_off.append(replace(fix, summary=fix.summary.removesuffix(note) + note, command=command))
        else:
            note = f" It needs Python <{limit}." if limit and not python else ""
            kept.append(replace(fix, summary=fix.summary.removesuffix(note) + note, command=command))
    direct = [fix for fix in kept if not fix.indirect] if put_off else kept
    return (*direct, *put_off, *(fix for fix in kept if fix not in direct))


def _requirements_of(action: Action) -> Sequence[str]:
    if isinstance(action, PinVersion):
        return [action.name + action.specifier]
    return action.requirements if isinstance(action, AddPackages) else ()


def _planned_command(plan: InstallPlan) -> str:
    words = " ".join(map(quote, plan.requirements))
    if plan.conda:
        return f"conda install -c conda-forge {words}"
    if plan.build_tools:
        return f"{install_command(plan.build_tools)} && python -m pip install --no-build-isolation {words}"
    return install_command(plan.requirements)


def aimed_at(variant: str, findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The findings, with fixes whose commands change that variant of the project."""

    def aimed(fix: Fix) -> Fix:
        return replace(fix, command=fix.command and for_variant(fix.command, variant))

    return tuple(replace(finding, fixes=tuple(map(aimed, finding.fixes))) for finding in findings)


def install_command(requirements: Sequence[str], installer: Installer = "pip") -> str:
    if installer == "compatkit":
        return "compatkit resolve " + " ".join(f"--with {quote(requirement)}" for requirement in requirements)
    return "python -m pip install " + " ".join(map(quote, requirements))


def resolve_command(requirement: str, installer: Installer) -> str:
    return f"{_RESOLVE_WITH[installer]} --with {quote(requirement)}"


def quote(word: str) -> str:
    """`word` as one argument of a shell command."""
    if _BARE.fullmatch(word):
        return word
    return f'"{word}"' if _SAFE_IN_DOUBLE_QUOTES.fullmatch(word) else shlex.quote(word)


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
    original, rule = rule, rule.as_inherited(versions or ())
    known = [f"{name} {versions[name]}" for name in rule.packages if versions and name in versions]
    record = current_record(catalog, original)
    found = f"Found {' with '.join(known)}." if known else ""
    return Finding(
        rule=rule.id,
        severity=severity or rule.severity,
        culprits=rule.culprits or rule.packages,
        message=" ".join(filter(None, [detail, rule.why, found])).replace("\n ", "\n"),
        fixes=workable(obtainable(rule_fixes(rule, installer), catalog), catalog, installer, versions),
        location=location,
        source=rule.source,
        proven=record is not None,
        # The fork cannot take the fix that was tried, if that was a change of version.
        fix_proven=(rule is original or rule.fix_first) and has_proven_fix(original, catalog),
        proof_limits=record.limits if record else (),
    )


def obtainable(fixes: Iterable[Fix], catalog: Catalog) -> tuple[Fix, ...]:
    """`fixes`, with no command for a CARLA release that `resolve` would refuse."""

    def is_refused(action: Action) -> bool:
        if not (isinstance(action, UseSimulator) and action.name in CLIENT_OF.values() and action.selector):
            return False
        from compatkit.matrix.carla import is_known_release

        return not is_known_release(catalog, action.selector)

    by_hand = " compatkit has no client of that release: take the one that comes with the simulator."
    return tuple(Fix(fix.summary + by_hand) if is_refused(fix.action) else fix for fix in fixes)


def first_fix(rule: Rule, catalog: Catalog) -> Fix | None:
    """What a user of pip is told to do first."""
    return next(iter(workable(obtainable(rule_fixes(rule), catalog), catalog, "pip")), None)


def fix_on_record(rule: Rule, fix: Fix) -> str:
    """How a proof's record names the fix that it tried, so that another fix does not inherit the proof."""
    edit = f"probe-edit {text_sha256(repr(rule.probe_edit))[:12]}" if rule.probe_edit else ""
    commands = f"probe-commands {text_sha256(rule.probe_commands)[:12]}" if rule.probe_commands else ""
    return "; ".join(filter(None, [fix.command, edit, commands]))


def has_proven_fix(rule: Rule, catalog: Catalog) -> bool:
    record = current_record(catalog, rule)
    fix = first_fix(rule, catalog) if record and record.fix else None
    return bool(record and fix and record.fix == fix_on_record(rule, fix))


def rule_fixes(rule: Rule, installer: Installer = "pip") -> Iterator[Fix]:
    # A step written for this one rule knows better than a pin derived from its range.
    if rule.install:
        yield offer(rule.fix or "Install this.", _installing(rule.install, rule.licence), installer)
    elif rule.command:
        yield Fix(rule.fix or "Run this.", rule.command, _meant_by(rule.command, rule.licence))
    elif rule.shim and rule.shim_first:
        yield offer(rule.fix or "Let a shim bridge these versions.", EnableShim(rule.shim))
    elif rule.fix and rule.fix_first:
        yield Fix(rule.fix)
    for move in ways_out(rule.breaks) if rule.breaks else ():
        good = rule.proof.good if rule.proof and rule.proof.good in Specifier(move.specifier) else None
        yield move_fix(move, installer, because=f", such as {good}" if good else "")
    if rule.fix and not (rule.install or rule.command or rule.fix_first or rule.shim_first):
        yield Fix(rule.fix)
    if rule.shim and not rule.shim_first:
        yield offer("Keep these versions and let a shim bridge them.", EnableShim(rule.shim))
    for condition in rule.when if rule.breaks else ():
        moves = ways_out(condition)
        for move in [move for move in moves if move.direction == "up"] or moves:
            yield replace(move_fix(move, installer, because=" instead"), indirect=True)


def version_change(name: str, specifier: str) -> Action:
    """The action that holds to a range whatever rules know by this name."""
    if name == "python":
        return UsePython(specifier)
    if name in CLIENT_OF.values():
        return UseSimulator(name, specifier)
    return Manual() if name in CLIENT_OF else PinVersion(name, specifier)


def _installing(requirements: Sequence[Requirement], licence: str | None) -> Action:
    texts, (first, *others) = tuple(map(str, requirements)), requirements
    if licence:
        return SupplyAsset(texts, licence)
    if first.specifier and not (others or first.extras):
        return version_change(name_of(first), str(first.specifier))
    return AddPackages(texts)


def _meant_by(command: str, licence: str | None) -> Action:
    """A lab's own rule may spell as a command what `install` or `shim` would say."""
    try:
        match shlex.split(command):
            case ["compatkit", "shims", "enable", shim]:
                return EnableShim(shim)
            case ["compatkit", "resolve", "--with", _, *_] as words:
                return _installing([Requirement(word) for word in words[3::2]], licence)
            case ["compatkit", "resolve", "--python" | "--carla" as option, selector]:
                return version_change(option.removeprefix("--"), str(selector_specifier(selector)))
            case ["python", "-m", "pip", "install", *words] if words:
                return _installing([Requirement(word) for word in words], licence)
    except ValueError:
        pass  # It has options, or is no command that compatkit could carry out.
    return Manual()
