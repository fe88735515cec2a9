"""Which CARLA releases can run a project's code, and which shims and servers each of them needs."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.version import Version

from compatkit.matrix.carla import (
    DEFAULT_PORT,
    BundledPackage,
    CarlaRelease,
    blueprint_ids,
    find_release,
    load_agents,
    load_releases,
    matching_releases,
    same_protocol,
)
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.inference import load_carla_ports
from compatkit.matrix.platforms import Platform
from compatkit.matrix.request import Request, Service
from compatkit.matrix.rules import load_rules
from compatkit.matrix.shims import load_shims, select_shims
from compatkit.simulators.base import SimulatorOptions
from compatkit.simulators.carla.install import CarlaInstall, find_install
from compatkit.simulators.carla.origin import Origin, find_habits, find_origin
from compatkit.simulators.carla.simulator import NAME, RULE_NAMES, Carla
from compatkit.simulators.carla.standin.wire import load_layouts
from compatkit.simulators.releases import BundledSource, MissingFeature, SimulatorUse

_EQUIVALENTS = "blueprint-equivalents"


@dataclass(frozen=True)
class CarlaChooser:
    catalog: Catalog
    rule_names: Sequence[str] = RULE_NAMES
    id_prefixes: tuple[str, ...] = ("vehicle.", "sensor.", "Town")

    def selected(self, request: Request) -> list[Version]:
        return [each.version for each in matching_releases(self.catalog, request.carla)] if request.carla else []

    def selecting(self, request: Request, release: Version) -> Request:
        return replace(request, carla=str(release))

    def candidates(
        self, use: SimulatorUse, platform: Platform, options: SimulatorOptions, *, modern: bool
    ) -> list[tuple[Version, str]]:
        """A run always uses the user's simulator if there is one, so its release is then the only one."""
        install = find_install(self.catalog, options.carla_root)
        known = list(load_releases(self.catalog).values())
        pythons = {each.version: _client_pythons(each, platform, install, options) for each in known}
        clients = [release for release in known if pythons[release.version]]
        if install and install.launcher and (own := install.version):
            fitting = [release.version for release in clients if same_protocol(release.version, own)]
            reason = f"It is the release of the simulator at {install.root}."
            return [(version, reason) for version in sorted(fitting, key=lambda version: version != own)]

        origin = self._origin(use)
        meant = origin.releases
        layouts = load_layouts(self.catalog)
        offered = [release for release in clients if release.version in layouts]
        missing = {release.version: use.missing_in(release.version) for release in known}

        def blockers(version: Version) -> list[MissingFeature]:
            return [feature for feature in missing[version] if feature.certain and not feature.shim]

        def rank(release: CarlaRelease) -> tuple[int, ...]:
            version, age = release.version, len(known) - known.index(release)
            risks = sum(not feature.shim for feature in missing[version])
            if modern:
                return len(blockers(version)), age
            if not origin.is_one_release:
                # Almost all code expects a tick to wait for its frame, and nothing in its text says so.
                traps = not layouts[version].blocking_tick, risks, len(missing[version])
                ease = not release.wheel, -len(pythons[version])
                return len(blockers(version)), version not in meant, *traps, *ease, age
            # Releases add far more than they remove, so any later one is nearer than an earlier one.
            # A hotfix goes before the release that it mends.
            steps = len({each.version.release[:3] for each in known if _between(each.version, version, meant[0])})
            return len(blockers(version)), version not in meant, version < meant[0], risks, steps, age

        def why(version: Version) -> str:
            which = f"which {origin.source} asks for"
            if origin.day:
                which = f"the newest that fits code of {origin.day}"
            ruled_out = [each for each in (meant or missing) if blockers(each)]
            if blockers(version):
                return f"It may run, though it lacks what the code uses at {blockers(version)[0].place}."
            if version in meant:
                return f"It is {which}." if origin.day else f"It is what {origin.source} asks for."
            if modern:
                return "It is among the newest releases that can run this code."
            if meant and ruled_out:
                lack = blockers(ruled_out[0])[0].place
                return f"CARLA {ruled_out[0]}, {which}, lacks what the code uses at {lack}."
            if any(each.version in meant for each in offered):
                return f"It is near CARLA {meant[0]}, {which}, and fits the code."
            if meant:
                absent = "stand-in server" if any(each.version in meant for each in clients) else "public client"
                return f"CARLA {meant[0]}, {which}, has no {absent}; this one is near and fits the code."
            unknown = f"No known release is {use.stated}" if use.stated else "No release is stated"
            if others := [
                feature for each in offered for feature in missing[each.version] if feature not in missing[version]
            ]:
                return f"{unknown}, and unlike some this one has what the code uses at {others[0].place}."
            return f"{unknown}, and this one fits the code."

        ranked = [release.version for release in sorted(offered, key=rank)]
        if ranked and not blockers(ranked[0]):
            # The authors' own release stays as a last resort: the line that it cannot run may never be reached.
            ranked = [version for version in ranked if version in meant or not blockers(version)]
        return [(version, why(version)) for version in ranked]

    def shims(self, use: SimulatorUse, release: Version) -> list[tuple[str, str]]:
        """The release that the code was written for adds those that its text alone cannot show."""
        needed: dict[str, str] = {}
        for feature in use.missing_in(release):
            if feature.shim:
                needed.setdefault(feature.shim, f"CARLA {release} lacks what the code uses at {feature.place}.")
        origin = self._origin(use)
        for habit in find_habits(self.catalog, use.sources):
            if habit.rule.shim and habit.is_misread(origin, release):
                age = f" was written for CARLA {origin.releases[0]}." if habit.rule.breaks and origin.releases else ":"
                needed.setdefault(habit.rule.shim, f"{habit.path}:{habit.line}{age} {habit.rule.why}")
        return list(needed.items())

    @cached_property
    def bundled(self) -> BundledPackage:
        return load_agents(self.catalog)

    def bundled_source(self, use: SimulatorUse, release: Version, options: SimulatorOptions) -> BundledSource:
        """The release's own, unless the code is older than its rewrite. The old package runs on every later client."""
        agents, origin = self.bundled, self._origin(use)
        rewrite = load_rules(self.catalog).get(agents.rewritten or "")
        known = (each.version for each in load_releases(self.catalog).values())
        before = [version for version in known if rewrite and not rewrite.applies({NAME: version})]
        is_old = any(feature.rule == agents.rewritten for feature in use.missing_in(release))
        if before and release not in before and (is_old or (origin.releases and origin.releases[-1] in before)):
            why = f"The code was written for `{agents.package}` as it was until CARLA {before[-1]}."
            return BundledSource(before[-1], False, why)
        install = find_install(self.catalog, options.carla_root)
        is_alike = install and install.version and same_protocol(install.version, release)
        if install and is_alike and (install.root / agents.folder / agents.package).is_dir():
            return BundledSource(release, True, f"The code imports `{agents.package}`, which {install.root} has.")
        return BundledSource(release, False, f"The code imports `{agents.package}`, which comes with CARLA {release}.")

    def translating_shim(self, identifier: str, release: Version) -> str | None:
        available = set(blueprint_ids(self.catalog, release))
        tables = self._equivalents.items()
        return next((shim for shim, ids in tables if available & set(ids.get(identifier, "").split())), None)

    def simulator(self, release: Version) -> Carla:
        return Carla(find_release(self.catalog, release), self.catalog)

    def ports_needed(self, port: int, words: Collection[str], *, in_prose: bool) -> set[int]:
        settings, named = load_carla_ports(self.catalog), set(words)
        if (
            port in settings.other_ports
            or named & set(settings.other_words)
            or (in_prose and not named & {NAME, "world"})
        ):
            return set()
        return {port, port + 1}  # A server streams on the port after its own.

    def servers(self, ports: Mapping[int, str]) -> list[tuple[Service, str]]:
        ports = ports or {DEFAULT_PORT: f"No port is named, and {DEFAULT_PORT} is CARLA's own."}
        servers = [(Service(f"{NAME}-{port}", carla=True, port=port), reason) for port, reason in ports.items()]
        return servers[: load_carla_ports(self.catalog).most_servers]

    @cached_property
    def _equivalents(self) -> dict[str, dict[str, str]]:
        translators = [shim.id for shim in load_shims(self.catalog).values() if shim.data_from == _EQUIVALENTS]
        return {shim.id: shim.data[_EQUIVALENTS] for shim in select_shims(self.catalog, translators)}

    def _origin(self, use: SimulatorUse) -> Origin:
        habits = [habit for habit in find_habits(self.catalog, use.sources) if habit.certain]

        def misfits(version: Version) -> int:
            lacking = sum(feature.certain for feature in use.missing_in(version))
            return lacking + sum(habit.rule.applies({NAME: version}) for habit in habits)

        paths = [file.path for file in use.sources]
        return find_origin(self.catalog, use.stated, paths, use.documents, use.day, misfits)


def _between(version: Version, one: Version, other: Version) -> bool:
    return min(one, other) <= version <= max(one, other)


def _client_pythons(
    release: CarlaRelease, platform: Platform, install: CarlaInstall | None, options: SimulatorOptions
) -> set[str]:
    wheels = filter(None, (release.wheel, None if options.official_only else release.third_party))
    own = (client for client in (install.clients if install else ()) if client.platform == platform)
    return {python for wheel in wheels for python in wheel.pythons.get(platform, ())} | {
        client.python for client in own if same_protocol(client.version, release.version)
    }
