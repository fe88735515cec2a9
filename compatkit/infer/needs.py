"""Which packages the command needs, and what the user and the authors say about their versions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatkit.infer.claims import Claim
from compatkit.infer.draft import Draft, Limit, Need, Origin
from compatkit.infer.knowledge import Companion
from compatkit.infer.providers import provider
from compatkit.infer.reach import Level, Outside
from compatkit.infer.reason import Reason
from compatkit.infer.sources import Rank
from compatkit.infer.survey import Survey
from compatkit.matrix.request import name_of
from compatkit.resolve.releases import installable

_LIBRARY_SIZE = 60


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


def with_imports(survey: Survey, draft: Draft) -> Draft:
    """Add what the reached code imports and what goes with that. It may be repeated as more code is reached."""
    wanted: dict[str, Need] = {}
    survey.look_up(key for key, claims in survey.claims.by_key.items() if not claims[0].dumped and not claims[0].git)
    for found in survey.reach.first_imports():
        name = provider(survey, found.module, search=found.level == Level.CERTAIN)
        if name and name not in wanted and _is_wanted(survey, found, survey.key_of(name)):
            text = f"The {'code imports' if found.path else 'command names'} {found.top}."
            wanted[name] = Need(name, Reason(text, found.path, found.line), optional=found.level != Level.CERTAIN)
    survey.look_up(wanted)
    for name, need in wanted.items():
        is_dropped = need.optional and survey.key_of(name) in draft.given_up
        if survey.key_of(name) != "carla" and not is_dropped and (survey.index.files(name) or not need.optional):
            draft = with_need(survey, draft, need)
    own = {
        path: reason
        for path, reason in survey.reach.bases.items()
        if not any(map(path.is_relative_to, survey.checkouts))
    }
    return _with_companions(survey, replace(draft, paths={**own, **draft.paths}))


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


def _is_wanted(survey: Survey, found: Outside, key: str) -> bool:
    """An import that may never run counts only if the authors install its package."""
    return found.level <= Level.LIKELY or any(c.is_installed_by_default and not c.git for c in survey.claims.about(key))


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


def _with_companions(survey: Survey, draft: Draft) -> Draft:
    groups = set()
    for companion in survey.knowledge.companion:
        if companion.group in groups or any(
            name in (*draft.needs, *(n.name for n in draft.needs.values())) for name in companion.unless
        ):
            continue
        reason = _evidence(survey, draft, companion)
        keys = [survey.key_of(name_of(each)) for each in companion.requires]
        if reason is None or any(key in draft.given_up and key not in draft.needs for key in keys):
            continue
        amended = draft
        for wanted in companion.requires:
            amended = with_requirement(survey, amended, wanted, "code", reason)
        fits = all(
            survey.has_room(amended, key, each.specifier) for key, each in zip(keys, companion.requires, strict=True)
        )
        if fits or not companion.group:
            draft = amended
            groups |= {companion.group} - {None}
    return draft


def _evidence(survey: Survey, draft: Draft, companion: Companion) -> Reason | None:
    """Where the code shows that it needs `companion`."""
    files = survey.reach.files(Level.LIKELY)
    if len(files) > _LIBRARY_SIZE:
        # A library names every environment that it supports. The run's own are in its script and its configs.
        files = [file for file in files if file.path in survey.reach.named or file.path.suffix != ".py"]
    tops = {module.partition(".")[0] for module in companion.imports}
    imports = (each for each in survey.reach.outside if each.top in tops and any(map(each.includes, companion.imports)))
    place = next(((each.path, each.line) for each in imports if _is_installed(survey, draft, each)), None)
    if place and companion.keywords:
        uses = ((file.path, use.line) for file in files for use in file.uses if {*use.keywords} & {*companion.keywords})
        place = next(uses, None)
    if place and companion.strings:
        texts = [
            *((word, None, None) for word in survey.reach.words),
            *((t.value, f.path, t.line) for f in files for t in f.strings if not t.listed),
        ]
        place = next(
            ((path, line) for text, path, line in texts if any(p.fullmatch(text) for p in companion.strings)), None
        )
    return Reason(companion.why, *place) if place else None


def _is_installed(survey: Survey, draft: Draft, found: Outside) -> bool:
    return (
        found.level <= Level.LIKELY or survey.key_of(provider(survey, found.module, search=False) or "") in draft.needs
    )
