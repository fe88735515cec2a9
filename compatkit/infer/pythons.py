"""Choosing Python from wheel tags, the authors' hints and the code's day."""

from __future__ import annotations

from dataclasses import replace
from datetime import date

from packaging.version import Version

from compatkit.index.client import File
from compatkit.infer.draft import Chosen, Draft
from compatkit.infer.reason import Reason
from compatkit.infer.survey import Survey
from compatkit.matrix.carla import find_release
from compatkit.resolve.carla import client_pythons
from compatkit.resolve.plan import WHEELS_FOLLOW
from compatkit.resolve.releases import installable, is_compiled, released


def with_python(survey: Survey, draft: Draft) -> Draft:
    return replace(draft, python=ranked_pythons(survey, draft)[0])


def ranked_pythons(survey: Survey, draft: Draft) -> list[Chosen[str]]:
    """Those that the draft's limits allow, the most promising first."""
    wishes = survey.brief.wishes
    if wishes.exact_python:
        return [Chosen(wishes.exact_python, Reason("You asked for it."))]
    known = [python for python in survey.facts.pythons if wishes.allows_python(python)]
    allowed = [python for python in known if f"{python}.99" in draft.allowed("python")] or known
    day = draft.as_of.value if draft.as_of else date.today()
    stated = None if survey.brief.modern else survey.claims.pythons
    mature = [python for python, out in survey.facts.pythons.items() if out + WHEELS_FOLLOW <= day]
    usual = mature[-1] if mature and not (stated and not stated.value) else next(iter(survey.facts.pythons))
    lacks = {python: _Lacks(survey, draft, python, day) for python in allowed}

    def shortcomings(python: str) -> tuple[object, ...]:
        lack = lacks[python]
        is_unnamed = stated is not None and python not in stated.value
        distance = Version(python).minor - Version(usual).minor
        return len(lack.build), len(lack.wheel), is_unnamed, len(lack.timely_wheel), abs(distance), distance

    def reason(python: str) -> Reason:
        if wishes.python:
            return Reason("You asked for it.")
        if stated and python in stated.value:
            return stated.reason
        rival = min(stated.value if stated and stated.value else [usual], key=lambda each: each != usual)
        if rival not in lacks and (limits := draft.limits.get("python")):
            return limits[-1].reason
        if rival in lacks and (missing := [name for name in lacks[rival].names if name not in lacks[python].names]):
            return Reason(f"It has wheels of {', '.join(missing[:3])}, which Python {rival} has not.")
        if stated and not stated.value:
            return replace(stated.reason, text=f"{stated.reason.text} This is the nearest that can be installed.")
        return Reason(f"It is the newest that had wheels {f'on {day}' if draft.as_of else 'of all that is needed'}.")

    return [Chosen(python, reason(python)) for python in sorted(allowed, key=shortcomings)]


class _Lacks:
    """The packages that one Python cannot install, would have to compile, or has wheels of only from another time."""

    def __init__(self, survey: Survey, draft: Draft, python: str, day: date) -> None:
        self.build: list[str] = []
        self.wheel: list[str] = []
        self.timely_wheel: list[str] = []
        platform = survey.brief.platform

        def is_ready(files: list[File], compiled: bool) -> bool:
            return installable(files, python, platform, from_source=not compiled)

        for key, need in draft.needs.items():
            releases = list(survey.releases(draft, key).values())
            only_wheels = need.name in survey.facts.wheels_only
            compiled = only_wheels or any(map(is_compiled, releases))
            timely = [files for files in releases if not draft.as_of or (released(files) or date.max) <= day]
            timely = timely[-1:] or releases[:1]
            if any(is_ready(files, compiled) for files in timely):
                continue
            if need.optional or any(is_ready(files, compiled) for files in reversed(releases)):
                self.timely_wheel.append(need.name)
            elif any(is_ready(files, only_wheels) for files in releases):
                self.wheel.append(need.name)
            else:
                self.build.append(need.name)
        if draft.carla:
            release = find_release(survey.catalog, draft.carla.value)
            offers = [release.wheel, None if survey.brief.wishes.official_only else release.third_party]
            public = [each for wheel in offers if wheel for each in wheel.pythons.get(platform, ())]
            if python not in (public or client_pythons(release, platform)[0]):
                self.build += ["the CARLA client"] * 2  # Nothing can be given up to make room for it.

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.build, *self.wheel, *self.timely_wheel]))
