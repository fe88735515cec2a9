"""The packages that the reached code imports, and those that have to come with them."""

from __future__ import annotations

from dataclasses import replace

from compatkit.infer.draft import Draft, Need
from compatkit.infer.knowledge import Companion
from compatkit.infer.needs import with_need, with_requirement
from compatkit.infer.providers import provider
from compatkit.infer.reach import Level, Outside
from compatkit.infer.reason import Reason
from compatkit.infer.survey import Survey
from compatkit.matrix.request import name_of

_LIBRARY_SIZE = 60


def with_imports(survey: Survey, draft: Draft) -> Draft:
    """Add what the reached code imports and what goes with that. It may be repeated as more code is reached."""
    wanted: dict[str, Need] = {}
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


def _is_wanted(survey: Survey, found: Outside, key: str) -> bool:
    """An import that may never run counts only if the authors install its package."""
    return found.level <= Level.LIKELY or any(c.is_installed_by_default and not c.git for c in survey.claims.about(key))


def _with_companions(survey: Survey, draft: Draft) -> Draft:
    groups = set()
    for companion in survey.knowledge.companion:
        present = {*draft.needs, *(need.name for need in draft.needs.values())}
        if companion.group in groups or present & set(companion.unless):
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
