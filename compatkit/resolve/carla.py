"""The CARLA part of a request: which release, which Pythons, which client in the lock."""

from __future__ import annotations

import functools

from packaging.requirements import Requirement
from packaging.version import Version

from compatkit.core.errors import CompatkitError, InputError
from compatkit.matrix.carla import CarlaRelease, ClientWheel, load_releases
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.platforms import Platform
from compatkit.matrix.request import selector_specifier
from compatkit.resolve.distance import nearest_versions


@functools.lru_cache(maxsize=8)  # It is asked once for each stack.
def matching_releases(catalog: Catalog, selector: str) -> list[CarlaRelease]:
    """Oldest first. A release's own number means that release, not its hotfixes too."""
    releases = load_releases(catalog)
    if selector.strip() in releases:
        return [releases[selector.strip()]]
    wanted = selector_specifier(selector)
    if matching := [release for release in releases.values() if release.version in wanted]:
        return matching
    nearest = nearest_versions(wanted, [release.version for release in releases.values()])
    raise InputError(
        "unknown-version",
        f"CARLA {selector} is not a known release. The nearest are: {', '.join(map(str, nearest))}.",
        f"Try --carla {nearest[0]}.",
    )


def client_pythons(release: CarlaRelease, platform: Platform) -> tuple[list[str], list[str]]:
    """The Pythons that have an official client, and those that have only a third party's."""
    official = {*_pythons(release.wheel, platform), *release.egg_pythons.get(platform, ())}
    return sorted(official, key=Version), [p for p in _pythons(release.third_party, platform) if p not in official]


def locked_client(release: CarlaRelease, python: str, platform: Platform, *, official_only: bool) -> ClientWheel | None:
    """The client that the index can supply; None if it must come from the user's install."""
    offers = (release.wheel, None if official_only else release.third_party)
    return next((wheel for wheel in offers if python in _pythons(wheel, platform)), None)


def client_names(release: CarlaRelease) -> set[str]:
    return {wheel.requirement.name for wheel in (release.wheel, release.third_party) if wheel}


def third_party_client(release: CarlaRelease) -> Requirement | None:
    return release.third_party.requirement if release.third_party else None


def no_client(release: CarlaRelease, python: str, *, refused: bool) -> CompatkitError:
    reason = "--official-only refuses the third party's build" if refused else "no other build exists"
    return CompatkitError(
        "no-carla-client",
        f"The official CARLA {release.version} client for Python {python} ships only inside the simulator, "
        f"no install with it was found, and {reason}.",
        f"Set CARLA_ROOT, or give --carla-root, to your CARLA {release.version} folder.",
    )


def _pythons(wheel: ClientWheel | None, platform: Platform) -> tuple[str, ...]:
    return wheel.pythons.get(platform, ()) if wheel else ()
