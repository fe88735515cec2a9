"""Off the matrix: try a plan's attempts in turn, and write the first that works as a lock."""

from __future__ import annotations

import dataclasses
from contextlib import suppress
from datetime import date
from typing import Literal

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from compatkit.core import progress
from compatkit.core.errors import CompatkitError
from compatkit.index.client import Index
from compatkit.index.wheels import oldest_glibc
from compatkit.matrix.carla import find_release
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.lock import AppliedRepair, Header, Lock, Pin, Preload
from compatkit.matrix.packages import Native, load_facts
from compatkit.matrix.rules import broken_rules, holds
from compatkit.resolve.backend import Backend, Unsolvable
from compatkit.resolve.conflict import advice, no_solution
from compatkit.resolve.pip_tools_backend import PipToolsBackend
from compatkit.resolve.plan import NoBuild, Plan, attempts, in_its_own_time
from compatkit.resolve.repairs import find_repair
from compatkit.resolve.solver import Solver
from compatkit.resolve.uv_backend import UvBackend
from compatkit.resolve.verdicts import RuleBroken, held_back, refuse_contradictions
from compatkit.toolchain import conda

Resolver = Literal["uv", "pip-tools"]


def solve_plan(
    plan: Plan, catalog: Catalog, index: Index, resolver: Resolver = "uv", *, advise: bool = True
) -> tuple[Lock, list[str]]:
    """The lock, and what the user should know about it."""
    refuse_contradictions(plan.request, plan.fixed, plan.platform, catalog)
    backend: Backend = UvBackend(index.settings) if resolver == "uv" else PipToolsBackend(index)
    progress.report(f"Solving with {resolver}" + (f", starting from the stack {plan.base.name}" if plan.base else ""))
    try:
        solver = _first_success(plan, catalog, index, backend)
    except Unsolvable as failure:
        raise no_solution(plan, str(failure), _nearest_working(plan, catalog, index) if advise else None) from failure
    except NoBuild as failure:
        # Where a Python was asked for, the hint already names a better one.
        if advise and not plan.request.python and (nearest := _nearest_working(plan, catalog, index)):
            failure.hint = advice(plan, nearest)
        raise
    return _as_lock(solver), [*solver.notes, *_departures(solver)]


def _first_success(plan: Plan, catalog: Catalog, index: Index, backend: Backend) -> Solver:
    plan = in_its_own_time(plan, index)
    failures: list[Unsolvable | RuleBroken] = []
    for attempt in dict.fromkeys(attempts(plan, catalog, index)):
        # What the stack is about is given up for a conflict, but not to dodge a rule.
        if attempt.loosened & set(plan.fixed) and any(isinstance(each, RuleBroken) for each in failures):
            break
        solver = Solver(plan, attempt, catalog, index, backend)
        try:
            solver.run()
        except (Unsolvable, RuleBroken) as failure:
            failures.append(failure)
        else:
            return solver
    # The last attempt had the most freedom, so its conflict is the essential one.
    raise next((each for each in failures if isinstance(each, RuleBroken)), failures[-1])


def _nearest_working(plan: Plan, catalog: Catalog, index: Index) -> Solver | None:
    """A solution to the request with one thing changed, the last-named first."""
    progress.report("Looking for the nearest request that works")
    variants = [dataclasses.replace(plan, request=dataclasses.replace(plan.request, as_of=None))] * bool(
        plan.request.as_of
    )
    for name, requirement in reversed(plan.asked.items()):
        edges = sorted(clause.version.removesuffix(".*") for clause in requirement.specifier)
        for specifier in (f"<{edges[0]}", "") if edges else ():
            relaxed = Requirement(str(requirement))
            relaxed.specifier = SpecifierSet(specifier)
            preferences = {other: version for other, version in plan.preferences.items() if other != name}
            variants.append(dataclasses.replace(plan, asked=plan.asked | {name: relaxed}, preferences=preferences))
    if plan.request.python:
        variants.append(dataclasses.replace(plan, request=dataclasses.replace(plan.request, python=None)))
    if plan.carla and plan.base and (own := plan.base.recipe.carla) and own != plan.carla.version:
        request = dataclasses.replace(plan.request, carla=str(own))
        variants.append(dataclasses.replace(plan, request=request, carla=find_release(catalog, own)))
    for variant in variants:
        with suppress(Unsolvable, CompatkitError):
            return _first_success(variant, catalog, index, UvBackend(index.settings))
    return None


def _as_lock(solver: Solver) -> Lock:
    plan, catalog, packages = solver.plan, solver.catalog, solver.solution.versions
    repairs = {name: repair for name, version in packages.items() if (repair := find_repair(catalog, name, version))}
    reasons = _reasons(solver)
    pins = []
    for name, version in sorted(packages.items()):
        if name in repairs:
            hashes = [repairs[name].hashes[version]]
        else:
            files = solver.artifacts[name]
            hashes = sorted(files.wheels.values()) or list(filter(None, [files.sdist]))
        if not hashes:
            raise CompatkitError(
                "no-hash", f"The index gives no SHA-256 hash for {name} {version}.", "Use an index that does."
            )
        pins.append(Pin(name, version, tuple(hashes), solver.solution.via[name], tuple(reasons.get(name, ()))))
    from_source = tuple(sorted(name for name, files in solver.artifacts.items() if not files.wheels))
    glibc_needs = [
        min(needs)
        for files in solver.artifacts.values()
        if (needs := [g for w in files.wheels if (g := oldest_glibc(w))])
    ]
    native, facts = _native_needs(solver, from_source), load_facts(catalog)
    specs = sorted({spec for need in native for spec in need.conda})
    header = Header(
        request=plan.request.digest,
        platform=plan.platform,
        python=solver.problem.python,
        base=plan.base.name if plan.base else None,
        as_of=solver.problem.as_of or date.today(),
        accelerator=plan.request.accelerator,
        glibc=max(glibc_needs, default=None),
        carla=plan.carla.version if plan.carla else None,
        shims=tuple(sorted(solver.shims)),
        from_source=from_source,
        build=solver.problem.build if from_source else (),
        repair=tuple(AppliedRepair(each.id, name, each.hashes[packages[name]]) for name, each in repairs.items()),
        native=conda.solve(specs, plan.platform, solver.index.settings) if specs else (),
        preload=tuple(Preload(need.module, facts.libraries_of(need.conda)) for need in native if need.module),
    )
    return Lock(header, tuple(pins))


def _native_needs(solver: Solver, from_source: tuple[str, ...]) -> list[Native]:
    if not solver.plan.platform.startswith("linux"):
        return []
    needs = load_facts(solver.catalog).native_needs(solver.solution.versions, from_source)
    return needs + ([Native((), "carla", solver.client.native)] if solver.client and solver.client.native else [])


def _reasons(solver: Solver) -> dict[str, list[str]]:
    plan, packages = solver.plan, solver.solution.versions
    declared = plan.base.recipe.why if plan.base else {}
    reasons = {name: [f"Asked for: {requirement}."] for name, requirement in plan.asked.items()}
    for name, requirement in plan.inherited.items():
        if plan.base and holds(requirement, packages):
            reasons[name] = [declared.get(name, f"Part of the stack {plan.base.name}.")]
    if plan.carla and solver.client:
        maker = "The official" if solver.client is plan.carla.wheel else "A third party's build of the"
        reasons[solver.client.requirement.name] = [f"{maker} CARLA {plan.carla.version} client."]
    for more in (solver.reasons, held_back(solver.catalog, solver.versions, plan.platform)):
        for name, texts in more.items():
            reasons.setdefault(name, []).extend(texts)
    return reasons


def _departures(solver: Solver) -> list[str]:
    plan, packages = solver.plan, solver.solution.versions
    notes = [
        f"{name} is {packages[name]}, since the stack's {requirement.specifier} does not fit this request."
        for name, requirement in plan.inherited.items()
        if name in packages and not holds(requirement, packages)
    ]
    notes += [
        f"{name} {version} was passed over: its metadata is invalid, and the matrices have no repair for it."
        for name, version in dict.fromkeys(solver.solution.unreadable)
    ]
    warned = [
        rule for rule in broken_rules(solver.catalog, solver.versions, plan.platform) if rule.severity == "warning"
    ]
    return notes + [f"Beware of {rule.id}: {rule.why}" for rule in warned if rule.shim not in solver.shims]
