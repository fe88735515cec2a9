"""From a log to the causes of its failures: gather the possible ones, then put the fatal one first."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from enum import IntEnum
from typing import IO, TYPE_CHECKING

from packaging.specifiers import SpecifierSet

from compatkit.core.errors import InputError
from compatkit.diagnose.finding import Finding, Fix, PinVersion
from compatkit.diagnose.fixes import Installer, workable
from compatkit.diagnose.logs.context import Cause, Certainty, LogContext
from compatkit.diagnose.logs.events import Event, Log
from compatkit.diagnose.logs.installers import installer_causes
from compatkit.diagnose.logs.lookups import with_releases
from compatkit.diagnose.logs.names import missing_name_cause, shadowing_cause
from compatkit.diagnose.logs.reading import read_log
from compatkit.diagnose.logs.rules import rule_causes
from compatkit.diagnose.simulators import simulator_checks
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.platforms import Platform
from compatkit.matrix.ranges import Holds, within
from compatkit.matrix.rules import Severity, Versions, load_rules

if TYPE_CHECKING:
    from compatkit.index.client import Index

_MOST_FAILURES = 200

# A program that prints this many ordinary lines after an exception, and then raises another, survived the first.
_LINES_OF_LIFE = 25
_MOST_FINDINGS = 8
_GRAVITY: list[Severity] = ["info", "warning", "error"]


class _Role(IntEnum):
    """An event's part in the failure of the run."""

    CONSEQUENCE = 0
    WARNING = 1
    SURVIVED = 2
    FATAL = 3


def explain_log(
    log: str | IO[bytes] | IO[str],
    catalog: Catalog,
    *,
    versions: Versions | Callable[[Log], Versions | None] | None = None,
    platform: Platform | None = None,
    index: Index | Callable[[], Index] | None = None,
    installer: Installer = "pip",
    may_be_empty: bool = True,
) -> list[Finding]:
    """The fatal cause first, then the noise; nothing for a log without a failure.

    `versions` is the whole environment: a rule that it contradicts, or whose package it lacks, is not blamed.
    A function in its place is given the log, and says which environment that is from.
    Without an `index`, names that no rule knows are looked up only in the shipped records of releases. A function
    in its place is called only when it is needed.
    """
    text = read_log(log, [symptom for rule in load_rules(catalog).values() for symptom in rule.symptom])
    if not may_be_empty and not text.strip():
        raise InputError(
            "empty-log", "The log is empty.", "Errors go to standard error: `python train.py 2>&1 | compatkit explain`."
        )
    read = Log(text, catalog)
    context = LogContext(read, catalog, versions(read) if callable(versions) else versions, platform, installer)
    ranked = _ranked(context.log, _possible_causes(context))
    if ranked:
        get_index = index if index is None or callable(index) else lambda: index
        ranked[0] = replace(ranked[0], finding=with_releases(context, ranked[0], get_index))
    return [_finished(context, cause) for cause in ranked]


def _finished(context: LogContext, cause: Cause) -> Finding:
    """With its details, and with only such fixes as change something and can be pasted."""
    fixes = [fix for fix in cause.finding.fixes if not _changes_nothing(context, fix)] or cause.finding.fixes
    pasted = workable(fixes, context.catalog, context.installer, context.certain_versions)
    return replace(cause.finding, fixes=pasted, details=context.details(cause.event))


def _changes_nothing(context: LogContext, fix: Fix) -> bool:
    if not isinstance(fix.action, PinVersion) or (shown := context.ranges.get(fix.action.name)) is None:
        return False
    return within(shown, SpecifierSet(fix.action.specifier)) is Holds.ALWAYS


def _possible_causes(context: LogContext) -> list[Cause]:
    """The first source that is sure about an event settles it."""
    failures = _worth_examining(context.log.failures)
    found = [cause for event in failures if (cause := shadowing_cause(context, event))]
    found += (cause for simulator in simulator_checks() for cause in simulator.log_causes(context))
    for causes in (rule_causes(context, failures), installer_causes(context)):
        settled = {each.event for each in found if each.certainty is Certainty.KNOWN}
        found += (each for each in causes if each.event not in settled)
    settled_chains = {each.event.chain for each in found if each.certainty is Certainty.KNOWN}
    if unsettled := [event for event in failures if event.chain not in settled_chains]:
        from compatkit.diagnose.logs.messages import cause_by_wording

        found += (missing_name_cause(context, event) or cause_by_wording(context, event) for event in unsettled)
    return [_with_package_being_built(context, cause) for cause in found]


def _worth_examining(failures: list[Event]) -> list[Event]:
    """Workers repeat one another, so one of each kind is enough. Of a flood, the late exceptions are kept."""
    kinds = {(event.headline, event.speaker != ""): event for event in failures}.values()
    return sorted(kinds, key=lambda event: (bool(event.frames), bool(event.name), event.line))[-_MOST_FAILURES:]


def _with_package_being_built(context: LogContext, cause: Cause) -> Cause:
    """A missing compiler or header is the system's fault, but the package that needs it can be changed too."""
    finding, package = cause.finding, context.being_built(cause.event)
    if package and finding.culprits and package not in finding.culprits:
        return replace(cause, finding=replace(finding, culprits=(*finding.culprits, package)))
    return cause


def _ranked(log: Log, causes: Iterable[Cause]) -> list[Cause]:
    """One cause for each chain of exceptions and cause, with the severity that its place deserves."""
    best = _best_of_each_chain(log, causes)
    last_raised = max(
        (each.event.chain for each in best if each.event.frames and _role(log, each, 0) is _Role.FATAL), default=0
    )
    roles = {id(each): _role(log, each, last_raised) for each in best}
    best.sort(key=lambda each: (roles[id(each)], *_strength(each), each.event.chain), reverse=True)
    ranked: list[Cause] = []
    for each in best:
        if each.is_vague:
            if ranked and (each.certainty is Certainty.GUESSED or any(_explains(earlier, each) for earlier in ranked)):
                continue
            firmer = next((other for other in best if _explains(other, each)), each)
            roles[id(firmer)], each = roles[id(each)], firmer
        if not any(_same_cause(each, earlier) for earlier in ranked):
            ceiling = _ceiling(each, roles[id(each)], ranked[0] if ranked else None)
            severity = min(each.finding.severity, ceiling, key=_GRAVITY.index)
            ranked.append(replace(each, finding=replace(each.finding, severity=severity)))
    return ranked[:_MOST_FINDINGS]


def _best_of_each_chain(log: Log, causes: Iterable[Cause]) -> list[Cause]:
    """All that is known about a chain; failing that, the best that can be said about its root."""
    chains: dict[int, list[Cause]] = {}
    for cause in causes:
        chains.setdefault(cause.event.chain, []).append(cause)
    best = []
    for found in chains.values():
        found.sort(
            key=lambda each: (
                each.certainty,
                not log.is_consequence(each.event),
                _GRAVITY.index(each.finding.severity),
                bool(each.finding.culprits),
                -each.event.line,
            ),
            reverse=True,
        )
        best += [found[0], *(each for each in found[1:] if each.certainty is Certainty.KNOWN)]
    return best


def _role(log: Log, cause: Cause, last_raised: int) -> _Role:
    event = cause.event
    # What an installer said on its way to success stopped nothing.
    if event.is_warning or log.precedes_install(event):
        return _Role.WARNING
    unknown = cause.is_vague and cause.certainty is Certainty.GUESSED
    # A log record at the level ERROR says less than any exception.
    if unknown and (log.is_consequence(event) or not (event.name or event.frames or cause.finding.source)):
        return _Role.CONSEQUENCE
    if not cause.fatal or log.is_survived(event):
        return _Role.SURVIVED
    outlived = event.name and log.ordinary_lines(event.line, last_raised) >= _LINES_OF_LIFE
    return _Role.SURVIVED if outlived else _Role.FATAL


def _strength(cause: Cause) -> tuple[bool, bool, Certainty]:
    """One process's wrong version makes others time out and lose connections, never the other way round."""
    firm = cause.certainty > Certainty.GUESSED
    return firm and bool(cause.finding.culprits), firm or cause.finding.severity != "info", cause.certainty


def _explains(firm: Cause, vague: Cause) -> bool:
    """A firm finding against the very package in which an unknown error arose most likely explains that too."""
    related = set(firm.finding.culprits[:1]) & set(vague.finding.culprits)
    deprecation = firm.event.kind.endswith(("DeprecationWarning", "FutureWarning"))
    return bool(related) and firm.fatal and not firm.is_vague and not deprecation


def _same_cause(one: Cause, other: Cause) -> bool:
    return one.finding.rule == other.finding.rule and (
        one.finding.source is not None or one.finding.culprits == other.finding.culprits
    )


def _ceiling(cause: Cause, role: _Role, leader: Cause | None) -> Severity:
    if leader and leader.finding.severity == "info":
        return "info"  # The run did not fail because of a version, so no version is an error or a warning.
    if role is _Role.WARNING:
        return "info" if leader or cause.event.name else "warning"
    return "warning" if leader and role is not _Role.FATAL else "error"
