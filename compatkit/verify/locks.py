"""Generating the locks of stacks."""

from __future__ import annotations

import dataclasses

from compatkit.core.files import write_text
from compatkit.index.client import Index
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.lock import Lock, read_lock, render_lock
from compatkit.matrix.platforms import Platform
from compatkit.matrix.stacks import Stack
from compatkit.resolve.locking import solve_plan
from compatkit.resolve.plan import make_plan


def lock_stack(stack: Stack, platform: Platform, catalog: Catalog, index: Index, *, upgrade: bool = False) -> Lock:
    """Write the stack's lock, keeping its pins, or else those of its first platform, wherever they fit."""
    own, first = stack.lock_path(platform), stack.lock_path(stack.recipe.platforms[0])
    sources = [path for path in (own, first) if path.is_file() and not (upgrade and path == own)]
    plan = make_plan(stack.request, platform, None, catalog)
    pins = read_lock(sources[0]).packages if sources else {}
    lock, _ = solve_plan(dataclasses.replace(plan, preferences=pins), catalog, index)
    why = stack.recipe.why
    explained = tuple(
        dataclasses.replace(pin, why=(why.get(pin.name, "Part of this stack."), *pin.why[1:]))
        if pin.name in plan.asked
        else pin
        for pin in lock.pins
    )
    lock = Lock(lock.header, explained).with_header(base=stack.name)
    write_text(own, render_lock(lock, f"compatkit matrix lock {stack.name}"))
    return lock
