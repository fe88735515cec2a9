"""Proving stacks: the only code that writes their evidence."""

from __future__ import annotations

import dataclasses
import json
import time
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from compatkit.core import progress
from compatkit.core.errors import CompatkitError, from_os_error
from compatkit.core.files import text_sha256, write_text
from compatkit.core.folders import cache_folder
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.evidence import Evidence, write_evidence
from compatkit.matrix.lock import Lock
from compatkit.matrix.platforms import host_platform
from compatkit.matrix.stacks import Stack
from compatkit.smoke.programs import Program, example_program
from compatkit.smoke.runner import RunOptions
from compatkit.verify.case import Case
from compatkit.verify.trials import one_line, try_lock

_INSTALLED_DATA = Path(__file__).parents[1] / "data"


def verify_stacks(stacks: Sequence[Stack], catalog: Catalog, options: RunOptions, *, resume: bool) -> Iterator[Case]:
    """One case per stack, as it finishes. `resume` keeps what passed when this same selection last ran."""
    journal = cache_folder("verify") / f"{text_sha256(repr([stack.document.path for stack in stacks]))[:16]}.json"
    passed = _read_journal(journal) if resume else {}
    for number, stack in enumerate(stacks, 1):
        began = time.monotonic()
        try:
            lock, program = _inputs(stack, catalog)
            key = f"{stack.name} {lock.digest} {program.digest}"
            if key in passed:
                yield Case(**passed[key])
                continue
            progress.report(f"[{number}/{len(stacks)}] {stack.name}")
            case = _prove(stack, lock, program, catalog, options)
            case = dataclasses.replace(case, seconds=round(time.monotonic() - began, 1))
            if case.status == "passed":
                passed[key] = dataclasses.asdict(case)
            write_text(journal, json.dumps(passed))
        except (CompatkitError, OSError) as raised:
            error = from_os_error(raised) if isinstance(raised, OSError) else raised
            # The client ships only inside the simulator, and this machine has none.
            skipped = error.code == "no-carla-client"
            case = Case(stack.name, "skipped" if skipped else "failed", f"{error.message} {error.hint}")
        yield case


def _inputs(stack: Stack, catalog: Catalog) -> tuple[Lock, Program]:
    lock = stack.lock(host_platform())
    if lock is None:
        raise CompatkitError(
            "stale-lock", "Its lock is missing or older than the stack.", f"Run `compatkit matrix lock {stack.name}`."
        )
    return lock, example_program(stack.recipe.smoke, catalog)


def _prove(stack: Stack, lock: Lock, program: Program, catalog: Catalog, options: RunOptions) -> Case:
    record = Evidence(
        lock=lock.digest,
        example=program.digest,
        platform=lock.header.platform,
        level="resolved",
        passed=False,
        steps=0,
        updates=0,
        simulator="none",
        python=lock.header.python,
        date=date.today(),
        seconds=0,
    )
    log = None
    try:
        result = try_lock(lock, program, catalog, options)
    except CompatkitError as error:
        if error.code != "install-failed":
            raise
        record = dataclasses.replace(record, error=one_line(error.message))
    else:
        measured = ("passed", "steps", "updates", "simulator", "python", "seconds", "client")
        log, failure = str(result.log), result.failure and one_line(result.failure)
        record = dataclasses.replace(
            record, level=result.evidence, error=failure, **{name: getattr(result, name) for name in measured}
        )
    path = stack.evidence_path(lock.header.platform)
    if not path.is_relative_to(_INSTALLED_DATA):  # An installed package is not ours to edit.
        write_evidence(path, record)
    message = record.error or f"{record.steps} steps, {record.updates} updates"
    return Case(stack.name, "passed" if record.passed else "failed", message, record.level, log)


def _read_journal(path: Path) -> dict[str, dict[str, Any]]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
