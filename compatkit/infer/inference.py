"""From a scan to a request and its lock, step by step. Each step is a function from one draft to the next."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import Specifier, SpecifierSet
from packaging.version import Version

from compatkit.core import progress
from compatkit.infer import versions
from compatkit.infer.builds import with_builds
from compatkit.infer.checkouts import with_git_dependencies
from compatkit.infer.checkpoints import by_checkpoints, with_checkpoint_shims
from compatkit.infer.context import Context
from compatkit.infer.draft import Dependency, Draft
from compatkit.infer.era import with_contemporaries, with_date, with_python
from compatkit.infer.gpus import for_gpu
from compatkit.infer.packages import (
    declared_and_unused,
    with_dependency,
    with_imports,
    with_requirement,
    with_undeclared,
)
from compatkit.infer.services import needed_services
from compatkit.infer.simulators import requested_simulators, with_simulators
from compatkit.infer.solving import Candidate, solve, solve_exactly
from compatkit.matrix.lock import Lock
from compatkit.matrix.ranges import ways_out
from compatkit.matrix.request import Request, Unresolvable, name_of, selector_specifier
from compatkit.matrix.rules import load_rules
from compatkit.matrix.stacks import find_stack
from compatkit.project.declared import exact_version
from compatkit.project.reason import Explained, Reason
from compatkit.project.scan import Scan
from compatkit.resolve.releases import fetch_listings, installable, is_compiled

_HISTORY_ROUNDS = 3


def infer(context: Context, scan: Scan, before_solving: Callable[[Draft], None] = lambda _: None) -> Candidate:
    draft = Draft(with_git_dependencies(context, scan))
    for step in (
        _from_wishes,
        _from_manifest,
        versions.for_python_2,
        partial(with_imports, narrowing=False),
        with_builds,
        versions.by_lockstep,
        versions.by_language,
        _with_declared_where_there_is_no_code,
        versions.by_rules,
        with_undeclared,
        by_checkpoints,
        with_simulators,
        _with_shims_for_services,
        _with_era,
        _with_the_users_versions_where_modern,
        _with_packages_of_every_environment,
    ):
        draft = step(context, draft)
    before_solving(draft)
    progress.report(f"Solving for the {len(draft.packages)} packages that the code needs")
    candidate = solve(context, draft, context.earlier_lock())
    return reviewed(context, candidate if context.goal.modern else _narrowed_by_history(context, candidate))


def reviewed(context: Context, candidate: Candidate) -> Candidate:
    """Apply what depends on which packages, and which of their versions, a solution has."""
    candidate = for_gpu(context, candidate)
    indirect = _with_frameworks_at_newest if context.goal.modern else _with_authors_on_dependencies
    for step in (indirect, versions.by_warnings, versions.with_shims, with_checkpoint_shims):
        candidate = _tried(solve_exactly, context, step(context, candidate.draft, candidate.lock), candidate)
    return candidate


def _narrowed_by_history(context: Context, candidate: Candidate) -> Candidate:
    """Moving one package moves the date, and with it others."""
    for _ in range(_HISTORY_ROUNDS):
        before, narrowed = candidate, versions.by_history(context, candidate.draft, candidate.lock)
        if narrowed != before.draft:
            candidate = _tried(solve, context, _with_era(context, narrowed), before)
        if candidate is before:
            break
    return candidate


def _tried(
    solver: Callable[[Context, Draft], Candidate], context: Context, draft: Draft, known: Candidate
) -> Candidate:
    try:
        return known if draft == known.draft else solver(context, draft)
    except Unresolvable:
        return known


def _from_wishes(context: Context, draft: Draft) -> Draft:
    wishes, reason = context.goal.wishes, Reason("You asked for it.")
    draft = replace(draft, shims=dict.fromkeys(wishes.shims, reason))
    for wanted in wishes.requires:
        draft = with_requirement(context, draft, wanted, "user", reason)
    if wishes.python and not wishes.exact_python:
        draft = draft.constrained("python", selector_specifier(wishes.python), "user", reason)
    return draft


def _from_manifest(context: Context, draft: Draft) -> Draft:
    """An earlier result, or what the user wrote by hand, is where to start. It outranks the authors.

    --modern sets its Python, its date and its versions aside, and keeps all else.
    """
    goal, reason = context.goal, _manifest_reason(context)
    request, modern = goal.manifest.request, goal.modern and not goal.wishes.stack
    if name := goal.wishes.stack or request.stack:
        request = find_stack(context.catalog, name).request.amended(request if name == request.stack else Request())
    for wanted in filter(context.applies, request.requires):
        key, new = context.key_of(name_of(wanted)), Dependency(name_of(wanted), reason, frozenset(wanted.extras))
        if modern:
            draft = with_dependency(context, draft, _as_modern(context, draft, wanted, new))
            continue
        if not draft.allowed(key, "user"):
            draft = draft.constrained(key, wanted.specifier, "authors", reason)
        draft = draft.with_package(key, new)
    draft = replace(
        draft,
        simulators={name: Explained(each, reason) for name, each in requested_simulators(context, request).items()},
        shims={**dict.fromkeys(request.shims, reason), **draft.shims},
        paths=dict.fromkeys((Path(os.path.normpath(goal.root / path)) for path in goal.manifest.paths), reason),
    )
    preferred = (each for each in request.prefers if not modern or _users_own(context, draft, each))
    pins = {name_of(each): Explained(pin, reason) for each in preferred if (pin := exact_version(each.specifier))}
    if modern:
        return replace(draft, prefers=pins)
    if request.python and context.has_room(draft, "python", selector_specifier(request.python)):
        draft = draft.constrained("python", selector_specifier(request.python), "authors", reason)
    return replace(draft, as_of=Explained(request.as_of, reason) if request.as_of else None, prefers=pins)


def _manifest_reason(context: Context) -> Reason:
    return Reason("The manifest has it.", context.goal.manifest_file)


def _as_modern(context: Context, draft: Draft, wanted: Requirement, new: Dependency) -> Dependency:
    key = context.key_of(new.name)
    if key in context.conventions.dating:
        authors_extras = {extra for each in draft.scan.authors.about(key) for extra in each.extras}
        return replace(new, extras=new.extras - authors_extras)
    # What is there only to keep old versions working may be left behind with them.
    return replace(new, optional=bool(wanted.specifier) and not _users_own(context, draft, wanted))


def _users_own(context: Context, draft: Draft, wanted: Requirement) -> SpecifierSet:
    """What a requirement in the manifest says beyond the authors and the matrices. Of a framework, nothing counts."""
    key = context.key_of(name_of(wanted))
    breaks = (
        rule.breaks for rule in load_rules(context.catalog).values() if rule.breaks and name_of(rule.breaks) == key
    )
    inferred = {Specifier(move.specifier) for each in breaks for move in ways_out(each)}
    inferred |= {clause for each in draft.scan.authors.about(key) for clause in each.specifier}
    required = (each for record in context.undeclared for each in record.requires if name_of(each) == name_of(wanted))
    inferred |= {clause for each in required for clause in each.specifier}
    return SpecifierSet([] if key in context.conventions.dating else [c for c in wanted.specifier if c not in inferred])


def _with_the_users_versions_where_modern(context: Context, draft: Draft) -> Draft:
    """They are added once Python is chosen, and only if they can be had for it, so that they do not hold it back."""
    for wanted in filter(context.applies, context.goal.manifest.request.requires if context.goal.modern else ()):
        key, own = context.key_of(name_of(wanted)), _users_own(context, draft, wanted)
        if not (own and draft.python):
            continue
        is_pure = not any(map(is_compiled, context.releases(draft, key).values()))
        releases = context.releases(draft, key, draft.allowed(key) & own).values()
        if any(context.can_install(files, draft.python.value, from_source=is_pure) for files in releases):
            draft = draft.constrained(key, own, "authors", _manifest_reason(context))
    return draft


def _with_declared_where_there_is_no_code(context: Context, draft: Draft) -> Draft:
    for each in [] if draft.scan.code.likelihood else declared_and_unused(context, draft, ()):
        draft = with_dependency(context, draft, each)
    return draft


def _with_shims_for_services(context: Context, draft: Draft) -> Draft:
    for shim, why in needed_services(context.catalog, draft).shims:
        draft = draft.shimmed(shim, Reason(why)) if context.usable_shim(shim) else draft
    return draft


def _with_era(context: Context, draft: Draft) -> Draft:
    goal = context.goal
    is_settled = (goal.manifest.request.no_stack or goal.manifest.request.as_of) and not goal.wishes.as_of
    return with_python(context, draft if is_settled else with_contemporaries(context, with_date(context, draft)))


def _with_packages_of_every_environment(context: Context, draft: Draft) -> Draft:
    """Old packages import what every environment of their time had, without declaring it."""
    for name, python in context.conventions.given_before.items():
        is_of_that_time = draft.as_of and draft.python and Version(draft.python.value) < Version(python)
        if is_of_that_time and not draft.has_decided(name) and context.index.files(name):
            reason = Reason(f"Every environment had it before Python {python}.")
            draft = with_dependency(context, draft, Dependency(name, reason, optional=True))
    return draft


def _with_authors_on_dependencies(context: Context, draft: Draft, lock: Lock) -> Draft:
    """What the authors say of packages that only other packages need. Their pins are kept wherever they fit."""
    if context.goal.manifest.request.no_stack:
        return draft
    indirect = {name: key for name in lock.packages if not draft.has_decided(key := context.key_of(name))}
    stated = [
        (name, each)
        for name, key in indirect.items()
        for each in draft.scan.authors.about(key)
        if each.specifier and key not in context.choosers
    ]
    fetch_listings(context.index, [name for name, _ in stated])
    prefers = dict(draft.prefers)
    for name, each in stated:
        pin = exact_version(each.specifier)
        files = context.index.releases(name).get(pin, []) if pin else []
        if pin and installable(
            files, lock.python_minor, lock.header.wheel_platform, from_source=not is_compiled(files)
        ):
            prefers.setdefault(name, Explained(pin, each.reason))
        elif not pin and lock.packages[name] not in each.specifier:
            draft = with_dependency(context, draft, Dependency(name, each.reason, optional=True))
    return replace(draft, prefers=prefers)


def _with_frameworks_at_newest(context: Context, draft: Draft, lock: Lock) -> Draft:
    """The solver would rather hold back one that only another package needs than bridge it with a shim."""
    for name in lock.packages:
        if (key := context.key_of(name)) in context.conventions.dating and not draft.has_decided(key):
            draft = with_dependency(
                context, draft, Dependency(name, Reason("Another package needs it."), optional=True)
            )
    return draft
