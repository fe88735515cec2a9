"""What to do about a rule that a request or a solution breaks: steer round it, shim it, or refuse."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatkit.core.errors import CompatkitError
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.imports import rule_versions, stand_ins
from compatkit.matrix.lock import Lock
from compatkit.matrix.platforms import Platform
from compatkit.matrix.request import Request, name_of
from compatkit.matrix.rules import Rule, Versions, broken_rules, holds, load_rules
from compatkit.matrix.shims import load_shims


class RuleBroken(CompatkitError):
    def __init__(self, rule: Rule, catalog: Catalog, request: Request) -> None:
        ways = [f"Ask for a version outside {rule.breaks}"]
        if rule.shim and rule.shim in load_shims(catalog):
            ways.append("leave out --no-shims" if request.no_shims else f"accept the shim with --shim {rule.shim}")
        super().__init__(
            "rule-broken",
            f"The request breaks the rule {rule.id}: {' with '.join(map(str, rule.conditions))}. {rule.why}",
            f"{', '.join(ways)}, or go ahead with --force.",
        )


def judged_versions(catalog: Catalog, packages: Versions, python: str, carla: Version | None) -> dict[str, Version]:
    """Everything that a rule can be about."""
    simulator = {"carla": carla, "carla-server": carla} if carla else {}
    return rule_versions(catalog, packages) | simulator | {"python": Version(python)}


def lock_versions(lock: Lock, catalog: Catalog) -> dict[str, Version]:
    return judged_versions(catalog, lock.packages, lock.header.python, lock.header.carla)


def unhandled_errors(catalog: Catalog, versions: Versions, platform: Platform, shims: Iterable[str]) -> list[Rule]:
    active = set(shims)
    return [r for r in broken_rules(catalog, versions, platform) if r.severity == "error" and r.shim not in active]


def automatic_shim(rule: Rule, catalog: Catalog, request: Request) -> str | None:
    shim = load_shims(catalog).get(rule.shim or "")
    return shim.id if shim and (shim.id in request.shims or not (request.no_shims or shim.opt_in)) else None


def refuse_contradictions(
    request: Request, fixed: Mapping[str, SpecifierSet], platform: Platform, catalog: Catalog
) -> None:
    """Without the network: refuse where every version that `fixed` allows breaks one rule."""
    aliases = stand_ins(catalog)
    ranges = {aliases.get(name, name): specifier for name, specifier in fixed.items()}
    for rule in load_rules(catalog).values():
        if (
            (rule.kind, rule.severity) == ("versions", "error")
            and (not rule.platforms or platform in rule.platforms)
            and all(name_of(each) in ranges and not can_avoid(ranges[name_of(each)], each) for each in rule.conditions)
            and not (request.force or automatic_shim(rule, catalog, request))
        ):
            raise RuleBroken(rule, catalog, request)


def can_avoid(allowed: SpecifierSet, condition: Requirement) -> bool:
    """Whether `allowed` has a final release outside `condition`. A pre-release of `==1.24.*` is no way out."""
    edges = [Version("0"), Version("9999")]
    for clause in (*allowed, *condition.specifier):
        if clause.operator != "===":
            *head, last = (edge := Version(clause.version.removesuffix(".*"))).release
            steps = ([*head, last, 0, 1], [*head, last, 999], [*head, last + 1], [*head, max(last - 1, 0), 999])
            edges += [edge, *(Version(".".join(map(str, step))) for step in steps)]
    return any(allowed.contains(e, prereleases=True) and not condition.specifier.contains(e, True) for e in edges)


def held_back(catalog: Catalog, versions: Versions, platform: Platform) -> dict[str, list[str]]:
    """For each package, the rules that a newer release of it would break."""
    reasons: dict[str, list[str]] = {}
    for rule in load_rules(catalog).values():
        if (rule.kind, rule.severity) != ("versions", "error") or rule.breaks is None or not rule.when:
            continue
        version = versions.get(name_of(rule.breaks))
        if (
            version
            and (not rule.platforms or platform in rule.platforms)
            and all(holds(condition, versions) for condition in rule.when)
            and not holds(rule.breaks, versions)
            and not rule.breaks.specifier.is_disjoint(SpecifierSet(f">{version.public}"))
        ):
            reason = f"Not {rule.breaks.specifier} ({rule.id}): {rule.why}"
            reasons.setdefault(name_of(rule.breaks), []).append(reason)
    return reasons
