"""Putting the cause of death first, and the noise after it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from enum import IntEnum

from compatkit.diagnose.logs.case import Case, Certainty, Suspicion
from compatkit.matrix.rules import Severity

# A program that prints this many ordinary lines after an exception, and then raises another, survived the first.
_LINES_OF_LIFE = 25
_MOST_FINDINGS = 8
_GRAVITY: list[Severity] = ["info", "warning", "error"]


class _Role(IntEnum):
    CONSEQUENCE = 0
    WARNING = 1
    SURVIVED = 2
    FATAL = 3


def rank(case: Case, suspicions: Iterable[Suspicion]) -> list[Suspicion]:
    """One suspicion for each chain of exceptions and cause, with the severity that its place deserves."""
    chosen = _best_of_each_chain(case, suspicions)
    last_raised = max(
        (each.event.chain for each in chosen if each.event.frames and _role(case, each, 0) is _Role.FATAL), default=0
    )
    roles = {id(each): _role(case, each, last_raised) for each in chosen}
    chosen.sort(key=lambda each: (roles[id(each)], *_strength(each), each.event.chain), reverse=True)
    ranked: list[Suspicion] = []
    for each in chosen:
        if each.is_vague:
            if ranked and (each.certainty is Certainty.GUESSED or any(_explains(earlier, each) for earlier in ranked)):
                continue
            firmer = next((other for other in chosen if _explains(other, each)), each)
            roles[id(firmer)], each = roles[id(each)], firmer
        if not any(_same_cause(each, earlier) for earlier in ranked):
            ceiling = _ceiling(each, roles[id(each)], ranked[0] if ranked else None)
            severity = min(each.finding.severity, ceiling, key=_GRAVITY.index)
            ranked.append(replace(each, finding=replace(each.finding, severity=severity)))
    return ranked[:_MOST_FINDINGS]


def _best_of_each_chain(case: Case, suspicions: Iterable[Suspicion]) -> list[Suspicion]:
    """All that is known about a chain; failing that, the best that can be said about its root."""
    chains: dict[int, list[Suspicion]] = {}
    for suspicion in suspicions:
        chains.setdefault(suspicion.event.chain, []).append(suspicion)
    chosen = []
    for found in chains.values():
        found.sort(
            key=lambda each: (
                each.certainty,
                not case.is_consequence(each.event),
                _GRAVITY.index(each.finding.severity),
                bool(each.finding.culprits),
                -each.event.line,
            ),
            reverse=True,
        )
        chosen += [found[0], *(each for each in found[1:] if each.certainty is Certainty.KNOWN)]
    return chosen


def _role(case: Case, suspicion: Suspicion, last_raised: int) -> _Role:
    event = suspicion.event
    if event.is_warning:
        return _Role.WARNING
    unknown = suspicion.is_vague and suspicion.certainty is Certainty.GUESSED
    # A log record at the level ERROR says less than any exception.
    if unknown and (case.is_consequence(event) or not (event.name or event.frames or suspicion.finding.source)):
        return _Role.CONSEQUENCE
    if not suspicion.fatal or case.is_survived(event):
        return _Role.SURVIVED
    outlived = event.name and case.log.ordinary_lines(event.line, last_raised) >= _LINES_OF_LIFE
    return _Role.SURVIVED if outlived else _Role.FATAL


def _strength(suspicion: Suspicion) -> tuple[bool, bool, Certainty]:
    """One process's wrong version makes others time out and lose connections, never the other way round."""
    firm = suspicion.certainty > Certainty.GUESSED
    return firm and bool(suspicion.finding.culprits), firm or suspicion.finding.severity != "info", suspicion.certainty


def _explains(firm: Suspicion, vague: Suspicion) -> bool:
    """A firm finding against the very package in which an unknown error arose most likely explains that too."""
    related = set(firm.finding.culprits[:1]) & set(vague.finding.culprits)
    deprecation = firm.event.kind.endswith(("DeprecationWarning", "FutureWarning"))
    return bool(related) and firm.fatal and not firm.is_vague and not deprecation


def _same_cause(one: Suspicion, other: Suspicion) -> bool:
    return one.finding.rule == other.finding.rule and (
        one.finding.source is not None or one.finding.culprits == other.finding.culprits
    )


def _ceiling(suspicion: Suspicion, role: _Role, leader: Suspicion | None) -> Severity:
    if leader and leader.finding.severity == "info":
        return "info"  # The run did not fail because of a version, so no version is an error or a warning.
    if role is _Role.WARNING:
        return "info" if leader or suspicion.event.name else "warning"
    return "warning" if leader and role is not _Role.FATAL else "error"
