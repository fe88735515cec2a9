"""CPU or CUDA builds, where a package has both."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from packaging.requirements import Requirement
from packaging.version import Version

from compatkit.matrix.packages import Builds, PackageFacts
from compatkit.matrix.platforms import Platform
from compatkit.matrix.request import Accelerator, name_of
from compatkit.matrix.rules import holds


def for_accelerator(
    requirement: Requirement, accelerator: Accelerator | None, platform: Platform, facts: PackageFacts
) -> Requirement:
    """`requirement` under the name of the build that is wanted, or of the only one that the platform has."""
    family = [
        builds
        for builds in facts.build
        if name_of(requirement) in (builds.of.name, builds.cpu, builds.cuda)
        and not builds.of.specifier.is_disjoint(requirement.specifier)
    ]
    here = next((builds for builds in family if platform in builds.platforms), None)
    name = family[0].of.name if family and not here else _choice(here, accelerator) if here and accelerator else "+"
    if name.startswith("+"):
        return requirement
    renamed = Requirement(str(requirement))
    renamed.name = name
    return renamed


def local_builds(
    packages: Mapping[str, Version], accelerator: Accelerator | None, platform: Platform, facts: PackageFacts
) -> Iterator[tuple[str, str]]:
    """The packages whose wanted build is a local version, such as torch's `+cpu`, that they do not have."""
    for builds in facts.build:
        if accelerator and platform in builds.platforms and holds(builds.of, packages):
            choice = _choice(builds, accelerator)
            if choice.startswith("+") and not (packages[builds.of.name].local or "").startswith(choice[1:]):
                yield builds.of.name, choice[1:]


def _choice(builds: Builds, accelerator: Accelerator) -> str:
    return builds.cpu if accelerator == "cpu" else builds.cuda
