"""Solving a draft, and giving up as little of it as it takes to get a solution."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import islice

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatkit.core import progress
from compatkit.core.errors import CompatkitError
from compatkit.infer.draft import Chosen, Draft, Limit, Need
from compatkit.infer.pythons import ranked_pythons, with_python
from compatkit.infer.reason import Reason
from compatkit.infer.survey import Survey
from compatkit.matrix.lock import Lock
from compatkit.matrix.request import Request
from compatkit.resolve.resolution import Resolved, resolve_request

# The codes of errors that another request could avoid.
UNSOLVED = ("no-solution", "rule-broken", "unknown-version", "unknown-package", "contradiction", "no-carla-client")
FAILED_BUILD = re.compile(r"Failed to (?:download and )?build `([\w.-]+)==([\w.!+]+)`")
_MOST_SOLVES = 40


@dataclass(frozen=True)
class Solved:
    draft: Draft
    resolved: Resolved

    @property
    def lock(self) -> Lock:
        return self.resolved.lock


def as_request(survey: Survey, draft: Draft) -> Request:
    wishes, earlier = survey.brief.wishes, survey.brief.manifest.request
    dating = survey.knowledge.dating

    def order(key: str) -> tuple[int, str]:
        """uv settles requirements in order, so one that comes late gives way to the others' dependencies."""
        return dating.index(key) if key in dating else len(dating), key

    return Request(
        python=draft.python.value if draft.python else None,
        carla=str(draft.carla.value) if draft.carla else None,
        requires=tuple(map(draft.requirement, sorted(draft.needs, key=order))),
        as_of=draft.as_of.value if draft.as_of else None,
        accelerator=wishes.accelerator or earlier.accelerator or survey.accelerator,
        shims=tuple(sorted(draft.shims)),
        no_shims=wishes.no_shims or earlier.no_shims,
        force=wishes.force or earlier.force,
        official_only=wishes.official_only or earlier.official_only,
        no_stack=True,
        prefers=tuple(Requirement(f"{name}=={pin.value}") for name, pin in sorted(draft.prefers.items())),
    )


def solve_exactly(survey: Survey, draft: Draft, previous: Lock | None = None) -> Solved:
    """`previous` is taken as it is if it answers this very request."""
    request, options = as_request(survey, draft), replace(survey.brief.options, advise=False)
    same = previous if previous and previous.header.request == request.digest else None
    with progress.as_details():
        return Solved(draft, resolve_request(request, survey.brief.platform, survey.catalog, options, same))


def solve(survey: Survey, draft: Draft, previous: Lock | None = None) -> Solved:
    """Try each single concession, the cheapest first. If none is enough, keep one that got further and go on."""
    tried: dict[str, Solved | CompatkitError] = {}

    def attempt(candidate: Draft) -> Solved | CompatkitError:
        if (digest := as_request(survey, candidate).digest) not in tried:
            try:
                tried[digest] = solve_exactly(survey, candidate, previous)
            except CompatkitError as error:
                if error.code not in UNSOLVED:
                    raise
                tried[digest] = error
        return tried[digest]

    outcome = attempt(draft)
    visited = [draft]
    while isinstance(outcome, CompatkitError):
        blamed, failures = _blamed(draft, outcome), []
        for candidate in _concessions(survey, draft, outcome):
            if len(tried) < _MOST_SOLVES and candidate not in visited:
                if isinstance(result := attempt(candidate), Solved):
                    return result
                failures.append((candidate, result))
        further = [(each, error) for each, error in failures if not blamed & _blamed(each, error) - {"python"}]
        smaller = [(each, e) for each, e in failures if (each.needs, each.limits) != (draft.needs, draft.limits)]
        if not further and not smaller:
            raise outcome
        draft, outcome = (further or smaller)[0]
        visited.append(draft)
    return outcome


def _account(error: CompatkitError) -> str:
    """The solver's own words. The message's first line lists the whole request."""
    return str(error.__cause__ or error.message)


def _blamed(draft: Draft, error: CompatkitError) -> set[str]:
    words = set(re.findall(r"[a-z0-9]+(?:-[a-z0-9]+)*", re.sub(r"_|\.(?=[a-z])", "-", _account(error).lower())))
    return {key for key, need in draft.needs.items() if {key, need.name} & words} | (words & {"python"})


def _concessions(survey: Survey, draft: Draft, error: CompatkitError) -> Iterator[Draft]:
    blamed, dating = _blamed(draft, error), survey.knowledge.dating
    keys = [key for key in draft.needs if key in blamed]
    why = _summary(error)
    for name, version in FAILED_BUILD.findall(_account(error))[:1]:
        # Its dependencies cannot even be read. The next release changes less than another day would.
        key, reason = survey.key_of(name), Reason(f"{name} {version} cannot be built.")
        if survey.has_room(draft, key, newer := SpecifierSet(f">{Version(version).public}")):
            yield draft.needing(key, Need(name, reason, optional=True)).limited(key, Limit(newer, "code", reason))
    movable_date = draft.as_of if error.code == "no-solution" and not survey.brief.wishes.as_of else None
    if movable_date:
        yield draft.dated(movable_date.value + timedelta(days=240), f"Nothing fits on {movable_date.value}.")
    if draft.python and (error.code == "no-solution" or "python" in blamed):
        reason = Reason(f"Nothing fits on Python {draft.python.value}.")
        others = (each.value for each in ranked_pythons(survey, draft) if each.value != draft.python.value)
        yield from (replace(draft, python=Chosen(python, reason)) for python in islice(others, 2))
    for key in (key for key in keys if draft.needs[key].extras):
        yield replace(draft, needs={**draft.needs, key: replace(draft.needs[key], extras=frozenset())})
    yield from (draft.without(key, why) for key in keys if draft.needs[key].optional)
    # An open range was never tried by its authors, and numpy's version follows from the others.
    by_worth = sorted(
        keys, key=lambda k: (k in dating, k != "numpy", "9999" not in draft.allowed(k, "authors", "modern"))
    )
    for key in by_worth:
        if (freed := draft.loosened(key, why, "authors", "modern")) != draft:
            yield freed
            yield with_python(survey, freed)
    if movable_date:
        for later in (movable_date.value + timedelta(days=730), None):
            yield draft.dated(later, f"Nothing fits on {movable_date.value}.")
    yield from (draft.loosened(key, why, "code") for key in by_worth)
    if draft.prefers:
        yield replace(draft, prefers={})


def _summary(error: CompatkitError) -> str:
    if error.code != "no-solution" or error.__cause__ is None:
        return error.message
    return "no set of versions fits with it"
