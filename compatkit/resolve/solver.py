"""One attempt at a plan: solve, look at the result, amend the problem, and solve again until nothing is wrong."""

from __future__ import annotations

import dataclasses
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
from compatkit.matrix.request import combined, name_of
from compatkit.matrix.rules import Rule, holds
from compatkit.matrix.shims import select_shims
from compatkit.project.declared import exact_version
from compatkit.resolve.accelerator import local_builds
from compatkit.resolve.backend import Backend, Problem, Solution, Unsolvable
from compatkit.resolve.carla import locked_client
from compatkit.resolve.pins import build_pins
from compatkit.resolve.plan import Attempt, Plan
from compatkit.resolve.releases import first_installable, is_compiled, released, released_after, usable_releases
from compatkit.resolve.repairs import find_repair, repaired_wheel
from compatkit.resolve.twins import without_twins
from compatkit.resolve.uv_backend import Artifacts, UvBackend
from compatkit.resolve.verdicts import RuleBroken, automatic_shim, can_avoid, judged_versions, unhandled_errors

# How far in time a release may be from the chosen one, to be taken instead for its wheel.
_WHEEL_WINDOW = timedelta(days=550)


class Solver:
    """After `run`, its attributes are the result."""

    def __init__(self, plan: Plan, attempt: Attempt, catalog: Catalog, index: Index, backend: Backend) -> None:
        self.plan, self.catalog, self.index = plan, catalog, index
        self._backend, self._facts = backend, load_facts(catalog)
        self._lister = backend if isinstance(backend, UvBackend) else UvBackend(index.settings)
        self._looked_at: set[object] = set()
        self.minor = ".".join(attempt.python.split(".")[:2])
        self.client = (
            locked_client(plan.carla, self.minor, plan.platform, official_only=plan.request.official_only)
            if plan.carla
            else None
        )
        inherited = () if plan.request.no_shims or not plan.base else plan.base.recipe.shims
        self.shims = list(dict.fromkeys((*plan.request.shims, *inherited)))
        self.notes: list[str] = []
        self.reasons: dict[str, list[str]] = {}
        self.artifacts: dict[str, Artifacts] = {}
        build_day = attempt.as_of and max(attempt.as_of, self._facts.build_tools_since)
        build = build_pins(self._facts.build_tools, build_day, self.minor, plan.platform, index)
        requirements = [*plan.asked.values(), *([self.client.requirement] if self.client else [])]
        requirements += [_bare(each) if name in attempt.loosened else each for name, each in plan.inherited.items()]
        preferred = {name_of(each): pin for each in plan.request.prefers if (pin := exact_version(each.specifier))}
        self.problem = Problem(
            requirements=tuple(requirements),
            python=attempt.python,
            platform=plan.platform,
            as_of=attempt.as_of,
            later={
                **released_after(index, preferred, attempt.as_of),
                **self._too_new_for(attempt.as_of),
                # A pin that was once upgraded past the date is kept like any other.
                **(released_after(index, plan.preferences, attempt.as_of) if plan.not_before else {}),
                **dict.fromkeys(self._facts.build_tools, build_day or date.today()),
                **dict.fromkeys(plan.upgraded, date.today()),
                # Clients reached the index long after their releases.
                **({self.client.requirement.name: date.today()} if self.client else {}),
            },
            preferences={**preferred, **plan.preferences},
            wheels_only=self._facts.wheels_only,
            build=build,
            metadata=self._facts.metadata,
        )
        self.solution = Solution({}, {})

    @property
    def versions(self) -> dict[str, Version]:
        carla = self.plan.carla.version if self.plan.carla else None
        return judged_versions(self.catalog, self.solution.versions, self.problem.python, carla)

    def _too_new_for(self, day: date | None) -> dict[str, date]:
        """An inferred date gives way to each package that had nothing to install by then."""
        if day is None or not self.plan.request.no_stack:
            return {}
        firsts = {
            name: first_installable(
                chain(*usable_releases(self.index, name, wanted.specifier).values()), self.minor, self.plan.platform
            )
            for name, wanted in self.plan.asked.items()
        }
        return {name: first for name, first in firsts.items() if first and first > day}

    def run(self) -> None:
        self._amend()
        steps = (self._add_hidden, self._obey_rules, self._supply_shims, self._pick_local_builds, self._prefer_wheels)
        while any(step() for step in steps):
            pass
        self.solution = without_twins(self.solution, self.problem, stand_ins(self.catalog), self._lister)
        self.artifacts = {name: files for name, files in self.artifacts.items() if name in self.solution.versions}
        self._age_build_tools()

    def _amend(self, **changes: object) -> None:
        """Solve the problem with these changes, and keep both only if that works."""
        problem = dataclasses.replace(self.problem, **changes)  # type: ignore[arg-type]
        problem = self._with_repairs(problem, " ".join(map(name_of, problem.requirements)))
        while True:
            try:
                solution = self._backend.solve(problem)
            except Unsolvable as failure:
                mended = self._with_repairs(problem, str(failure).replace("`", " ").replace("=", " "))
                if mended == problem and "Failed to build" in str(failure):
                    mended = self._with_older_tools(problem)
                if mended == problem:
                    raise
            else:
                touched = [name for name, version in solution.unreadable]
                touched += [name for name, v in solution.versions.items() if find_repair(self.catalog, name, v)]
                if (mended := self._with_repairs(problem, " ".join(touched))) == problem:
                    self.problem, self.solution = problem, solution
                    return
            problem = mended

    def _age_build_tools(self) -> None:
        """Solving may not have built a source release at all. It is surest to build with the tools of its time."""
        sources = {name: self.solution.versions[name] for name, files in self.artifacts.items() if not files.wheels}
        days = [released(self.index.releases(name).get(v, ())) or date.max for name, v in sources.items()]
        if days and max(days) <= self._facts.build_tools_fallback:
            self.problem = self._with_older_tools(self.problem)

    def _with_older_tools(self, problem: Problem) -> Problem:
        day, tools = self._facts.build_tools_fallback, self._facts.build_tools
        if (problem.as_of or date.max) <= day:
            return problem
        return dataclasses.replace(problem, build=build_pins(tools, day, self.minor, problem.platform, self.index))

    def _with_repairs(self, problem: Problem, mentions: str) -> Problem:
        """`problem` with a wheel for each broken release, of the packages in `mentions`, that it could choose."""
        wheels = dict.fromkeys(problem.wheels)
        for repair in load_repairs(self.catalog).values():
            if repair.package in mentions.split():
                wanted = combined(problem.requirements).get(repair.package, Requirement(repair.package))
                cutoff = problem.cutoff(repair.package) or date.max
                for version, files in usable_releases(self.index, repair.package, wanted.specifier).items():
                    if version in repair.hashes and (released(files) or cutoff) <= cutoff:
                        wheels[repaired_wheel(repair, version, self.index)] = None
        return dataclasses.replace(problem, wheels=tuple(wheels))

    def _first_time(self, *key: object) -> bool:
        seen = key in self._looked_at
        self._looked_at.add(key)
        return not seen

    def _add_hidden(self) -> bool:
        aliases = stand_ins(self.catalog)
        asked = {aliases.get(name, name) for name in self.plan.asked}
        for number, hidden in enumerate(self._facts.hidden):
            if all(holds(each, self.versions) for each in hidden.when) and self._first_time("hidden", number):
                wanted = [each for each in hidden.requires if aliases.get(name_of(each), name_of(each)) not in asked]
                missing = [each for each in wanted if each.extras or not holds(each, self.versions)]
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
        request = self.plan.request
        broken = unhandled_errors(self.catalog, self.versions, self.plan.platform, self.shims)
        if any(self._steer_round(rule) for rule in broken):
            return True
        for rule in broken:
            culprits = " with ".join(f"{name_of(each)} {self.versions[name_of(each)]}" for each in rule.conditions)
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
                allowed = self.plan.fixed.get(name)
                if aliases.get(name, name) != name_of(condition) or (allowed and not can_avoid(allowed, condition)):
                    continue
                # A forced request is an experiment: what it names may move, but not its partners in a rule.
                if self.plan.request.force and condition is not rule.breaks:
                    continue
                if self._first_time("rule", rule.id, name) and self._avoid(name, condition):
                    return True
        return False

    def _avoid(self, name: str, condition: Requirement) -> bool:
        outside = (~condition.specifier.to_range()).to_specifier_set()
        if not outside:
            known = condition.specifier.filter(self.index.releases(name), prereleases=True)
            constraint = name + ",".join(f"!={version}" for version in known)
        else:
            constraint = f"{name}{outside}"
        kept = name in self.plan.fixed
        requirements = tuple(
            each if kept or name_of(each) != name else _bare(each) for each in self.problem.requirements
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
        packages = self.solution.versions
        for name, local in local_builds(packages, self.plan.request.accelerator, self.plan.platform, self._facts):
            for version, files in reversed(self.index.releases(name).items()):
                if (
                    version.public == packages[name].public
                    and (version.local or "").startswith(local)
                    and has_wheel(files, self.minor, self.plan.platform)
                    and self._first_time("local", name, version)
                    and self._try_release(name, version, as_of=None)
                ):
                    return True
        return False

    def _prefer_wheels(self) -> bool:
        packages = {n: v for n, v in self.solution.versions.items() if not find_repair(self.catalog, n, v)}
        self.artifacts = self._lister.artifacts(self.problem, packages)
        for name, version in packages.items():
            if self.artifacts[name].wheels or self.plan.settled.get(name) == version:
                continue
            for other in self._releases_with_wheels(name, version) if self._first_time("wheel", name) else ():
                if self._try_release(name, other, later={**self.problem.later, name: date.today()}):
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
        return [other for other in near if other > version][:1] + [other for other in near if other < version][-1:]

    def _try_release(self, name: str, version: Version, **changes: object) -> bool:
        """Keep the release only if it solves, breaks no further rule, and moves nothing else that was asked for."""
        before = self.problem, self.solution
        known = unhandled_errors(self.catalog, self.versions, self.plan.platform, self.shims)
        with suppress(Unsolvable):
            constraints = (*self.problem.constraints, f"{name}=={version}")
            self._amend(constraints=constraints, preferences=self.solution.versions, **changes)
            others = set(map(name_of, self.problem.requirements)) - {name}
            moved = any(self.solution.versions.get(other) != before[1].versions.get(other) for other in others)
            broken = unhandled_errors(self.catalog, self.versions, self.plan.platform, self.shims)
            if not moved and len(broken) <= len(known):
                return True
        self.problem, self.solution = before
        return False


def _bare(requirement: Requirement) -> Requirement:
    bare = Requirement(requirement.name)
    bare.extras = requirement.extras
    return bare
