"""From a log to the causes of its failures."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import IO, TYPE_CHECKING

from compatkit.core.errors import InputError
from compatkit.diagnose.finding import Finding
from compatkit.diagnose.fixes import Installer
from compatkit.diagnose.logs.by_name import suspect_missing, suspect_shadowing
from compatkit.diagnose.logs.by_rule import suspect_rules
from compatkit.diagnose.logs.carla import suspect_carla
from compatkit.diagnose.logs.case import Case, Certainty, Suspicion
from compatkit.diagnose.logs.events import Log
from compatkit.diagnose.logs.guesses import guess
from compatkit.diagnose.logs.installers import package_being_built, suspect_installers
from compatkit.diagnose.logs.missing import what_is_missing
from compatkit.diagnose.logs.native import suspect_native
from compatkit.diagnose.logs.ranking import rank
from compatkit.diagnose.logs.reading import read_log
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.platforms import Platform
from compatkit.matrix.rules import Versions, load_rules

if TYPE_CHECKING:
    from compatkit.index.client import Index

_MOST_FAILURES = 200


def explain_log(
    log: str | IO[bytes] | IO[str],
    catalog: Catalog,
    *,
    versions: Versions | None = None,
    platform: Platform | None = None,
    index: Index | None = None,
    installer: Installer = "pip",
    may_be_empty: bool = True,
) -> list[Finding]:
    """The fatal cause first, then the noise; nothing for a log without a failure.

    `versions` is the whole environment: a rule that it contradicts, or whose package it lacks, is not blamed.
    Without an `index`, names that no rule knows are not looked up in their package's releases.
    """
    text = read_log(log, [symptom for rule in load_rules(catalog).values() for symptom in rule.symptom])
    if not may_be_empty and not text.strip():
        raise InputError(
            "empty-log", "The log is empty.", "Errors go to standard error: `python train.py 2>&1 | compatkit explain`."
        )
    case = Case(Log(text), catalog, versions, platform, installer)
    ranked = rank(case, _with_package_being_built(case, list(_suspicions(case))))
    findings = [suspicion.finding for suspicion in ranked]
    if index and ranked and ranked[0].is_vague and (missing := what_is_missing(ranked[0].event, case.clues.aliases)):
        from compatkit.diagnose.logs.by_history import with_history

        findings[0] = with_history(case, index, ranked[0], missing)
    return findings


def _suspicions(case: Case) -> Iterator[Suspicion]:
    # Workers repeat one another, so only the last of each kind of failure is examined.
    failures = list({(event.headline, event.speaker != ""): event for event in case.log.failures}.values())
    failures = failures[: _MOST_FAILURES // 2] + failures[_MOST_FAILURES // 2 :][-_MOST_FAILURES // 2 :]
    missing = {event: found for event in failures if (found := what_is_missing(event, case.clues.aliases))}
    shadowed = filter(None, (suspect_shadowing(case, event, absent) for event, absent in missing.items()))
    explained = set()
    for suspicion in (*shadowed, *suspect_carla(case), *suspect_rules(case, missing)):
        if suspicion.event not in explained:
            yield suspicion
        if suspicion.certainty is Certainty.KNOWN:
            explained.add(suspicion.event)
    yield from (suspicion for suspicion in suspect_installers(case) if suspicion.event not in explained)
    for event in failures:
        if event not in explained:
            by_name = suspect_missing(case, event, missing[event]) if event in missing else None
            yield by_name or suspect_native(case, event) or guess(case, event)


def _with_package_being_built(case: Case, suspicions: list[Suspicion]) -> Iterator[Suspicion]:
    """A missing compiler or header is the system's fault, but the package that needs it can be changed too."""
    package = package_being_built(case)
    for suspicion in suspicions:
        finding = suspicion.finding
        if package and finding.culprits and package not in finding.culprits and not suspicion.event.is_warning:
            suspicion = replace(suspicion, finding=replace(finding, culprits=(*finding.culprits, package)))
        yield suspicion
