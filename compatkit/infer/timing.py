"""The day whose releases the code was written for."""

from __future__ import annotations

import os
from dataclasses import replace
from datetime import date, timedelta
from statistics import median_high

from packaging.specifiers import SpecifierSet

from compatkit.infer import git
from compatkit.infer.draft import Chosen, Draft, Origin
from compatkit.infer.reach import Level
from compatkit.infer.reason import Reason
from compatkit.infer.survey import Survey
from compatkit.resolve.releases import released

_MONTH, _YEAR = timedelta(days=30), timedelta(days=365)


def with_date(survey: Survey, draft: Draft) -> Draft:
    """Pins and the interfaces in use bound the day. Within those bounds, the files' own age picks it."""
    if wished := survey.brief.wishes.as_of:
        return replace(draft, as_of=Chosen(wished, Reason("You asked for it.")))
    if survey.brief.modern or not any(released(survey.index.files(need.name)) for need in draft.needs.values()):
        return replace(draft, as_of=None)
    keys = [key for key in draft.needs if key in survey.knowledge.dating] or list(draft.needs)
    written = written_on(survey)
    today = Chosen(date.today(), Reason("Nothing dates the code."))
    day = min([written or today, *_ceilings(survey, draft, keys, grace=_YEAR if written else timedelta())], key=_day)
    oldest = Chosen(survey.knowledge.earliest, Reason("Older releases have no wheels for a Python that can be had."))
    day = max([day, oldest, *_floors(survey, draft, keys)], key=_day)
    return replace(draft, as_of=day if day.value < date.today() else None)


def written_on(survey: Survey) -> Chosen[date] | None:
    """When most of the code, or else what it declares, last changed. Later commits often only mend a README."""
    code = [file.path for file in survey.reach.files(Level.LIKELY) if file.path.is_relative_to(survey.root)]
    declaring = [path for path in survey.sources.files[:3] if path.is_relative_to(survey.root)]
    changed = git.last_changes(survey.root, [*declaring, *code])
    how = "by git's history"
    if not changed:
        # An unpacked archive keeps the dates that its files had.
        stamps = {
            path: date.fromtimestamp(path.stat().st_mtime) for path in (*declaring, *code) if os.path.isfile(path)
        }
        changed = {path: day for path, day in stamps.items() if date(2010, 1, 1) < day < date.today() - _MONTH}
        how = "by its date on disk"
    middle = sorted((changed[path], path) for path in code if path in changed)
    latest = [*([median_high(middle)] if middle else []), *((changed[p], p) for p in declaring[:1] if p in changed)]
    if not latest:
        return None
    day, path = max(latest)
    return Chosen(day, Reason(f"This file last changed then, {how}.", path))


def _ceilings(survey: Survey, draft: Draft, keys: list[str], grace: timedelta) -> list[Chosen[date]]:
    """People stay on a release for a while after the next one, and longest where they pin only a few packages."""
    pinned = {key: day for key in keys if (day := _superseded(survey, draft, key, "authors", "user"))}
    used = {key: day for key in keys if key not in pinned and (day := _superseded(survey, draft, key, "code", "run"))}
    ceilings = [_because(draft, key, day + grace, f"was superseded on {day}") for key, day in used.items()]
    if pinned:
        key = max(pinned, key=pinned.__getitem__)
        stay = _YEAR / 2 if set(keys) - {"numpy"} <= {*pinned, *used} else 2 * _YEAR
        ceilings.append(_because(draft, key, pinned[key] + stay, f"was superseded on {pinned[key]}"))
    return ceilings


def _floors(survey: Survey, draft: Draft, keys: list[str]) -> list[Chosen[date]]:
    firsts = {key: released(f for files in survey.releases(draft, key).values() for f in files) for key in keys}
    return [_because(draft, key, day + _MONTH, f"came out on {day}") for key, day in firsts.items() if day]


def _superseded(survey: Survey, draft: Draft, key: str, *origins: Origin) -> date | None:
    """When the first release came out that is too new for these limits."""
    newest = max(survey.releases(draft, key, draft.allowed(key, *origins)), default=None)
    beyond = survey.releases(draft, key, SpecifierSet(f">{newest.public}")) if newest else {}
    return released(file for version, files in beyond.items() if not version.is_prerelease for file in files)


def _because(draft: Draft, key: str, day: date, what: str) -> Chosen[date]:
    source = next((limit.reason for limit in reversed(draft.limits.get(key, ()))), draft.needs[key].reason)
    return Chosen(day, replace(source, text=f"It needs {draft.needs[key].name}{draft.allowed(key)}, which {what}."))


def _day(chosen: Chosen[date]) -> date:
    return chosen.value
