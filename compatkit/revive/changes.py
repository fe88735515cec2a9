"""The changes that a failure itself points to, the most faithful to the authors first."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from compatkit.diagnose.finding import (
    Action,
    AddPackages,
    EnableShim,
    Finding,
    Fix,
    PinVersion,
    SupplyAsset,
    UsePython,
    UseSimulator,
)
from compatkit.diagnose.logs.details import error_details
from compatkit.index.history.lookup import ApiName
from compatkit.index.wheels import has_wheel
from compatkit.infer.checkouts import commit_with, git_dependency
from compatkit.infer.context import Context
from compatkit.infer.draft import Dependency, Draft
from compatkit.infer.era import ranked_pythons
from compatkit.infer.packages import provider
from compatkit.infer.versions import ranges_with
from compatkit.matrix.imports import distributions_for, repository_for
from compatkit.matrix.request import name_of, selector_specifier
from compatkit.matrix.versions import neighbours
from compatkit.project.compiled import part_for
from compatkit.project.imports import Likelihood
from compatkit.project.layout import LocalModule
from compatkit.project.reason import Reason, relative
from compatkit.project.scan import GitDependency, Scan
from compatkit.revive.actions import (
    AddBuild,
    AddCheckout,
    AddDependencies,
    AddPath,
    Change,
    DropFolder,
    DropPackage,
    FollowFiles,
    SearchAction,
    TryPython,
)
from compatkit.revive.blockers import (
    certain_blocker,
    did_without,
    known_blocker,
    last_error,
    missed_parts,
    unreleased_module,
)
from compatkit.revive.trial import Trial
from compatkit.simulators.registry import simulator_needed_by, simulators_for_error

# `explain` offers these findings' fixes as guesses in both directions.
_VAGUE = ("api-mismatch", "unknown-error", "no-version-cause")
# Of the modules or packages that the end of a log names.
_MOST_NAMED = 6
_SAVING = re.compile(r"""(?:save|dump|write|to_csv|to_pickle|FileHandler)\w*\(|open\(.*['"][wax][bt+]*['"]""")
_LAST_LINES = 12


def pointed_to(context: Context, trial: Trial) -> Iterator[Change]:
    yield from _for_python_2(context, trial)
    for name in simulators_for_error(context.catalog, f"{last_error(trial)}\n{trial.failure or ''}"):
        yield from _adding(context, trial, name, (), Reason("A run failed without it."))
    yield from _for_unusable_copy(context, trial)
    blocker = known_blocker(context, trial)
    for finding in trial.findings[:1] + tuple(each for each in trial.findings[1:] if each.severity == "error"):
        if blocker and did_without(trial, finding):
            continue
        if finding.rule == "module-not-installed":
            yield from _for_missing(context, trial, finding.details.missing_modules)
        elif finding.rule not in _VAGUE and not (finding.rule == "api-history" and unreleased_module(context, trial)):
            yield from _for_finding(context, trial, finding)
    if trial.crashed:
        yield from _for_missing(context, trial, _optional_imports_named(trial))
        yield from _for_output_folder(trial)
    if blocker:
        return
    if trial.error:
        yield from _for_failed_build(context, trial)
    elif trial.crashed:
        # A package that reports a missing one in its own words, or a worker that dies of it.
        yield from _for_missing(context, trial, trial.details.missing_modules[:_MOST_NAMED])
        yield from _for_unbuilt(trial)
        yield from _as_the_error_asks(context, trial)
        yield from _for_refused_keyword(context, trial)
        yield from _for_another_commit(context, trial)
        yield from _for_newer_syntax(trial)


def _for_python_2(context: Context, trial: Trial) -> Iterator[Change]:
    """`xrange` and its like show only in a run, as does a file that is imported late."""
    blocker = certain_blocker(context, trial)
    if blocker and blocker.kind == "python-2" and not (context.goal.modern or context.goal.wishes.python):
        yield Change("use Python 2.7", (UsePython("2.7"),), Reason("A run met code for Python 2."))


def _for_finding(context: Context, trial: Trial, finding: Finding) -> list[Change]:
    """Versions that keep the authors' pins, then shims, then the rest. --modern takes shims first."""
    before, location = trial.candidate.draft, finding.location
    path = before.scan.root / location.path if location else None
    place = (path, location.line) if location and path in before.scan.code.likelihood else ()
    reason = Reason(f"A run failed with {finding.rule}.", *place)

    def cost(fix: Fix, after: Draft) -> int:
        if isinstance(fix.action, EnableShim):
            return -1 if context.goal.modern else 1
        drops_pin = any(after.allowed(key, "authors") != before.allowed(key, "authors") for key in before.constraints)
        return 2 * drops_pin + 2 * fix.indirect

    offers = []
    for fix in finding.fixes:
        change = Change("", (fix.action,), reason)
        if after := change.apply(context, trial.candidate):
            offers.append(
                (cost(fix, after), replace(change, summary=f"{_worded(context, fix.action, after)} ({finding.rule})"))
            )
    return [change for _, change in sorted(offers, key=lambda offer: offer[0])]


def _worded(context: Context, action: Action, after: Draft) -> str:
    match action:
        case PinVersion(name, specifier):
            return f"use {after.packages[context.key_of(name)].name}{specifier}"
        case AddPackages(requirements) | SupplyAsset(requirements):
            return f"use {', '.join(requirements)}"
        case EnableShim(shim):
            return f"enable the shim {shim}"
        case UsePython(selector):
            return f"use python{selector_specifier(selector)}"
        case UseSimulator(name):
            return f"use {_simulator_title(context, after, name)}"
    raise AssertionError(f"{action} can be applied, and has no words.")


def _simulator_title(context: Context, draft: Draft, name: str) -> str:
    release = draft.simulators[name].value if name in draft.simulators else None
    return context.choosers[name].simulator(release).title if release else name


def _adding(context: Context, trial: Trial, name: str, first: tuple[SearchAction, ...], reason: Reason) -> list[Change]:
    """The change that adds a simulator, unless it is there already or cannot be had."""
    change = Change("", (*first, UseSimulator(name, "")), reason)
    after = name not in trial.candidate.draft.simulators and change.apply(context, trial.candidate)
    return [replace(change, summary=f"add {_simulator_title(context, after, name)}")] if after else []


def _for_missing(context: Context, trial: Trial, modules: Sequence[str]) -> Iterator[Change]:
    before, scan = trial.candidate.draft, trial.candidate.draft.scan
    start = scan.root / trial.manifest.smoke.folder
    # The traceback shows code that runs after all, and its other imports would be missed next.
    frames = {Path(os.path.normpath(start / frame)) for frame in trial.details.files}
    ran = FollowFiles(tuple(path for path in scan.layout.files if path in frames))
    for module in modules:
        top, reason = module.partition(".")[0], Reason(f"A run could not import {module}.")
        simulator, name = simulator_needed_by(context.catalog, module), provider(context, scan, module, search=True)
        if simulator and not name:
            yield from _adding(context, trial, simulator, (ran,), reason)
        elif part := part_for(scan.compiled, scan.layout, module):
            yield Change(f"build {module}", (ran, AddBuild(part, module)), reason)
        elif name:
            package = AddDependencies((Dependency(name, reason),))
            if simulator and (together := _adding(context, trial, simulator, (ran, package), reason)):
                yield from together
                continue
            change = Change("", (ran, package), reason)
            is_installed = context.key_of(name) in context.locked_names(trial.candidate.lock)
            if not is_installed and (after := change.apply(context, trial.candidate)):
                added = (each.name for key, each in after.packages.items() if key not in before.packages)
                yield replace(change, summary=f"add {', '.join(added)}")
        elif context.conventions.is_standard(top):
            continue
        elif (own := scan.layout.find_anywhere(module, [start])) and not _is_an_adapter(context, scan, own, top):
            # A checkout is on the path already.
            on_path = () if scan.checkout_at(own.base) else (AddPath(own.base),)
            summary = f"put the folder of {top} on the path ({relative(own.base, scan.root)})"
            yield Change(summary, (*on_path, FollowFiles(ran.paths + own.files)), reason)
        elif isinstance(found := git_dependency(context, scan, top), GitDependency):
            inside = scan.with_checkout(found, context.catalog).layout.find_anywhere(module, [start])
            follow = FollowFiles(ran.paths + (inside.files if inside else ()))
            yield Change(f"add the git dependency {found.checkout.name}", (AddCheckout(found), follow), reason)


def _is_an_adapter(context: Context, scan: Scan, own: LocalModule, top: str) -> bool:
    """A package often names a module after the thing that it imports."""
    is_elsewhere = scan.checkout_at(own.base) or repository_for(context.catalog, top)
    return bool(is_elsewhere) and scan.layout.is_package(own.base)


def _optional_imports_named(trial: Trial) -> list[str]:
    """Code that catches a failed import complains later, in its own words or with a NameError."""
    words = set(re.findall(r"\w+", last_error(trial)))
    guarded = (each for each in trial.candidate.draft.scan.code.external if each.likelihood == Likelihood.GUARDED)
    return list(dict.fromkeys(each.module for each in guarded if each.top in words))[:_MOST_NAMED]


def _for_output_folder(trial: Trial) -> Iterator[Change]:
    """Python's error is the same for reading and writing, so the last lines of code before it must tell."""
    before, error, _ = trial.log.rpartition("No such file or directory")
    if error and error in last_error(trial) and _SAVING.search(" ".join(before.splitlines()[-_LAST_LINES:])):
        reason = Reason("A run saved into a folder that the repository lacks.")
        yield Change("enable the shim output-folders", (EnableShim("output-folders"),), reason)


def _for_unbuilt(trial: Trial) -> Iterator[Change]:
    """`cannot import name`, a library that cannot be opened, or the authors' own words for either."""
    for part in (part for part in missed_parts(trial) if part not in trial.candidate.draft.builds):
        yield Change(f"build {part.place.name}", (AddBuild(part, ""),), Reason(f"A run missed {part.place.name}."))


def _for_unusable_copy(context: Context, trial: Trial) -> Iterator[Change]:
    """A checkout of a published package often lacks files that its build generates, and so fails to import itself."""
    scan, error = trial.candidate.draft.scan, last_error(trial)
    for name in re.findall(r"(?:cannot import name .* from .*?|No module named )'(\w+)\.", error)[-1:]:
        own, published = scan.layout.find(name, []), distributions_for(context.catalog, name)
        for top in (top for top in scan.layout.tops[1:] if own and published and own.base.is_relative_to(top)):
            is_own_import = any(Path(file).is_relative_to(top) for file in trial.details.files[:1])
            if is_own_import and not (scan.root.is_relative_to(top) or missed_parts(trial)):
                summary = f"take {published[0]} from the index, as its checkout cannot import itself"
                reason, simulator = (
                    Reason(f"A run could not import the checkout of {name}."),
                    simulator_needed_by(context.catalog, name),
                )
                actions = (DropFolder(top), AddDependencies((Dependency(published[0], reason),)))
                yield Change(summary, (*actions, *([UseSimulator(simulator, "")] if simulator else [])), reason)


def _as_the_error_asks(context: Context, trial: Trial) -> Iterator[Change]:
    """Only for names that the matrices or the authors vouch for."""
    declared = trial.candidate.draft.scan.authors.by_key
    vouched = context.curated | {name for name in declared if not repository_for(context.catalog, name)}
    reason = Reason("A run's error asked for it.")
    for wanted in map(Requirement, trial.details.asks_to_install[:_MOST_NAMED]):
        if name_of(wanted) in vouched and (wanted.extras or name_of(wanted) not in trial.candidate.lock.packages):
            new = Dependency(name_of(wanted), reason, frozenset(wanted.extras))
            yield Change(f"add {wanted}, as the error asks", (AddDependencies((new,)),), reason)


def _for_refused_keyword(context: Context, trial: Trial) -> Iterator[Change]:
    if (refused := trial.details.refused_keyword) is None:
        return
    package = provider(context, trial.candidate.draft.scan, refused.module, search=False) or ""
    if locked := trial.candidate.lock.packages.get(package):
        name = ApiName((*refused.module.split("."), refused.callee), refused.keyword)
        for specifier in ranges_with(context, package, name, locked):
            reason = Reason(f"A run needed `{name}`, which exists in {package}{specifier}.")
            summary = f"use {package}{specifier}, whose {refused.callee} takes `{refused.keyword}`"
            yield Change(summary, (PinVersion(package, str(specifier)),), reason)


def _for_another_commit(context: Context, trial: Trial) -> Iterator[Change]:
    scan, name = trial.candidate.draft.scan, error_details(last_error(trial)).missing_name
    for dependency in scan.checkouts.values() if name else ():
        if other := commit_with(context, scan, dependency, name):
            summary = f"take {other.checkout.name} at {other.checkout.commit[:7]}, which has `{name}`"
            yield Change(summary, (AddCheckout(other),), other.reason)


def _for_newer_syntax(trial: Trial) -> Iterator[Change]:
    files = (file for file in trial.candidate.draft.scan.code.sources.values() if file.path.suffix == ".py")
    if "SyntaxError" in last_error(trial) and all(file.syntax == "valid" for file in files):
        newer = UsePython(f">{trial.candidate.lock.python_minor}.99")
        yield Change("use a newer Python", (newer,), Reason("A run met syntax that its Python lacks."))


def _for_failed_build(context: Context, trial: Trial) -> Iterator[Change]:
    draft, lock, platform = trial.candidate.draft, trial.candidate.lock, trial.candidate.lock.header.wheel_platform
    for name in reversed(trial.details.failed_builds):
        key, version, releases = context.key_of(name), lock.packages.get(name), context.index.releases(name)
        reason = Reason(f"{name} {version} could not be built.")
        if key in draft.packages and draft.packages[key].optional:
            yield Change(f"leave out {name}, which does not build", (DropPackage(key),), reason)
        if version is None or version not in releases:
            continue
        pythons = (each.value for each in ranked_pythons(context, draft)[:3])
        if python := next((each for each in pythons if has_wheel(releases[version], each, platform)), None):
            yield Change(f"use Python {python}, for which {name} has a wheel", (TryPython(python),), reason)
        ready = [
            v for v, files in releases.items() if not v.is_prerelease and has_wheel(files, lock.python_minor, platform)
        ]
        nearest = filter(None, reversed(neighbours(version, ready)))
        for specifier in [f"=={each}" for each in nearest] or [f"!={version}"]:
            yield Change(f"use {name}{specifier}, as {version} does not build", (PinVersion(name, specifier),), reason)
