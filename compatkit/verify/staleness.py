"""Whether what is committed still belongs together. Nothing is installed or run."""

from __future__ import annotations

from collections.abc import Iterator

from compatkit.matrix.catalog import Catalog
from compatkit.matrix.evidence import read_evidence
from compatkit.matrix.lock import Lock
from compatkit.matrix.platforms import PLATFORMS, Platform
from compatkit.matrix.stacks import Stack, load_stacks
from compatkit.resolve.verdicts import lock_versions, unhandled_errors
from compatkit.smoke.programs import example_program


def problems(stack: Stack, catalog: Catalog) -> Iterator[str]:
    relock = f"run `compatkit matrix lock {stack.name}`"
    if stack.recipe.see and stack.recipe.see not in load_stacks(catalog):
        yield f"`see` names {stack.recipe.see}, which is not a stack."
    for platform in PLATFORMS:
        if platform not in stack.recipe.platforms:
            if stack.lock_path(platform).exists():
                yield f"It has a lock for {platform}, which is not among its platforms; delete that."
        elif (lock := stack.lock(platform)) is None:
            yield f"Its lock for {platform} is missing or older than the stack; {relock}."
        else:
            for rule in unhandled_errors(catalog, lock_versions(lock, catalog), platform, lock.header.shims):
                yield f"Its lock for {platform} breaks the rule {rule.id}; {relock}."
            if _evidence_is_owed(stack, platform) and not has_current_evidence(stack, lock, catalog):
                yield f"Its evidence for {platform} is missing or stale; run `compatkit matrix verify {stack.name}`."


def has_current_evidence(stack: Stack, lock: Lock, catalog: Catalog) -> bool:
    record = stack.evidence(lock)
    return record is not None and record.example == example_program(stack.recipe.smoke, catalog).digest


def _evidence_is_owed(stack: Stack, platform: Platform) -> bool:
    """A stack must have been run on its first platform, unless it points to one that stands in for it."""
    if read_evidence(stack.evidence_path(platform)):
        return True
    return platform == stack.recipe.platforms[0] and not stack.recipe.see
