"""The changes that a failure itself points to, the most faithful to the authors first."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from compatkit.index.history.names import ApiName
from compatkit.index.wheels import has_wheel
from compatkit.infer import narrowing
from compatkit.infer.draft import Chosen, Need
from compatkit.infer.imported import with_imports
from compatkit.infer.needs import with_need
from compatkit.infer.providers import fetch_git_dependency, provider
from compatkit.infer.pythons import ranked_pythons, with_python
from compatkit.infer.reason import Reason, relative
from compatkit.infer.simulators import carla_candidates, with_carla_release
from compatkit.infer.solving import FAILED_BUILD
from compatkit.infer.survey import Survey
from compatkit.matrix.request import name_of
from compatkit.revive.blockers import known_blocker
from compatkit.revive.fixes import as_requirements, for_finding
from compatkit.revive.remedy import Remedy, with_bound
from compatkit.revive.trial import MISSING_MODULE, Trial

_ASKS_TO_INSTALL = re.compile(r"pip3? install (?:-U |--upgrade )?[\"'`]?([A-Za-z][\w.-]*\w(?:\[[\w, -]+\])?)")
_REFUSED_KEYWORD = re.compile(
    r'-packages[/\\]([^"\n]+)\.py", line .*\n.*?(?<![\w.])(\w+)\(.*\n(?:[ ~^]+\n)?'
    r"TypeError: .* unexpected keyword argument '(\w+)'"
)
_FRAME = re.compile(r'File "([^"\n]+\.py)", line')
# `explain` offers these findings' fixes as guesses in both directions.
_VAGUE = ("api-mismatch", "unknown-error", "no-version-cause")
_TAIL = 8000


def remedies(survey: Survey, trial: Trial) -> Iterator[Remedy]:
    for finding in trial.findings[:1] + tuple(each for each in trial.findings[1:] if each.severity == "error"):
        if finding.rule == "module-not-installed":
            yield from _for_missing(survey, trial, MISSING_MODULE.findall(finding.message))
        elif finding.rule not in _VAGUE:
            yield from for_finding(survey, trial.solved, finding)
    if known_blocker(survey, trial):
        return
    if trial.error:
        yield from _for_failed_build(survey, trial)
    elif any(finding.rule == "command-failed" for finding in trial.findings):
        # A package that reports a missing one in its own words, or a worker that dies of it.
        yield from _for_missing(survey, trial, MISSING_MODULE.findall(trial.log[-_TAIL:])[::-1][:3])
        yield from _as_the_error_asks(survey, trial)
        yield from _for_refused_keyword(survey, trial)
        yield from _for_newer_syntax(survey, trial)


def _for_missing(survey: Survey, trial: Trial, modules: Sequence[str]) -> Iterator[Remedy]:
    if not modules:
        return
    # The traceback shows code that runs after all, and its other imports would be missed next.
    start = survey.root / trial.manifest.smoke.folder
    for path in {Path(os.path.normpath(start / frame)) for frame in _FRAME.findall(trial.log[-_TAIL:])} & set(
        survey.layout.files
    ):
        survey.reach.include(path)
    for module in dict.fromkeys(modules):
        top, before = module.partition(".")[0], trial.solved.draft
        if not (provider(survey, module, search=True) or survey.layout.find_anywhere(module, [start])):
            fetch_git_dependency(survey, top, before.as_of.value if before.as_of else None)
        draft, reason = with_imports(survey, before), Reason(f"A run could not import {module}.")
        name = provider(survey, module, search=True)
        if name == "carla":
            for release in [] if draft.carla else carla_candidates(survey)[:1]:
                yield Remedy(
                    f"add CARLA {release.value}", with_python(survey, with_carla_release(survey, draft, release))
                )
        elif name and survey.key_of(name) not in map(survey.key_of, trial.solved.lock.packages):
            draft = narrowing.by_rules(survey, with_need(survey, draft, Need(name, reason)))
            yield Remedy(
                f"add {', '.join(need.name for key, need in draft.needs.items() if key not in before.needs)}", draft
            )
        elif not name and not survey.reach.is_standard(top) and (own := survey.layout.find_anywhere(module, [start])):
            if not any(map(own.base.is_relative_to, survey.checkouts)):
                draft = replace(draft, paths={**draft.paths, own.base: reason})
            for path in own.files:
                survey.reach.include(path)
            yield Remedy(
                f"put the folder of {top} on the path ({relative(own.base, survey.root)})", with_imports(survey, draft)
            )


def _as_the_error_asks(survey: Survey, trial: Trial) -> Iterator[Remedy]:
    """Only for names that the data or the authors vouch for."""
    vouched = survey.curated | set(survey.claims.by_key)
    for text in dict.fromkeys(_ASKS_TO_INSTALL.findall(trial.log[-_TAIL:])[::-1][:3]):
        for wanted in as_requirements([text]):
            if name_of(wanted) in vouched and (wanted.extras or name_of(wanted) not in trial.solved.lock.packages):
                need = Need(name_of(wanted), Reason("A run's error asked for it."), frozenset(wanted.extras))
                yield Remedy(f"add {wanted}, as the error asks", with_need(survey, trial.solved.draft, need))


def _for_refused_keyword(survey: Survey, trial: Trial) -> Iterator[Remedy]:
    """Python does not say whose `__init__` it was, but the last line of the traceback shows what was called."""
    for path, callee, keyword in _REFUSED_KEYWORD.findall(trial.log[-_TAIL:])[-1:]:
        parts = tuple(re.split(r"[/\\]", path.removesuffix("/__init__")))
        package = provider(survey, ".".join(parts), search=False) or ""
        if locked := trial.solved.lock.packages.get(package):
            name = ApiName((*parts, callee), keyword)
            for specifier in narrowing.ranges_with(survey, package, name, locked):
                reason = Reason(f"A run needed `{name}`, which exists in {package}{specifier}.")
                if draft := with_bound(survey, trial.solved.draft, Requirement(f"{package}{specifier}"), reason):
                    yield Remedy(f"use {package}{specifier}, whose {callee} takes `{keyword}`", draft)


def _for_newer_syntax(survey: Survey, trial: Trial) -> Iterator[Remedy]:
    if "SyntaxError" in (trial.failure or "") and all(
        f.syntax == "valid" for f in survey.reach.sources.values() if f.path.suffix == ".py"
    ):
        newer = Requirement(f"python>{trial.solved.lock.python_minor}.99")
        if draft := with_bound(survey, trial.solved.draft, newer, Reason("A run met syntax that its Python lacks.")):
            yield Remedy("use a newer Python", draft)


def _for_failed_build(survey: Survey, trial: Trial) -> Iterator[Remedy]:
    draft, lock = trial.solved.draft, trial.solved.lock
    for name in dict.fromkeys(canonicalize_name(each) for each, _ in FAILED_BUILD.findall(trial.log)):
        key, reason = survey.key_of(name), Reason(f"{name} {lock.packages.get(name)} could not be built.")
        if key in draft.needs and draft.needs[key].optional:
            yield Remedy(f"leave out {name}, which does not build", draft.without(key, reason.text))
        releases = survey.index.releases(name)
        if name not in lock.packages or lock.packages[name] not in releases:
            continue
        for python in ranked_pythons(survey, draft)[:3]:
            if has_wheel(releases[lock.packages[name]], python.value, lock.header.platform):
                yield Remedy(
                    f"use Python {python.value}, for which {name} has a wheel",
                    replace(draft, python=Chosen(python.value, reason)),
                )
                break
        ready = [
            v
            for v, files in releases.items()
            if not v.is_prerelease and has_wheel(files, lock.python_minor, lock.header.platform)
        ]
        nearest = [v for v in ready if v > lock.packages[name]][:1] + [v for v in ready if v < lock.packages[name]][-1:]
        for specifier in [SpecifierSet(f"=={version}") for version in nearest] or [
            SpecifierSet(f"!={lock.packages[name]}")
        ]:
            if amended := with_bound(survey, draft, Requirement(f"{name}{specifier}"), reason):
                yield Remedy(f"use {name}{specifier}, as {lock.packages[name]} does not build", amended)
