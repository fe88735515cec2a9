"""What the user should know about a lock, however it was arrived at."""

from __future__ import annotations

from compatkit.matrix.carla import find_release
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.lock import Lock
from compatkit.matrix.packages import load_facts
from compatkit.matrix.request import Request
from compatkit.matrix.stacks import Recipe, Stack
from compatkit.resolve.accelerator import local_builds
from compatkit.resolve.carla import client_names, third_party_client


def lock_notes(lock: Lock, request: Request, stack: Stack | None, catalog: Catalog) -> list[str]:
    """`stack` is the one whose own lock this is."""
    notes = _client_notes(lock, catalog) + _accelerator_notes(lock, request, catalog)
    return notes + (_stack_notes(stack.recipe) if stack else [])


def _client_notes(lock: Lock, catalog: Catalog) -> list[str]:
    if lock.header.carla is None:
        return []
    release = find_release(catalog, lock.header.carla)
    third_party = third_party_client(release)
    if third_party and third_party.name in lock.packages:
        return [
            f"CARLA {release.version} has no official wheel. Its egg is used if CARLA_ROOT names your install; "
            f"otherwise {third_party.name}, a third party's build, pinned by hash. --official-only refuses that one."
        ]
    if not client_names(release) & lock.packages.keys():
        return [f"The CARLA {release.version} client comes from your install: set CARLA_ROOT before `compatkit sync`."]
    return []


def _accelerator_notes(lock: Lock, request: Request, catalog: Catalog) -> list[str]:
    if request.accelerator is None:
        return []
    return [
        f"This is the default build of {name}. Its +{local} builds are on its own index: add that as an "
        f"extra index and resolve with --upgrade-package {name}."
        for name, local in local_builds(lock.packages, request.accelerator, lock.header.platform, load_facts(catalog))
    ]


def _stack_notes(recipe: Recipe) -> list[str]:
    notes = [recipe.note] if recipe.note else []
    return notes + ([f"The stack {recipe.see} has the same recipe, and its own evidence."] if recipe.see else [])
