"""Explaining a failure with what is known about the environment in which it happened."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from compatkit.diagnose.finding import Finding
from compatkit.environment.state import Environment
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.lock import Lock
from compatkit.matrix.rules import load_rules


def explain_failure(
    log: str, environment: Environment, lock: Lock, catalog: Catalog, offline: bool, lent: Sequence[str] = ()
) -> list[Finding]:
    if not log.strip():
        return []
    from compatkit.diagnose.explain import explain_log
    from compatkit.index.client import Index
    from compatkit.resolve.verdicts import judged_versions

    versions = judged_versions(catalog, environment.packages(), environment.stamp.python, lock.header.carla)
    index = None if offline else Index.configured()
    findings = explain_log(
        log, catalog, versions=versions, platform=lock.header.platform, index=index, installer="compatkit"
    )
    # A package may still log its complaint about the machine, although the shim has answered it.
    rules = load_rules(catalog).values()
    answered = {r.id for r in rules if r.kind == "setup" and r.culprits and r.shim in lock.header.shims}
    # What failed with a shim on is beyond that shim.
    tried = {f"compatkit shims enable {shim}" for shim in (*lock.header.shims, *lent)}
    return [
        replace(finding, fixes=tuple(fix for fix in finding.fixes if fix.command not in tried))
        for finding in findings
        if finding.rule not in answered
    ]
