"""The parts of a draft that concern what runs beside the command: CARLA, and clusters."""

from __future__ import annotations

import os
from dataclasses import replace

from packaging.version import Version

from compatkit.infer.carla import candidate_releases, shims_for
from compatkit.infer.draft import Chosen, Draft
from compatkit.infer.narrowing import usable_shim
from compatkit.infer.reach import Level
from compatkit.infer.reason import Reason
from compatkit.infer.services import Services, find_services
from compatkit.infer.sources import readmes
from compatkit.infer.survey import Survey
from compatkit.resolve.carla import matching_releases


def with_carla_release(survey: Survey, draft: Draft, release: Chosen[Version]) -> Draft:
    stated = next((each.specifier for each in survey.claims.about("carla") if each.specifier), None)
    shims = shims_for(survey.catalog, release.value, survey.reach.files(Level.DEFERRED), stated)
    for shim, why in shims:
        draft = draft.shimmed(shim, Reason(why)) if usable_shim(survey, shim) else draft
    return replace(draft, carla=release)


def carla_candidates(survey: Survey) -> list[Chosen[Version]]:
    brief = survey.brief
    if brief.wishes.carla:
        return [Chosen(matching_releases(survey.catalog, brief.wishes.carla)[-1].version, Reason("You asked for it."))]
    claim = next((each for each in survey.claims.about("carla") if each.specifier), None)
    sources = survey.reach.files(Level.DEFERRED)
    found = candidate_releases(
        survey.catalog,
        brief.platform,
        claim.specifier if claim else None,
        sources,
        modern=brief.modern,
        carla_root=brief.options.carla_root,
    )
    return [Chosen(version, replace(claim.reason, text=why) if claim else Reason(why)) for version, why in found]


def with_carla(survey: Survey, draft: Draft) -> Draft:
    is_imported = any(each.top == "carla" and each.level <= Level.DEFERRED for each in survey.reach.outside)
    if not survey.brief.wishes.carla and (draft.carla or not is_imported):
        return draft
    candidates = carla_candidates(survey)
    return with_carla_release(survey, draft, candidates[0]) if candidates else draft


def needed_services(survey: Survey, draft: Draft) -> Services:
    files = [*(file.path for file in survey.reach.files(Level.LIKELY)), *readmes(survey.layout, [survey.root])]
    words = survey.command.value.words if survey.command else ()
    packages = [*draft.needs, *["carla"] * bool(draft.carla)]
    return find_services(survey.catalog, list(filter(os.path.isfile, files)), words, packages)


def with_services(survey: Survey, draft: Draft) -> Draft:
    for shim, why in needed_services(survey, draft).shims:
        draft = draft.shimmed(shim, Reason(why)) if usable_shim(survey, shim) else draft
    return draft
