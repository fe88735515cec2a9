"""One attempt at a plan: solve, look at the result, amend the problem, and solve again until nothing is wrong."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import date, timedelta
from itertools import chain

from packaging.requirements import Requirement
from packaging.version import Version

from compatkit.index.client import Index
from compatkit.index.wheels import has_wheel
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.imports import stand_ins
from compatkit.matrix.packages import load_facts, load_repairs
from compatkit.matrix.ranges import Holds, outside, within
from compatkit.matrix.request import ImpossibleRequest, Request, combined, name_of, with_specifier
from compatkit.matrix.rules import Rule, holds
from compatkit.matrix.shims import select_shims
from compatkit.matrix.versions import is_old_python, neighbours
from compatkit.project.declared import exact_version
from compatkit.resolve.backends import Artifacts, Backend, Problem, Solution, Unsolvable, UvBackend
from compatkit.resolve.local_builds import better_builds
from compatkit.resolve.old_backend import OldPythonBackend
from compatkit.resolve.plan import SolveAttempt, SolvePlan
from compatkit.resolve.releases import (
    build_pins,
    first_installable,
    is_compiled,
    released,
    released_after,
    usable_releases,
)
from compatkit.resolve.repairs import find_repair, repaired_wheel
from compatkit.resolve.rules import RuleBroken, all_versions, automatic_shim, unhandled_errors

# How far in time a release may be from the chosen one, to be taken instead for its wheel.
_WHEEL_WINDOW = timedelta(days=550)


def _without_shims(request: Request, python: str) -> Request:
    if request.shims:
        message = f"Shims need Python 3.6 or later, and this is {python}."
        raise ImpossibleRequest("usage", message, f"Leave out {', '.join(request.shims)}.")
    return dataclasses.replace(request, no_shims=True)


class Solver:
    """After `run`, its attributes are the result."""

    def __init__(
        self, plan: SolvePlan, attempt: SolveAttempt, catalog: Catalog, index: Index, backend: Backend
    ) -> None:
        self.plan, self.catalog, self.index = plan, catalog, index
        self._backend, self._facts = backend, load_facts(catalog)
        self._lister: UvBackend | OldPythonBackend
        self._request, tools = plan.request, self._facts.build_tools
        if is_old_python(attempt.python):
            self._backend = self._lister = OldPythonBackend(index, self._facts.old_python_tools)
            self._request, tools = _without_shims(plan.request, attempt.python), ()
        else:
            self._lister = backend if isinstance(backend, UvBackend) else UvBackend(index.settings)
        self._looked_at: set[object] = set()
        self.minor = ".".join(attempt.python.split(".")[:2])
        self.entries = [each.lock_entries(plan.request, self.minor, plan.platform) for each in plan.simulators]
        inherited = () if self._request.no_shims or not plan.base else plan.base.recipe.shims
        needed = () if self._request.no_shims else (shim for entry in self.entries for shim in entry.shims)
        self.shims = list(dict.fromkeys((*plan.request.shims, *inherited, *needed)))
        self.notes: list[str] = []
        self.reasons: dict[str, list[str]] = {}
        self.artifacts: dict[str, Artifacts] = {}
        build_day = attempt.as_of and max(attempt.as_of, self._facts.build_tools_since)
        build = build_pins(tools, build_day, self.minor, plan.platform, index)
        requirements = [*plan.asked.values(), *(each for entry in self.entries for each in entry.packages)]
        requirements += [
            with_specifier(each) if name in attempt.loosened else each for name, each in plan.inherited.items()
        ]
        self._preferred = {
            name_of(each): pin for each in plan.request.prefers if (pin := exact_version(each.specifier))
        }
        undated = [name_of(each) for entry in self.entries if entry.undated for each in entry.packages]
        if plan.cuda:
            requirements += plan.cuda.libraries
            undated += map(name_of, plan.cuda.libraries)
        self.problem = Problem(
            requirements=tuple(requirements),
            python=attempt.python,
            platform=plan.platform,
            as_of=attempt.as_of,
            later={
                **self._too_new_for(attempt.as_of),
                # A pin that was once upgraded past the date is kept like any other.
                **(released_after(index, plan.preferences, attempt.as_of) if plan.not_before else {}),
                **dict.fromkeys(self._facts.build_tools, build_day or date.today()),
                **dict.fromkeys((*plan.upgraded, *undated), date.today()),
            },
            constraints=(*(plan.cuda.constraints if plan.cuda else ()), *(plan.held or ())),
            preferences={**self._preferred, **plan.preferences},
            wheels_only=self._facts.wheels_only,
            build=build,
            metadata=self._facts.metadata,
        )
        self.solution = Solution({}, {})

    @property
    def versions(self) -> dict[str, Version]:
        return all_versions(self.catalog, self.solution.versions, self.problem.python, self.plan.simulators)

    def _errors(self) -> list[Rule]:
        return unhandled_errors(self.catalog, self.versions, self.plan.platform, self.shims)

    def _too_new_for(self, day: date | None) -> dict[str, date]:
        """A date gives way to a simulator's package that had nothing to install by then. An inferred one, to any."""
        if day is None:
            return {}
        asked = self.plan.asked.values() if self.plan.request.no_stack else ()
        packages = combined([*asked, *(each for entry in self.entries for each in entry.packages)])
        firsts = {}
        for name, wanted in packages.items():
            files = list(chain(*usable_releases(self.index, name, wanted.specifier).values()))
            # For code of an old Python there is no other Python to try, so a package with no wheel is compiled.
            from_source = released(files) if is_old_python(self.minor) else None
            firsts[name] = first_installable(files, self.minor, self.plan.platform) or from_source
        return {name: first for name, first in firsts.items() if first and first > day}

    def run(self) -> None:
        self._amend()
        steps = (self._add_hidden, self._obey_rules, self._supply_shims, self._pick_local_builds, self._prefer_wheels)
        while any(step() for step in steps):
            pass
        self._drop_second_builds()
        if (cuda := self.plan.cuda) and cuda.build.name != cuda.build.framework:
            self._drop(cuda.build.framework)  # Its CPU build, which other packages ask for by name.
        self.artifacts = {name: files for name, files in self.artifacts.items() if name in self.solution.versions}
        self._age_build_tools()

    def _amend(self, **changes: object) -> None:
        """Solve the problem with these changes, and keep both only if that works."""
        problem = dataclasses.replace(self.problem, **changes)  # type: ignore[arg-type]
        problem = self._with_preferred_days(names := set(map(name_of, problem.requirements)), problem)
        # A repair takes seconds, and the first choice usually stands.
        first = {name: choices[0] for name in names if (choices := self._choices_if_repairable(name, problem))}
        problem = self._with_wheels(first.items(), problem)
        while True:
            try:
                solution = self._backend.solve(problem)
            except Unsolvable as failure:
                mended = self._prepared_for(failure.words, problem)
                if mended == problem and failure.build_failed:
                    mended = self._with_older_tools(problem)
                if mended == problem:
                    raise
            else:
                broken = {name for name, _ in solution.unreadable}
                broken |= {
                    name
                    for name, v in solution.versions.items()
                    if (v != first[name] if name in first else find_repair(self.catalog, name, v))
                }
                passed_over = {name for name, v in solution.versions.items() if self._preferred.get(name, v) != v}
                if (mended := self._with_repairs(broken, self._with_preferred_days(passed_over, problem))) == problem:
                    self.problem, self.solution = problem, solution
                    return
            problem = mended

    def _prepared_for(self, names: Collection[str], problem: Problem) -> Problem:
        return self._with_repairs(names, self._with_preferred_days(names, problem))

    def _with_preferred_days(self, names: Collection[str], problem: Problem) -> Problem:
        """Let these packages be as new as the releases that are preferred for them.

        A freeze can name thousands of packages, so each is looked up only once a solution involves it.
        """
        pins = {name: self._preferred[name] for name in names if name in self._preferred and name not in problem.later}
        return dataclasses.replace(problem, later={**released_after(self.index, pins, problem.as_of), **problem.later})

    def _drop_second_builds(self) -> None:
        """Builds of one package, such as OpenCV's, write over each other's files.

        Leave out each second one that only an extra asks for. A lock names no extras, so pip will not miss it.
        """
        aliases, named = stand_ins(self.catalog), set(map(name_of, self.problem.requirements))
        builds = Counter(aliases.get(name, name) for name in self.solution.versions)
        # The usual build goes first: whoever asked for a stand-in had a reason.
        for name in sorted(self.solution.versions.keys() - named, key=lambda each: (each in aliases, each)):
            if builds[aliases.get(name, name)] == 1:
                continue
            others = {other: version for other, version in self.solution.versions.items() if other != name}
            pins = tuple(Requirement(f"{other}=={version}") for other, version in others.items())
            if (
                name
                not in self._lister.solve(dataclasses.replace(self.problem, requirements=pins, as_of=None)).versions
            ):
                self._drop(name)
                builds[aliases.get(name, name)] -= 1

    def _drop(self, name: str) -> None:
        others = {other: version for other, version in self.solution.versions.items() if other != name}
        via = {other: tuple(each for each in self.solution.via[other] if each != name) for other in others}
        self.solution = dataclasses.replace(self.solution, versions=others, via=via)

    def _age_build_tools(self) -> None:
        """Solving may not have built a source release at all. It is surest to build with the tools of its time."""
        sources = {name: self.solution.versions[name] for name, files in self.artifacts.items() if not files.wheels}
        days = [released(self.index.releases(name).get(v, ())) or date.max for name, v in sources.items()]
        if days and max(days) <= self._facts.build_tools_fallback:
            self.problem = self._with_older_tools(self.problem)

    def _with_older_tools(self, problem: Problem) -> Problem:
        day, tools = self._facts.build_tools_fallback, self._facts.build_tools
        if (problem.as_of or date.max) <= day or not problem.build:
            return problem
        return dataclasses.replace(problem, build=build_pins(tools, day, self.minor, problem.platform, self.index))

    def _with_repairs(self, names: Collection[str], problem: Problem) -> Problem:
        """`problem` with a wheel for each broken release, of these packages, that it could choose."""
        releases = [(name, each) for name in sorted(names) for each in self._choices_if_repairable(name, problem)]
        return self._with_wheels(releases, problem)

    def _choices_if_repairable(self, name: str, problem: Problem) -> list[Version]:
        """The releases that the problem allows, in the order in which a solver tries them."""
        if all(repair.package != name for repair in load_repairs(self.catalog).values()):
            return []
        wanted = combined(problem.requirements).get(name, Requirement(name))
        cutoff, releases = problem.cutoff(name) or date.max, usable_releases(self.index, name, wanted.specifier)
        dated = (version for version, files in releases.items() if (released(files) or cutoff) <= cutoff)
        return sorted(dated, key=lambda version: (version == problem.preferences.get(name), version), reverse=True)

    def _with_wheels(self, releases: Iterable[tuple[str, Version]], problem: Problem) -> Problem:
        repairs = ((find_repair(self.catalog, name, version), version) for name, version in releases)
        wheels = (repaired_wheel(repair, version, self.index) for repair, version in repairs if repair)
        return dataclasses.replace(problem, wheels=tuple(dict.fromkeys((*problem.wheels, *wheels))))

    def _first_time(self, *key: object) -> bool:
        seen = key in self._looked_at
        self._looked_at.add(key)
        return not seen

    def _add_hidden(self) -> bool:
        aliases, versions = stand_ins(self.catalog), self.versions
        asked = {aliases.get(name, name) for name in self.plan.asked}
        for number, hidden in enumerate(self._facts.hidden):
            # One that depends on the project's imports is for inference to add.
            applies = not hidden.imports and all(holds(each, versions) for each in hidden.when)
            if applies and self._first_time("hidden", number):
                wanted = [each for each in hidden.requires if aliases.get(name_of(each), name_of(each)) not in asked]
                missing = [each for each in wanted if each.extras or not holds(each, versions)]
                if missing:
                    self._amend(requirements=(*self.problem.requirements, *missing))
                    for requirement in missing:
                        self.reasons.setdefault(name_of(requirement), []).append(hidden.why)
                    return True
        return False

    def _supply_shims(self) -> bool:
        for shim in select_shims(self.catalog, self.shims):
            missing = [each for each in shim.requires if not holds(each, self.versions)]
            if missing and self._first_time("shim", shim.id):
                later = {**self.problem.later, **dict.fromkeys(map(name_of, missing), date.today())}
                self._amend(requirements=(*self.problem.requirements, *missing), later=later)
                for requirement in missing:
                    self.reasons.setdefault(name_of(requirement), []).append(f"The shim {shim.id} needs it.")
                return True
        return False

    def _obey_rules(self) -> bool:
        """Move a package where the request leaves room; else use a shim; else refuse, unless forced."""
        request, broken = self._request, self._errors()
        if any(self._steer_round(rule) for rule in broken):
            return True
        for rule in broken:
            versions = self.versions
            names = map(name_of, rule.as_inherited(versions).conditions)
            culprits = " with ".join(f"{name} {versions[name]}" for name in names)
            if shim := automatic_shim(rule, self.catalog, request):
                self.shims.append(shim)
                self.notes.append(f"{culprits} breaks {rule.id}; the shim {shim} bridges that.")
                return True
            if not request.force:
                raise RuleBroken(rule, self.catalog, request)
            if self._first_time("forced", rule.id):
                self.notes.append(f"Forced: {culprits} breaks {rule.id}. {rule.why}")
        return False

    def _steer_round(self, rule: Rule) -> bool:
        aliases = stand_ins(self.catalog)
        for condition in rule.conditions:
            for name in self.solution.versions:
                if aliases.get(name, name) != name_of(condition):
                    continue
                if (allowed := self.plan.fixed.get(name)) and within(allowed, condition.specifier) is Holds.ALWAYS:
                    continue
                # A forced request is an experiment: what it names may move, but not its partners in a rule.
                if self.plan.request.force and condition is not rule.breaks:
                    continue
                if self._first_time("rule", rule.id, name) and self._avoid(name, condition):
                    return True
        return False

    def _avoid(self, name: str, condition: Requirement) -> bool:
        if way_out := outside(condition):
            constraint = f"{name}{way_out}"
        else:
            known = condition.specifier.filter(self.index.releases(name), prereleases=True)
            constraint = name + ",".join(f"!={version}" for version in known)
        kept = name in self.plan.fixed
        requirements = tuple(
            each if kept or name_of(each) != name else with_specifier(each) for each in self.problem.requirements
        )
        # The way out may be a release that is newer than the date.
        for later in ({}, {} if self.plan.request.as_of else {name: date.today()}):
            with suppress(Unsolvable):
                self._amend(
                    requirements=requirements,
                    constraints=(*self.problem.constraints, constraint),
                    later={**self.problem.later, **later},
                )
                return True
        return False

    def _pick_local_builds(self) -> bool:
        # Their index gives no upload times.
        return any(
            self._first_time("local", *builds.items()) and self._try_releases(builds, as_of=None)
            for builds in better_builds(self.plan, self.solution.versions, self.minor, self.catalog, self.index)
        )

    def _prefer_wheels(self) -> bool:
        packages = {n: v for n, v in self.solution.versions.items() if not find_repair(self.catalog, n, v)}
        self.artifacts = self._lister.artifacts(self.problem, packages)
        for name, version in packages.items():
            if self.artifacts[name].wheels or self.plan.settled.get(name) == version:
                continue
            for other in self._releases_with_wheels(name, version) if self._first_time("wheel", name) else ():
                if self._try_releases({name: other}, later={**self.problem.later, name: date.today()}):
                    self.reasons.setdefault(name, []).append(f"It has a wheel, and {version} would be compiled.")
                    return True
        return False

    def _releases_with_wheels(self, name: str, version: Version) -> list[Version]:
        """The nearest later and earlier one. Pure Python builds in a moment, and is left as it is."""
        wanted = combined(self.problem.requirements).get(name, Requirement(name))
        day = released(self.index.releases(name).get(version, ()))
        until = self.problem.as_of or date.today()
        near = [
            other
            for other, files in usable_releases(self.index, name, wanted.specifier).items()
            if is_compiled(files)
            and has_wheel(files, self.minor, self.plan.platform)
            and (day is None or day - _WHEEL_WINDOW <= (released(files) or day) <= until + _WHEEL_WINDOW)
        ]
        return [other for other in reversed(neighbours(version, near)) if other]

    def _try_releases(self, releases: Mapping[str, Version], **changes: object) -> bool:
        """Keep them only if that solves, breaks no further rule, and moves nothing else that was asked for."""
        before = self.problem, self.solution
        known = self._errors()
        with suppress(Unsolvable):
            # `==` would let in any local version.
            constraints = (*self.problem.constraints, *(f"{name}==={version}" for name, version in releases.items()))
            self._amend(constraints=constraints, preferences=self.solution.versions, **changes)
            others = set(map(name_of, self.problem.requirements)) - releases.keys()
            moved = any(self.solution.versions.get(other) != before[1].versions.get(other) for other in others)
            if not moved and len(self._errors()) <= len(known):
                return True
        self.problem, self.solution = before
        return False
