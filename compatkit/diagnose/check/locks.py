"""The versions that selectors, a stack or one of compatkit's locks stand for."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.version import Version

from compatkit.diagnose.check.chosen import Choice, Chosen, by_rule_name, narrowed
from compatkit.diagnose.wording import at
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.request import Request, combined, selector_specifier

if TYPE_CHECKING:
    from compatkit.matrix.lock import Lock


def requested_choices(catalog: Catalog, request: Request, base: Chosen) -> Chosen:
    """What `request` selects, over the versions of its stack. What `base` already has wins."""
    specifiers = {name: requirement.specifier for name, requirement in combined(request.requires).items()}
    for name, selector in (("python", request.python), ("carla", request.carla)):
        if selector:
            specifiers[name] = selector_specifier(selector)
    choices = by_rule_name(catalog, [Choice(name, narrowed(name, each)) for name, each in specifiers.items()])
    chosen = replace(base, choices={**choices, **base.choices}, shims=(*base.shims, *request.shims))
    if not request.stack:
        return chosen
    from compatkit.matrix.stacks import find_stack

    stack = find_stack(catalog, request.stack)
    lock = stack.lock(base.platform)
    return locked_choices(catalog, lock, chosen) if lock else requested_choices(catalog, stack.request, chosen)


def locked_choices(catalog: Catalog, lock: Lock, base: Chosen, path: Path | None = None, text: str = "") -> Chosen:
    """What `lock` installs. What `base` already has wins. `path` and `text` give each pin its place."""
    lines = {line.partition("==")[0]: number for number, line in enumerate(text.split("\n"), 1)}
    versions = {**lock.packages, "python": Version(lock.header.python)}
    if lock.header.carla:
        versions["carla"] = lock.header.carla
    choices = [Choice(name, version, at(path, lines.get(name)) if path else None) for name, version in versions.items()]
    return replace(
        base,
        choices={**by_rule_name(catalog, choices), **base.choices},
        complete=True,
        shims=(*base.shims, *lock.header.shims),
    )
