"""From a survey to a solved draft, step by step."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from compatkit.core import progress
from compatkit.core.errors import CompatkitError
from compatkit.infer import narrowing
from compatkit.infer.draft import Chosen, Draft, Limit, Need
from compatkit.infer.imported import with_imports
from compatkit.infer.language import by_language
from compatkit.infer.needs import declared_and_unused, with_need, with_requirement
from compatkit.infer.providers import fetch_git_dependency, unprovided
from compatkit.infer.pythons import with_python
from compatkit.infer.reason import Reason
from compatkit.infer.simulators import with_carla, with_services
from compatkit.infer.solving import UNSOLVED, Solved, solve, solve_exactly
from compatkit.infer.survey import Survey
from compatkit.infer.timing import with_date, written_on
from compatkit.matrix.lock import Lock, read_lock
from compatkit.matrix.manifest import MANIFEST_NAME, lock_path
from compatkit.matrix.request import Request, name_of, selector_specifier
from compatkit.matrix.stacks import find_stack
from compatkit.project.declared import exact_version
from compatkit.resolve.carla import matching_releases
from compatkit.resolve.releases import installable, is_compiled

_HISTORY_ROUNDS = 3


def infer(survey: Survey) -> Solved:
    _fetch_git_dependencies(survey)
    draft = _from_manifest(survey, _from_wishes(survey))
    draft = by_language(survey, with_imports(survey, draft))
    for need in [] if survey.reach.levels else declared_and_unused(survey, draft, ()):
        draft = with_need(survey, draft, need)  # There is no code to say which of them matter.
    draft = narrowing.by_rules(survey, draft)
    draft = _with_givens(survey, _timed(survey, with_services(survey, with_carla(survey, draft))))
    progress.report(f"Solving for the {len(draft.needs)} packages that the code needs")
    path = lock_path(survey.root, survey.brief.platform)
    solved = solve(
        survey, draft, read_lock(path) if survey.brief.manifest.request.selects_versions and path.is_file() else None
    )
    for _ in range(0 if survey.brief.modern else _HISTORY_ROUNDS):
        narrowed = narrowing.by_history(survey, solved.draft, solved.lock)
        if narrowed == solved.draft or solved is (solved := _tried(solve, survey, _timed(survey, narrowed), solved)):
            break
    return reviewed(survey, solved)


def reviewed(survey: Survey, solved: Solved) -> Solved:
    """Apply what depends on which packages, and which of their versions, a solution has."""
    review = _with_frameworks_at_newest if survey.brief.modern else _with_claims_on_dependencies
    amended = review(survey, solved.draft, solved.lock)
    solved = _tried(solve_exactly, survey, amended, solved)
    solved = _tried(solve_exactly, survey, narrowing.by_warnings(survey, solved.draft, solved.lock), solved)
    shimmed = narrowing.with_shims(survey, solved.draft, solved.lock)
    return _tried(solve_exactly, survey, shimmed, solved)


def _tried(solver: Callable[[Survey, Draft], Solved], survey: Survey, draft: Draft, fallback: Solved) -> Solved:
    try:
        return fallback if draft == fallback.draft else solver(survey, draft)
    except CompatkitError as error:
        if error.code not in UNSOLVED:
            raise
        return fallback


def _fetch_git_dependencies(survey: Survey) -> None:
    if any(claim.git for claims in survey.claims.by_key.values() for claim in claims):
        written = written_on(survey)
        for top in unprovided(survey):
            fetch_git_dependency(survey, top, written.value if written else None)


def _from_wishes(survey: Survey) -> Draft:
    wishes, reason = survey.brief.wishes, Reason("You asked for it.")
    draft = Draft(shims=dict.fromkeys(wishes.shims, reason))
    for wanted in wishes.requires:
        draft = with_requirement(survey, draft, wanted, "user", reason)
    if wishes.python and not wishes.exact_python:
        draft = draft.limited("python", Limit(selector_specifier(wishes.python), "user", reason))
    return draft


def _from_manifest(survey: Survey, draft: Draft) -> Draft:
    """An earlier result, or what the user wrote by hand, is where to start. It outranks the authors."""
    manifest = survey.brief.manifest
    reason = Reason("The manifest has it.", survey.root / MANIFEST_NAME)
    request = manifest.request
    if name := survey.brief.wishes.stack or request.stack:
        request = find_stack(survey.catalog, name).request.amended(request if name == request.stack else Request())
    for wanted in request.requires:
        key = survey.key_of(name_of(wanted))
        if not draft.allowed(key, "user"):
            draft = draft.limited(key, Limit(wanted.specifier, "authors", reason))
        draft = draft.needing(key, Need(name_of(wanted), reason, frozenset(wanted.extras)))
    pins = {name_of(each): pin for each in request.prefers if (pin := exact_version(each.specifier))}
    if request.python and survey.has_room(draft, "python", selector_specifier(request.python)):
        draft = draft.limited("python", Limit(selector_specifier(request.python), "authors", reason))
    return replace(
        draft,
        as_of=Chosen(request.as_of, reason) if request.as_of else None,
        carla=Chosen(matching_releases(survey.catalog, request.carla)[-1].version, reason) if request.carla else None,
        shims={**dict.fromkeys(request.shims, reason), **draft.shims},
        paths=dict.fromkeys((Path(os.path.normpath(survey.root / path)) for path in manifest.paths), reason),
        prefers={name: Chosen(pin, reason) for name, pin in pins.items()},
    )


def _timed(survey: Survey, draft: Draft) -> Draft:
    is_settled = survey.brief.manifest.request.no_stack or survey.brief.manifest.request.as_of
    return with_python(survey, draft if is_settled and not survey.brief.wishes.as_of else with_date(survey, draft))


def _with_claims_on_dependencies(survey: Survey, draft: Draft, lock: Lock) -> Draft:
    """What the authors say of packages that only other packages need. Their pins are kept wherever they fit."""
    if survey.brief.manifest.request.no_stack:
        return draft
    indirect = {
        name: key for name in lock.packages if (key := survey.key_of(name)) not in (*draft.needs, *draft.given_up)
    }
    claims = [
        (name, claim)
        for name, key in indirect.items()
        for claim in survey.claims.about(key)
        if claim.specifier and key != "carla"
    ]
    survey.look_up(name for name, _ in claims)
    prefers = dict(draft.prefers)
    for name, claim in claims:
        pin = exact_version(claim.specifier)
        files = survey.index.releases(name).get(pin, []) if pin else []
        if pin and installable(files, lock.python_minor, lock.header.platform, from_source=not is_compiled(files)):
            prefers.setdefault(name, Chosen(pin, claim.reason))
        elif not pin and lock.packages[name] not in claim.specifier:
            draft = with_need(survey, draft, Need(name, claim.reason, optional=True))
    return replace(draft, prefers=prefers)


def _with_frameworks_at_newest(survey: Survey, draft: Draft, lock: Lock) -> Draft:
    """The solver would rather hold back one that only another package needs than bridge it with a shim."""
    for name in lock.packages:
        if (key := survey.key_of(name)) in survey.knowledge.dating and key not in (*draft.needs, *draft.given_up):
            draft = with_need(survey, draft, Need(name, Reason("Another package needs it."), optional=True))
    return draft


def _with_givens(survey: Survey, draft: Draft) -> Draft:
    """Old packages import what every environment of their time had, without declaring it."""
    for name, python in survey.knowledge.given_before.items():
        is_of_that_time = draft.as_of and draft.python and Version(draft.python.value) < Version(python)
        if is_of_that_time and name not in (*draft.needs, *draft.given_up) and survey.index.files(name):
            reason = Reason(f"Every environment had it before Python {python}.")
            draft = with_need(survey, draft, Need(name, reason, optional=True))
    return draft
