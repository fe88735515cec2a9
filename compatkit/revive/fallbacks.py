"""What to try when a failure points to no change: more of what the authors had, then other versions and days."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import replace
from datetime import date, timedelta

from packaging.requirements import Requirement

from compatkit.infer import narrowing
from compatkit.infer.draft import Chosen
from compatkit.infer.needs import declared_and_unused, with_need
from compatkit.infer.pythons import ranked_pythons, with_python
from compatkit.infer.reason import Reason
from compatkit.infer.simulators import carla_candidates, with_carla_release
from compatkit.infer.survey import Survey
from compatkit.infer.timing import with_date
from compatkit.resolve.releases import released, usable_releases
from compatkit.revive.dates import next_day
from compatkit.revive.remedy import Remedy, with_bound
from compatkit.revive.trial import Trial

# Each is sent how its last remedy failed; None if that could not be solved or had been tried already.
Fallbacks = Generator[Remedy, str | None, None]

_MONTH, _YEAR = timedelta(days=30), timedelta(days=365)
# An error in the project's own code that outlasts this many other days is a bug.
_DAYS_FOR_OWN_ERROR = 2


def fallbacks(survey: Survey, trial: Trial) -> Fallbacks:
    draft = trial.solved.draft
    named = (name for finding in trial.findings[:1] for name in finding.culprits)
    locked = survey.locked_names(trial.solved.lock)
    culprits = [key for key in dict.fromkeys(map(survey.key_of, named)) if key in locked][:2]
    if (
        draft.carla
        and not survey.brief.wishes.carla
        and any({"carla", "carla-server"} & {*f.culprits} for f in trial.findings)
    ):
        for release in [each for each in carla_candidates(survey) if each.value != draft.carla.value][:2]:
            yield Remedy(f"use CARLA {release.value}", with_python(survey, with_carla_release(survey, draft, release)))
    if survey.brief.modern:
        for key in culprits:
            yield from _stepping_back(survey, trial, locked[key])
    else:
        yield from _closer_to_the_authors(survey, trial, culprits)
        if not survey.brief.wishes.as_of:
            yield from _other_days(survey, trial, [locked[key] for key in culprits])
    if not _is_own_error(trial):
        for python in [
            each.value for each in ranked_pythons(survey, draft) if each.value != trial.solved.lock.header.python
        ][:1]:
            yield Remedy(
                f"use Python {python}", replace(draft, python=Chosen(python, Reason("A run failed on another.")))
            )


def _closer_to_the_authors(survey: Survey, trial: Trial, culprits: list[str]) -> Fallbacks:
    """All that they declare; and then, since pins are often raised without a run, what the code calls for."""
    draft = complete = trial.solved.draft
    if trial.result and not _is_own_error(trial):
        for need in declared_and_unused(survey, draft, trial.solved.lock.packages):
            complete = with_need(survey, complete, need)
        yield Remedy("add all the other packages that the authors declare", complete)
    for key in (key for key in culprits if draft.allowed(key, "authors")):
        freed = narrowing.by_rules(survey, draft.loosened(key, "a run failed with it", "authors"))
        yield Remedy(f"give up the authors' {draft.requirement(key)}", with_python(survey, with_date(survey, freed)))


def _other_days(survey: Survey, trial: Trial, culprits: list[str]) -> Fallbacks:
    draft, lock = trial.solved.draft, trial.solved.lock
    start = draft.as_of.value if draft.as_of else date.today()
    failures = {start: trial.signature}
    # Only a missing name or argument says for sure whose it is.
    moves = tuple(culprits) if trial.findings[0].rule == "api-mismatch" else ()

    def on(day: date) -> Remedy:
        moved = draft.dated(day, "It was found by trying days, after a run failed.")
        return Remedy(f"take the releases of {day}", with_python(survey, moved), moves)

    # A package in the traceback that was abandoned long before belongs with the releases of its own day.
    involved = [
        name for name in lock.packages if name in culprits or f"-packages/{name.replace('-', '_')}/" in trial.log
    ]
    own_days = [released(survey.index.releases(name).get(lock.packages[name], [])) for name in involved]
    for hint in [day + _MONTH for day in own_days if day and survey.knowledge.earliest < day < start - _YEAR][:1]:
        failures[hint] = (yield on(hint)) or trial.signature
    while day := next_day(failures, start, survey.knowledge.earliest, date.today()):
        if _is_own_error(trial) and len(failures) > _DAYS_FOR_OWN_ERROR and len(set(failures.values())) == 1:
            return
        failures[day] = (yield on(day)) or trial.signature


def _stepping_back(survey: Survey, trial: Trial, name: str) -> Fallbacks:
    """One package at a time, so that the rest stays new."""
    releases = usable_releases(survey.index, name)
    newest = released(releases.get(trial.solved.lock.packages[name], [])) or date.today()
    for years in (1, 2, 4):
        older = [
            version for version, files in releases.items() if (released(files) or newest) <= newest - years * _YEAR
        ]
        wanted = Requirement(f"{name}<={older[-1]}") if older else None
        if wanted and (
            draft := with_bound(survey, trial.solved.draft, wanted, Reason("A run failed with a newer one."))
        ):
            yield Remedy(f"use {wanted}", draft)


def _is_own_error(trial: Trial) -> bool:
    return any(finding.rule == "no-version-cause" for finding in trial.findings[:1])
