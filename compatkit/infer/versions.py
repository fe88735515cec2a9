"""Narrowing versions by what the code uses: through the rules, and through packages' own history."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatkit.core.errors import CompatkitError
from compatkit.diagnose.check.usage import Usage
from compatkit.index.history.lookup import ApiName
from compatkit.index.history.search import ApiHistory, absent_names, find_history
from compatkit.infer.context import Context
from compatkit.infer.draft import Dependency, Draft
from compatkit.infer.packages import provider
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.lock import Lock
from compatkit.matrix.ranges import outside, ways_out
from compatkit.matrix.request import name_of
from compatkit.matrix.rules import Rule, broken_rules, load_rules
from compatkit.project.imports import ExternalImport, ImportGraph, Likelihood
from compatkit.project.reason import Reason
from compatkit.resolve.releases import released, usable_releases
from compatkit.resolve.rules import lock_versions

_MOST_LOOKUPS = 30
_HISTORY_SECONDS = 30


@dataclass(frozen=True)
class _BreakingUse:
    """Code that fails in the releases that have a rule's break."""

    rule: Rule
    reason: Reason
    # It stands in a file that runs for certain, and what it names is beyond doubt.
    sure: bool
    # It is an import at the top of such a file, so no run can get past it.
    fatal: bool


def for_python_2(context: Context, draft: Draft) -> Draft:
    """Where no Python 3 could get past the imports. It comes first, as it decides which pins can be had."""
    code, two = draft.scan.code, SpecifierSet("==2.7.*")
    files = (file for file in code.files(Likelihood.CERTAIN) if file.syntax == "python2" and file.path.suffix == ".py")
    signs = [Reason("This file has Python 2's syntax.", file.path) for file in files]
    for each in (each for each in code.imports(Likelihood.CERTAIN) if each.top in context.conventions.python_2_modules):
        signs.append(Reason(f"`{each.top}` is a module of Python 2.", each.path, each.line))
    if not signs or context.goal.modern or context.goal.wishes.exact_python:
        return draft
    return draft.constrained("python", two, "code", signs[0]) if context.has_room(draft, "python", two) else draft


def by_lockstep(context: Context, draft: Draft) -> Draft:
    """Where the index has lost the compiled half of the code's release, all that rests on it moves on."""
    for pair in (each for each in context.conventions.lockstep if each.package in draft.packages):
        left = usable_releases(context.index, pair.compiled)
        if not left or draft.allowed(pair.package, "user"):
            continue
        floor, written = SpecifierSet(f">={min(left).public}"), draft.scan.written
        is_older = written and written.value < (released(left[min(left)]) or written.value)
        if context.has_room(draft, pair.package, floor) and not is_older:
            continue
        why = f"the index has no {pair.compiled} before {min(left).public}"
        for key in (pair.package, pair.compiled, *pair.dependents):
            if draft.scan.authors.about(key):
                draft = replace(draft.loosened(key, why, "authors"), given_up={**draft.given_up, key: why})
        reason = Reason(f"It runs only on the same release of {pair.compiled}, and {why}.")
        draft = draft.constrained(pair.package, floor, "code", reason)
    return draft


def by_language(context: Context, draft: Draft) -> Draft:
    for limit in draft.scan.python_limits(context.catalog):
        if context.has_room(draft, "python", limit.value):
            draft = draft.constrained("python", limit.value, "code", limit.reason)
    return draft


def by_rules(context: Context, draft: Draft) -> Draft:
    """Keep out of each break where the pins leave room. --modern stays in it wherever a shim helps."""
    for use in _breaking_uses(draft.scan.code, context.catalog):
        rule = use.rule
        key = name_of(rule.breaks) if rule.breaks else ""
        if rule.breaks is None or rule.when or (key not in draft.packages and key != "python"):
            continue
        shim = context.usable_shim(rule.shim)
        if context.goal.modern and (shim or not use.sure):
            continue
        if avoided := _avoiding(context, draft, key, rule.breaks, use.reason):
            draft = avoided
        elif context.goal.modern or (use.fatal and not shim):
            freed = draft.loosened(key, use.reason.shown(draft.scan.root), "authors", "modern")
            draft = _avoiding(context, freed, key, rule.breaks, use.reason) or draft
    return draft


def with_shims(context: Context, draft: Draft, lock: Lock) -> Draft:
    """Bridge the breaks that the locked versions still have."""
    versions = lock_versions(lock, context.catalog)
    met = [(use.rule, use.reason) for use in _breaking_uses(draft.scan.code, context.catalog)]
    is_moved = draft.for_cpu is not None and draft.for_cpu.as_of != draft.as_of
    unseen = (rule for rule in load_rules(context.catalog).values() if rule.shim in context.conventions.modern_shims)
    met += [
        (rule, Reason(f"In case the code meets this: {rule.why}")) for rule in unseen if context.goal.modern or is_moved
    ]
    for rule, reason in met:
        shim = context.usable_shim(rule.shim)
        if shim and shim not in lock.header.shims and rule.applies(versions, lock.header.platform):
            draft = draft.shimmed(shim, reason)
    return draft


def by_warnings(context: Context, draft: Draft, lock: Lock) -> Draft:
    """The solver only warns of a break that some code never meets. Where no one chose the version, keep out of it."""
    names = context.locked_names(lock)
    for rule in broken_rules(context.catalog, lock_versions(lock, context.catalog), lock.header.platform):
        if rule.severity != "warning" or rule.breaks is None or rule.shim in lock.header.shims:
            continue
        key, reason, shim = name_of(rule.breaks), Reason(rule.why), context.usable_shim(rule.shim)
        is_free = key in names and names[key] not in draft.prefers and key not in draft.given_up
        if is_free and not (context.goal.modern and (shim or key in context.conventions.dating)):
            listed = draft.with_package(key, Dependency(names[key], reason, optional=True))
            if avoided := _avoiding(context, listed, key, rule.breaks, reason):
                draft = avoided
                continue
        draft = draft.shimmed(shim, reason) if shim else draft
    return draft


def by_history(context: Context, draft: Draft, lock: Lock) -> Draft:
    """Move each unpinned package whose locked release lacks something that the code imports from it."""
    wanted = list(dict(_imported_names(context, draft, lock)).items())[:_MOST_LOOKUPS]

    def absent_from(package: str) -> set[ApiName]:
        with suppress(CompatkitError):
            files = context.index.releases(package)[lock.packages[package]]
            return absent_names(context.index, files, (name for name, (owner, _) in wanted if owner == package))
        return set()

    with ThreadPoolExecutor(6) as pool:
        absent = set().union(*pool.map(absent_from, {package for _, (package, _) in wanted}))
    moved = set()
    for name, (package, found) in wanted:
        if name not in absent or package in moved:
            continue
        for specifier in ranges_with(context, package, name, lock.packages[package]):
            if context.has_room(draft, key := context.key_of(package), specifier):
                reason = Reason(f"`{name}` exists in {package}{specifier}.", found.path, found.line)
                draft = draft.constrained(key, specifier, "code", reason)
                moved.add(package)
                break
    return draft


def history_of(context: Context, package: str, name: ApiName) -> ApiHistory | None:
    try:
        return find_history(context.index, package, name, most_reads=24, seconds=_HISTORY_SECONDS)
    except CompatkitError:
        return None


def ranges_with(context: Context, package: str, name: ApiName, locked: Version) -> list[SpecifierSet]:
    """The ranges of releases that have `name`, the nearest to `locked` first."""
    spans = history.spans if (history := history_of(context, package, name)) else ()
    later = [SpecifierSet(f">={span.first}") for span in spans if span.state == "present" and span.first > locked]
    earlier = [SpecifierSet(f"<={span.last}") for span in spans if span.state == "present" and span.last < locked]
    return earlier[-1:] + later[:1]


@lru_cache(maxsize=4)
def _breaking_uses(code: ImportGraph, catalog: Catalog) -> list[_BreakingUse]:
    """One for each rule, the surest first."""
    files = code.files(Likelihood.LIKELY)
    usage, uses = Usage(catalog, files), []
    for file in files:
        imports = {each.line for each in file.imports if not each.deferred}
        for rule, line, sentence, _, doubtful in usage.matches(file):
            if rule.breaks and rule.severity == "error" and rule.kind == "usage":
                sure = not doubtful and code.likelihood[file.path] == Likelihood.CERTAIN
                reason = Reason(f"{sentence} {rule.why}", file.path, line)
                uses.append(_BreakingUse(rule, reason, sure, sure and line in imports))
    surest: dict[str, _BreakingUse] = {}
    for use in sorted(uses, key=lambda use: (not use.fatal, not use.sure)):
        surest.setdefault(use.rule.id, use)
    return list(surest.values())


def _imported_names(context: Context, draft: Draft, lock: Lock) -> Iterator[tuple[ApiName, tuple[str, ExternalImport]]]:
    """From frameworks, and from packages so little known that no rule would speak of them."""
    last = {(each.module, each.names): each for each in draft.scan.code.imports(Likelihood.CERTAIN)}
    for found in last.values():
        package = provider(context, draft.scan, found.module, search=False) or ""
        key, parts = context.key_of(package), tuple(found.module.split("."))
        is_telling = key in context.conventions.dating or key not in context.curated
        if is_telling and package in lock.packages and len(context.releases(draft, key)) > 1:
            if len(parts) > 1:
                yield ApiName(parts, is_module=True), (package, found)
            yield from ((ApiName((*parts, name)), (package, found)) for name in found.names if name.isidentifier())


def _avoiding(context: Context, draft: Draft, key: str, breaks: Requirement, reason: Reason) -> Draft | None:
    # For a break in the middle of a package's life, `outside` leaves both sides open.
    ways = filter(None, [outside(breaks), *(SpecifierSet(move.specifier) for move in ways_out(breaks))])
    way = next((way for way in ways if context.has_room(draft, key, way)), None)
    return draft.constrained(key, way, "code", reason) if way else None
