"""Adding a package to a draft, with what the user and the authors say about its version."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatkit.infer.claims import Claim
from compatkit.infer.draft import Draft, Limit, Need, Origin
from compatkit.infer.reason import Reason
from compatkit.infer.sources import Rank
from compatkit.infer.survey import Survey
from compatkit.matrix.request import name_of
from compatkit.resolve.releases import installable


def with_requirement(survey: Survey, draft: Draft, wanted: Requirement, origin: Origin, reason: Reason) -> Draft:
    key = survey.key_of(name_of(wanted))
    if origin == "user":
        draft = draft.limited(key, Limit(wanted.specifier, origin, reason))
    draft = with_need(survey, draft, Need(name_of(wanted), reason, frozenset(wanted.extras)))
    fits = survey.has_room(draft, key, wanted.specifier)
    return draft.limited(key, Limit(wanted.specifier, origin, reason)) if fits else draft


def with_need(survey: Survey, draft: Draft, need: Need) -> Draft:
    """Add a package, within the authors' limits or, for --modern, at its newest."""
    key = survey.key_of(need.name)
    if key in draft.needs:
        return draft.needing(key, need)
    extras = {extra for claim in survey.claims.about(key) if claim.is_installed_by_default for extra in claim.extras}
    if survey.brief.modern and key in survey.knowledge.dating:
        # A framework's extras pin packages that have no wheels for a new Python.
        return _at_newest(survey, draft.needing(key, need), key)
    draft = draft.needing(key, replace(need, extras=need.extras | (extras - set(survey.knowledge.bulky_extras))))
    if survey.brief.modern:
        return draft
    for claim in survey.claims.about(key) if key not in draft.given_up else ():
        if claim.specifier and _can_be_had(survey, draft, key, claim.specifier):
            draft = draft.limited(key, Limit(claim.specifier, "authors", claim.reason))
        elif claim.specifier:
            why = "you asked for another" if draft.allowed(key, "user") else "no such release can be installed"
            draft = replace(_near_to(survey, draft, key, claim), given_up={**draft.given_up, key: why})
    return draft


def declared_and_unused(survey: Survey, draft: Draft, installed: Iterable[str]) -> list[Need]:
    """What the authors list by hand, and the command does not seem to need."""
    present = {*draft.needs, *map(survey.key_of, installed), "carla"}
    listed = (claims[0] for key, claims in survey.claims.by_key.items() if key not in present)
    # READMEs say how to install the project itself, and that copy would hide the one in the folder.
    return [
        Need(claim.name, claim.reason, optional=True)
        for claim in listed
        if claim.rank <= Rank.OTHER_FILE and not (claim.dumped or claim.git or _is_own(survey, claim.name))
    ]


def _is_own(survey: Survey, name: str) -> bool:
    return survey.layout.find(name.replace("-", "_"), [], is_published=True) is not None


def _can_be_had(survey: Survey, draft: Draft, key: str, specifier: SpecifierSet) -> bool:
    compilable = draft.needs[key].name not in survey.facts.wheels_only
    return survey.has_room(draft, key, specifier) and any(
        installable(files, python, survey.brief.platform, from_source=compilable)
        for files in survey.releases(draft, key, draft.allowed(key) & specifier).values()
        for python in survey.facts.pythons
    )


def _near_to(survey: Survey, draft: Draft, key: str, claim: Claim) -> Draft:
    """In place of a pin that cannot be had, the next series of releases that can."""
    pinned = [Version(clause.version.removesuffix(".*")) for clause in claim.specifier if clause.operator == "=="]
    for version in (each for each in survey.releases(draft, key) if pinned and each > pinned[0]):
        if _can_be_had(survey, draft, key, series := SpecifierSet(f"=={version.major}.{version.minor}.*")):
            text = f"It is the nearest to the authors' {claim.specifier} that can be installed."
            return draft.limited(key, Limit(series, "authors", replace(claim.reason, text=text)))
    return draft


def _at_newest(survey: Survey, draft: Draft, key: str) -> Draft:
    newest = max(survey.releases(draft, key), default=None)
    if newest is None or draft.allowed(key, "user"):
        return draft
    # Its wheels may be for fewer Pythons than those of the other packages, so numpy is held to its major release only.
    floor = newest.major if key == "numpy" else f"{newest.major}.{newest.minor}"
    return draft.limited(key, Limit(SpecifierSet(f">={floor}"), "modern", Reason("--modern keeps it new.")))
