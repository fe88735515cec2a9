"""Which CARLA releases can run a project's code, and which shims each of them needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatkit.diagnose.check.carla_source import carla_source_findings
from compatkit.diagnose.check.chosen import Choice, Chosen
from compatkit.diagnose.check.usage import Usage
from compatkit.diagnose.finding import Finding
from compatkit.matrix.carla import CarlaRelease, blueprint_ids, load_releases, normalise_version, same_protocol
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.platforms import Platform
from compatkit.matrix.rules import load_rules
from compatkit.matrix.shims import load_shims, select_shims
from compatkit.project.source.facts import SourceFile
from compatkit.simulator.install import CarlaInstall, find_install
from compatkit.simulator.standin.wire import load_layouts

_CARLA = {"carla", "carla-server"}


@dataclass(frozen=True)
class _Misfit:
    """Something that the code uses and a release lacks."""

    what: str
    shim: str | None
    # False for an id among several on offer, a guarded line, or a method of an object that may not be CARLA's.
    certain: bool


@dataclass(frozen=True)
class _Habit:
    """Code that trips over `rule` if it was written for a release on the other side of that change."""

    rule: str
    strings: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()

    def lines(self, file: SourceFile) -> list[int]:
        named = [text.line for text in file.strings if text.value in self.strings]
        return named + [use.line for use in file.uses if use.name.rpartition(".")[2] in self.methods]


@dataclass(frozen=True)
class _HabitFile:
    habit: tuple[_Habit, ...] = ()


def candidate_releases(
    catalog: Catalog,
    platform: Platform,
    stated: SpecifierSet | None,
    sources: Sequence[SourceFile],
    *,
    modern: bool,
    carla_root: Path | None,
) -> list[tuple[Version, str]]:
    """The releases worth trying, best first, each with the reason. Empty if no client can be had on `platform`.

    A run always uses the user's simulator if there is one, so its release is then the only one.
    """
    install = find_install(catalog, carla_root)
    known = list(load_releases(catalog).values())
    clients = [release for release in known if _client_pythons(release, platform, install)]
    if install and install.launcher and (own := install.version):
        fitting = [release.version for release in clients if same_protocol(release.version, own)]
        reason = f"It is the release of the simulator at {install.root}."
        return [(version, reason) for version in sorted(fitting, key=lambda version: version != own)]

    wanted, origin = (stated, "the project") if stated else _egg_release(catalog, sources)
    meant = [release.version for release in known if wanted and release.version in wanted]
    layouts = load_layouts(catalog)
    offered = [release for release in clients if release.version in layouts]
    code = _Code(catalog, sources)
    misfits = {release.version: code.misfits(release.version) for release in known}

    def blockers(version: Version) -> list[_Misfit]:
        return [misfit for misfit in misfits[version] if misfit.certain and not misfit.shim]

    def rank(release: CarlaRelease) -> tuple[int, ...]:
        version, age = release.version, len(known) - known.index(release)
        risks = sum(not misfit.shim for misfit in misfits[version])
        if modern:
            return len(blockers(version)), age
        if not meant:
            # Almost all code expects a tick to wait for its frame, and nothing in its text says so.
            traps = not layouts[version].blocking_tick, risks, len(misfits[version])
            pythons = _client_pythons(release, platform, install)
            return len(blockers(version)), *traps, not release.wheel, -len(pythons), age
        # Releases add far more than they remove, so any later one is nearer than an earlier one.
        # A hotfix goes before the release that it mends.
        steps = len({each.version.release[:3] for each in known if _between(each.version, version, meant[0])})
        return len(blockers(version)), version not in meant, version < meant[0], risks, steps, age

    def why(version: Version) -> str:
        ruled_out = [each for each in (meant or misfits) if blockers(each)]
        if blockers(version):
            return f"It may run, though it lacks what the code uses at {blockers(version)[0].what}."
        if version in meant:
            return f"It is what {origin} asks for."
        if modern:
            return "It is among the newest releases that can run this code."
        if meant and ruled_out:
            lack = blockers(ruled_out[0])[0].what
            return f"CARLA {ruled_out[0]}, which {origin} asks for, lacks what the code uses at {lack}."
        if any(each.version in meant for each in offered):
            return f"It is near CARLA {meant[0]}, which {origin} asks for, and fits the code."
        if meant:
            missing = "stand-in server" if any(each.version in meant for each in clients) else "public client"
            return f"CARLA {meant[0]}, which {origin} asks for, has no {missing}; this one is near and fits the code."
        unknown = f"No known release is {wanted}" if wanted else "No release is stated"
        if others := [misfit for each in offered for misfit in misfits[each.version] if misfit not in misfits[version]]:
            return f"{unknown}, and unlike some this one has what the code uses at {others[0].what}."
        return f"{unknown}, and this one fits the code."

    ranked = [release.version for release in sorted(offered, key=rank)]
    if ranked and not blockers(ranked[0]):
        # The authors' own release stays as a last resort: the line that it cannot run may never be reached.
        ranked = [version for version in ranked if version in meant or not blockers(version)]
    return [(version, why(version)) for version in ranked]


def shims_for(
    catalog: Catalog, release: Version, sources: Sequence[SourceFile], stated: SpecifierSet | None = None
) -> list[tuple[str, str]]:
    """The shims that this code needs on `release`, each with the first place that needs it.

    `stated`, the release that the code was written for, adds those that the code alone cannot show.
    """
    needed: dict[str, str] = {}
    for misfit in _Code(catalog, sources).misfits(release):
        if misfit.shim:
            needed.setdefault(misfit.shim, f"CARLA {release} lacks what the code uses at {misfit.what}.")
    wanted = stated or _egg_release(catalog, sources)[0]
    meant = [known.version for known in load_releases(catalog).values() if wanted and known.version in wanted]
    rules = load_rules(catalog)
    for habit in (habit for _, file in catalog.documents("carla/habits*.toml", _HabitFile) for habit in file.habit):
        rule = rules.get(habit.rule)
        if rule and rule.shim and meant and rule.applies({"carla": release}):
            places = (f"{file.path}:{line}" for file in sources for line in habit.lines(file))
            if not any(rule.applies({"carla": version}) for version in meant) and (place := next(places, None)):
                needed.setdefault(rule.shim, f"{place} was written for CARLA {meant[0]}. {rule.why}")
    return list(needed.items())


class _Code:
    def __init__(self, catalog: Catalog, sources: Sequence[SourceFile]) -> None:
        self._catalog, self._usage = catalog, Usage(catalog, sources)
        self._rules = {
            rule.id: rule for rule in load_rules(catalog).values() if rule.breaks and rule.breaks.name in _CARLA
        }
        translators = [shim.id for shim in load_shims(catalog).values() if shim.data_from == "blueprint-equivalents"]
        self._equivalents = {shim.id: shim.data["blueprint-equivalents"] for shim in select_shims(catalog, translators)}
        # Projects often carry their own copy of CARLA's `agents`, and as often sit in a folder named carla.
        self._local = {part for file in sources for part in file.path.with_suffix("").parts} - _CARLA
        # Each file is judged once for every release, so only what a CARLA rule could match is kept.
        words = {_last_word(use) for rule in self._rules.values() for use in rule.uses}
        self._sources = [_relevant(file, words) for file in sources]

    def misfits(self, release: Version) -> list[_Misfit]:
        chosen = Chosen("linux-x86_64", {"carla": Choice("carla", release)}, complete=True)
        available = set(blueprint_ids(self._catalog, release))
        found: dict[str, _Misfit] = {}
        for file, guarded in self._sources:
            findings = [
                (finding, self._rules[finding.rule].shim)
                for finding in self._usage.findings(file, chosen, self._local)
                if finding.rule in self._rules
            ]
            for finding in carla_source_findings(self._catalog, file, chosen):
                others = {shim: ids.get(_subject(finding), "").split() for shim, ids in self._equivalents.items()}
                findings.append((finding, next((shim for shim in others if available & set(others[shim])), None)))
            for finding, shim in findings:
                name, line = _subject(finding), finding.location.line if finding.location else None
                certain = finding.severity == "error" and line not in guarded
                if name not in found or certain > found[name].certain:
                    found[name] = _Misfit(f"{file.path}:{line} (`{name}`)", shim, certain)
        return list(found.values())


def _relevant(file: SourceFile, words: set[str]) -> tuple[SourceFile, set[int]]:
    """The uses that have one of `words`, the blueprint ids, and the lines of those that are guarded.

    Guarded ones count too: much CARLA code catches every error and tries again for ever, and a shim does no harm.
    """
    uses = [use for use in file.uses if not words.isdisjoint(use.name.replace("()", "").split("."))]
    strings = [text for text in file.strings if text.value.startswith(("vehicle.", "sensor."))]
    kept = SourceFile(
        file.path,
        imports=file.imports,
        uses=[use._replace(guarded=False) for use in uses],
        strings=[text._replace(guarded=False) for text in strings],
    )
    return kept, {use.line for use in uses if use.guarded} | {text.line for text in strings if text.guarded}


def _last_word(use: str) -> str:
    return use.replace("()", "").partition("(")[0].partition("[")[0].rpartition(".")[2]


def _subject(finding: Finding) -> str:
    """The name or id that a finding on a line of code quotes first."""
    return finding.message.partition("`")[2].partition("`")[0].lstrip(".")


def _between(version: Version, one: Version, other: Version) -> bool:
    return min(one, other) <= version <= max(one, other)


def _client_pythons(release: CarlaRelease, platform: Platform, install: CarlaInstall | None) -> set[str]:
    wheels = filter(None, (release.wheel, release.third_party))
    own = (client for client in (install.clients if install else ()) if client.platform == platform)
    return {python for wheel in wheels for python in wheel.pythons.get(platform, ())} | {
        client.python for client in own if same_protocol(client.version, release.version)
    }


def _egg_release(catalog: Catalog, sources: Sequence[SourceFile]) -> tuple[SpecifierSet | None, str]:
    """The release of an egg that the code puts on its path."""
    for file in sources:
        for text in file.strings:
            name = text.value.replace("\\", "/").rpartition("/")[2]
            if name.startswith("carla-") and name.endswith(".egg") and (version := normalise_version(name, catalog)):
                return SpecifierSet(f"=={version}.*"), f"{file.path}:{text.line}"
    return None, ""
