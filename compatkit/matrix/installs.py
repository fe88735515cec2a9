"""What it takes for pip to reach a range of releases, and to leave an environment that works."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatkit.matrix.catalog import Catalog
from compatkit.matrix.imports import stand_ins
from compatkit.matrix.ranges import Holds, ways_out, within
from compatkit.matrix.request import name_of
from compatkit.matrix.rules import Versions, load_rules


@dataclass(frozen=True)
class _Install:
    releases: Requirement
    # A package that takes the same range.
    in_step: str | None = None
    with_: tuple[Requirement, ...] = ()
    extras: tuple[str, ...] = ()
    # Installed first; the release is then built among them.
    build_tools: tuple[Requirement, ...] = ()
    # Only conda-forge still has them.
    conda: bool = False


@dataclass(frozen=True)
class InstallsFile:
    install: tuple[_Install, ...] = ()
    # What others bring in with no upper limit.
    unlimited: tuple[str, ...] = ()
    # For a package and a Python, the first release with a wheel.
    first_wheels: dict[str, dict[str, Version]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, table in self.first_wheels.items():
            if bad := [python for python in table if not python.removeprefix("3.").isdigit()]:
                raise ValueError(f'first-wheels.{name}: expected a Python such as "3.12", found {bad[0]!r}.')


@dataclass(frozen=True)
class InstallPlan:
    # Those that were asked for, then those that must move with them.
    requirements: tuple[str, ...]
    build_tools: tuple[str, ...] = ()
    conda: bool = False
    # The first Python for which what was asked for has no wheel.
    python_limit: Version | None = None


def plan_install(catalog: Catalog, requirements: Iterable[str], installed: Versions | None = None) -> InstallPlan:
    """pip takes the newest release of each range, and so that one decides. `installed` spares needless limits."""
    data, builds = catalog.merged("installs.toml", InstallsFile), stand_ins(catalog)
    texts = list(requirements)
    wanted = [Requirement(text) for text in texts]
    limits = [limit for each in wanted for limit in _pythons_without_wheels(data, builds, each)]
    notes: list[_Install] = []
    for number, each in enumerate(wanted):  # It grows: what is added may need company too.
        name = builds.get(name_of(each), name_of(each))
        own = [note for note in data.install if _lands_in(name, each.specifier, note.releases)]
        notes += own
        if extras := sorted({extra for note in own for extra in note.extras} - each.extras):
            texts[number] = f"{each.name}[{','.join([*sorted(each.extras), *extras])}]{each.specifier}"
        company = [Requirement(f"{note.in_step}{each.specifier}") for note in own if note.in_step and each.specifier]
        company += [other for note in own for other in note.with_]
        ruled = _limits_of_rules(catalog, name, each.specifier, installed or {})
        for other in (*company, *(limit for limit in ruled if limit.name in (*data.unlimited, *(installed or ())))):
            if name_of(other) not in map(name_of, wanted):
                wanted.append(other)
                texts.append(str(other))
                limits += _pythons_without_wheels(data, builds, other) if other in company else ()
    return InstallPlan(
        requirements=tuple(texts),
        build_tools=tuple(dict.fromkeys(str(tool) for note in notes for tool in note.build_tools)),
        conda=any(note.conda for note in notes),
        python_limit=min(limits, default=None),
    )


def is_withdrawn(catalog: Catalog, pin: Requirement) -> bool:
    notes = catalog.merged("installs.toml", InstallsFile).install
    return any(note.conda and _lands_in(name_of(pin), pin.specifier, note.releases) for note in notes)


def first_wheel(catalog: Catalog, name: str, python: Version) -> Version | None:
    """The first release with a wheel for this Python, where the data says."""
    table = catalog.merged("installs.toml", InstallsFile).first_wheels.get(stand_ins(catalog).get(name, name), {})
    return max((first for key, first in table.items() if Version(key) <= python), default=None)


def _lands_in(name: str, allowed: SpecifierSet, releases: Requirement) -> bool:
    return name == name_of(releases) and within(allowed, releases.specifier) >= Holds.LIKELY


def _limits_of_rules(catalog: Catalog, name: str, allowed: SpecifierSet, installed: Versions) -> list[Requirement]:
    """For each package that is too new for this range whatever the code does, the lowest limit."""
    lowest: dict[str, tuple[Version, Requirement]] = {}
    for when, breaks in _certain_breaks(catalog).get(name, ()):
        match ways_out(breaks) if _lands_in(name, allowed, when) else []:
            case [move] if move.direction == "down" and move.name != "python":
                if move.name not in installed or breaks.specifier.contains(installed[move.name]):
                    limit = Version(move.specifier.lstrip("<=")), Requirement(move.requirement)
                    lowest[move.name] = min(lowest.get(move.name, limit), limit, key=lambda pair: pair[0])
    return [requirement for _, (_, requirement) in sorted(lowest.items())]


@lru_cache(maxsize=4)
def _certain_breaks(catalog: Catalog) -> dict[str, list[tuple[Requirement, Requirement]]]:
    """By package, each range of it with what breaks beside that range, everywhere and whatever the code does."""
    found: dict[str, list[tuple[Requirement, Requirement]]] = {}
    for rule in load_rules(catalog).values():
        is_certain = rule.kind == "versions" and rule.severity == "error" and rule.fatal
        if is_certain and rule.breaks and len(rule.when) == 1 and not (rule.platforms or rule.without):
            found.setdefault(name_of(rule.when[0]), []).append((rule.when[0], rule.breaks))
    return found


def _pythons_without_wheels(data: InstallsFile, builds: dict[str, str], wanted: Requirement) -> Iterator[Version]:
    for python, first in data.first_wheels.get(builds.get(name_of(wanted), name_of(wanted)), {}).items():
        if within(wanted.specifier, SpecifierSet(f">={first}")) is Holds.NEVER:
            yield Version(python)
