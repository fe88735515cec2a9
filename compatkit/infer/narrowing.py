"""Narrowing versions by what the code uses: through the rules, and through packages' own history."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatkit.core.errors import CompatkitError
from compatkit.diagnose.fixes import ways_out
from compatkit.index.history.names import ApiName
from compatkit.index.history.search import find_history, release_has
from compatkit.infer.draft import Draft, Limit, Need
from compatkit.infer.providers import provider
from compatkit.infer.reach import Level, Outside
from compatkit.infer.reason import Reason
from compatkit.infer.survey import Survey
from compatkit.matrix.lock import Lock
from compatkit.matrix.request import name_of
from compatkit.matrix.rules import broken_rules, load_rules
from compatkit.matrix.shims import load_shims
from compatkit.resolve.verdicts import lock_versions

_MOST_LOOKUPS = 30
_HISTORY_SECONDS = 30


def by_rules(survey: Survey, draft: Draft) -> Draft:
    """Keep out of each break where the pins leave room. --modern stays in it wherever a shim helps."""
    for trip in survey.trips:
        rule = trip.rule
        key = name_of(rule.breaks) if rule.breaks else ""
        if rule.breaks is None or rule.when or (key not in draft.needs and key != "python"):
            continue
        shim = usable_shim(survey, rule.shim)
        if survey.brief.modern and (shim or not trip.sure):
            continue
        if avoided := _avoiding(survey, draft, key, rule.breaks, trip.reason):
            draft = avoided
        elif survey.brief.modern or (trip.fatal and not shim):
            freed = draft.loosened(key, trip.reason.shown(survey.root), "authors", "modern")
            draft = _avoiding(survey, freed, key, rule.breaks, trip.reason) or draft
    return draft


def with_shims(survey: Survey, draft: Draft, lock: Lock) -> Draft:
    """Bridge the breaks that the locked versions still have."""
    versions = lock_versions(lock, survey.catalog)
    for trip in survey.trips:
        shim = usable_shim(survey, trip.rule.shim)
        if shim and shim not in lock.header.shims and trip.rule.applies(versions, lock.header.platform):
            draft = draft.shimmed(shim, trip.reason)
    for rule in load_rules(survey.catalog).values() if survey.brief.modern else ():
        shim = usable_shim(survey, rule.shim) if rule.shim in survey.knowledge.modern_shims else None
        if shim and shim not in lock.header.shims and rule.applies(versions, lock.header.platform):
            draft = draft.shimmed(shim, Reason(f"In case the code meets this: {rule.why}"))
    return draft


def by_warnings(survey: Survey, draft: Draft, lock: Lock) -> Draft:
    """The solver only warns of a break that some code never meets. Where no one chose the version, keep out of it."""
    versions = lock_versions(lock, survey.catalog)
    names = survey.locked_names(lock)
    for rule in broken_rules(survey.catalog, versions, lock.header.platform):
        if rule.severity != "warning" or rule.breaks is None or rule.shim in lock.header.shims:
            continue
        key, reason, shim = name_of(rule.breaks), Reason(rule.why), usable_shim(survey, rule.shim)
        is_free = key in names and names[key] not in draft.prefers and key not in draft.given_up
        if is_free and not (survey.brief.modern and (shim or key in survey.knowledge.dating)):
            needing = draft.needing(key, Need(names[key], reason, optional=True))
            if avoided := _avoiding(survey, needing, key, rule.breaks, reason):
                draft = avoided
                continue
        draft = draft.shimmed(shim, reason) if shim else draft
    return draft


def usable_shim(survey: Survey, name: str | None) -> str | None:
    shim = load_shims(survey.catalog).get(name or "")
    return shim.id if shim and not shim.opt_in and not survey.brief.wishes.no_shims else None


def by_history(survey: Survey, draft: Draft, lock: Lock) -> Draft:
    """Move each unpinned package whose locked release lacks something that the code imports from it."""
    wanted = list(dict(_imported_names(survey, draft, lock)).items())[:_MOST_LOOKUPS]

    def is_absent(name: ApiName, package: str) -> bool:
        with suppress(CompatkitError):
            return release_has(survey.index, survey.index.releases(package)[lock.packages[package]], name) == "absent"
        return False

    with ThreadPoolExecutor(6) as pool:
        absent = list(pool.map(lambda each: is_absent(each[0], each[1][0]), wanted))
    moved = set()
    for (name, (package, found)), lacks in zip(wanted, absent, strict=True):
        if lacks and package not in moved:
            for specifier in ranges_with(survey, package, name, lock.packages[package]):
                if survey.has_room(draft, key := survey.key_of(package), specifier):
                    reason = Reason(f"`{name}` exists in {package}{specifier}.", found.path, found.line)
                    draft = draft.limited(key, Limit(specifier, "code", reason))
                    moved.add(package)
                    break
    return draft


def _imported_names(survey: Survey, draft: Draft, lock: Lock) -> Iterator[tuple[ApiName, tuple[str, Outside]]]:
    """From frameworks, and from packages so little known that no rule would speak of them."""
    for found in (each for each in survey.reach.outside if each.level == Level.CERTAIN):
        package = provider(survey, found.module, search=False) or ""
        key, parts = survey.key_of(package), tuple(found.module.split("."))
        if (
            (key in survey.knowledge.dating or key not in survey.curated)
            and package in lock.packages
            and len(survey.releases(draft, key)) > 1
        ):
            if len(parts) > 1:
                yield ApiName(parts, is_module=True), (package, found)
            yield from ((ApiName((*parts, name)), (package, found)) for name in found.names if name.isidentifier())


def ranges_with(survey: Survey, package: str, name: ApiName, locked: Version) -> list[SpecifierSet]:
    """The ranges of releases that have `name`, the nearest to `locked` first."""
    try:
        spans = find_history(survey.index, package, name, most_reads=24, seconds=_HISTORY_SECONDS).spans
    except CompatkitError:
        return []
    later = [SpecifierSet(f">={span.first}") for span in spans if span.state == "present" and span.first > locked]
    earlier = [SpecifierSet(f"<={span.last}") for span in spans if span.state == "present" and span.last < locked]
    return earlier[-1:] + later[:1]


def _avoiding(survey: Survey, draft: Draft, key: str, breaks: Requirement, reason: Reason) -> Draft | None:
    ways = [SpecifierSet(move.specifier) for move in ways_out(breaks)]
    # For a break in the middle of a package's life, `!=` leaves both sides open.
    if len(ways) > 1 and (outside := (~breaks.specifier.to_range()).to_specifier_set()):
        ways.insert(0, outside)
    way = next((way for way in ways if survey.has_room(draft, key, way)), None)
    return draft.limited(key, Limit(way, "code", reason)) if way else None
