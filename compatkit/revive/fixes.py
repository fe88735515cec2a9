"""Carrying out a finding's fixes. They are commands, which say all that is needed for that."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import replace

from packaging.requirements import InvalidRequirement, Requirement

from compatkit.diagnose.finding import Finding, Fix
from compatkit.infer.draft import Chosen, Draft
from compatkit.infer.narrowing import usable_shim
from compatkit.infer.reason import Reason
from compatkit.infer.simulators import carla_candidates, with_carla_release
from compatkit.infer.solving import Solved
from compatkit.infer.survey import Survey
from compatkit.matrix.request import name_of, selector_specifier
from compatkit.revive.remedy import Remedy, with_bound


def for_finding(survey: Survey, solved: Solved, finding: Finding) -> list[Remedy]:
    """Versions that keep the authors' pins, then shims, then the rest. --modern takes shims first."""
    path = survey.root / finding.location.path if finding.location else None
    place = (path, finding.location.line) if finding.location and path in survey.reach.levels else ()
    reason, before = Reason(f"A run failed with {finding.rule}.", *place), solved.draft

    def cost(offer: tuple[Fix, Remedy]) -> int:
        fix, after = offer[0], offer[1].draft
        if (fix.command or "").startswith("compatkit shims"):
            return -1 if survey.brief.modern else 1
        drops_pin = any(after.allowed(key, "authors") != before.allowed(key, "authors") for key in before.limits)
        # Moving the package that a rule merely goes with changes more than a shim does.
        return 2 * drops_pin + 2 * fix.summary.endswith(" instead.")

    offers = [(fix, remedy) for fix in finding.fixes if (remedy := _carried_out(survey, solved, fix, reason))]
    return [replace(remedy, change=f"{remedy.change} ({finding.rule})") for _, remedy in sorted(offers, key=cost)]


def as_requirements(texts: Sequence[str]) -> list[Requirement]:
    """None at all if one of them is something else, such as an option to reinstall."""
    try:
        return list(map(Requirement, texts))
    except InvalidRequirement:
        return []


def _carried_out(survey: Survey, solved: Solved, fix: Fix, reason: Reason) -> Remedy | None:
    match shlex.split(fix.command or ""):
        case ["compatkit", "shims", "enable", shim, *_] if usable_shim(survey, shim):
            return Remedy(f"enable the shim {shim}", solved.draft.shimmed(shim, reason))
        case ["compatkit", "resolve", "--carla", selector] if not survey.brief.wishes.carla:
            for release in (each.value for each in carla_candidates(survey)):
                if release in selector_specifier(selector):
                    return Remedy(
                        f"use CARLA {release}", with_carla_release(survey, solved.draft, Chosen(release, reason))
                    )
        case ["compatkit", "resolve", "--python", selector]:
            return _bounded(survey, solved, [f"python{selector_specifier(selector)}"], reason)
        case ["compatkit", "resolve", "--with", *words]:
            return _bounded(survey, solved, words[::2], reason)
        case ["python", "-m", "pip", "install", *words]:
            return _bounded(survey, solved, words, reason)
    return None


def _bounded(survey: Survey, solved: Solved, texts: Sequence[str], reason: Reason) -> Remedy | None:
    installed = survey.locked_names(solved.lock)
    wanted = as_requirements(texts)
    draft: Draft | None = solved.draft
    for each in wanted:
        each.name = installed.get(
            survey.key_of(name_of(each)), each.name
        )  # A rule speaks for all of a package's builds.
        draft = draft and with_bound(survey, draft, each, reason)
    return Remedy(f"use {', '.join(map(str, wanted))}", draft) if wanted and draft else None
