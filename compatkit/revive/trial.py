"""One attempt: build a draft's environment in a scratch place, and run the command in it."""

from __future__ import annotations

import dataclasses
import re
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from compatkit.core.errors import CompatkitError
from compatkit.core.files import read_text, remove_tree
from compatkit.diagnose.explain import explain_log
from compatkit.diagnose.finding import Finding, Fix
from compatkit.environment.sync import SyncOptions
from compatkit.infer.solving import Solved
from compatkit.infer.survey import Survey
from compatkit.infer.writing import as_manifest
from compatkit.matrix.evidence import Level, rank
from compatkit.matrix.manifest import Manifest
from compatkit.resolve.verdicts import lock_versions
from compatkit.smoke.preparation import prepare_environment
from compatkit.smoke.programs import Program
from compatkit.smoke.runner import RunOptions, SmokeResult, run_program

ENOUGH_STEPS = 20
MISSING_MODULE = re.compile(r"No module named '?([A-Za-z_][\w.]*\w|\w)")
_SETTLE_SECONDS = 10
# No other versions would get past these.
_OF_THE_MACHINE = ("disk-full", "no-network", "permission-denied", "system-error", "hash-mismatch")
_FAULTS_OF_THE_COMMAND = {"command-failed", "hung", "timed-out", "service-failed"}
_SEEN_BY_THE_RUNNER = {*_FAULTS_OF_THE_COMMAND, "ray-agent-died", "no-steps"}
_INCIDENTAL = re.compile(r"0x[0-9a-f]+|\S*/\S+|\d+(?:\.\d+)*")


@dataclass(frozen=True)
class Trial:
    change: str
    solved: Solved
    manifest: Manifest
    seconds: float
    # One of the two: the run, or why no environment could be built.
    result: SmokeResult | None = None
    error: CompatkitError | None = None
    # What the log shows comes before what the runner saw of it.
    findings: tuple[Finding, ...] = ()

    @property
    def evidence(self) -> Level:
        return self.result.evidence if self.result else "resolved"

    @property
    def passed(self) -> bool:
        return bool(self.result and self.result.passed)

    @property
    def failure(self) -> str | None:
        if self.error:
            return " ".join(self.error.message.split())[:300]
        return self.result.failure if self.result else None

    @property
    def signature(self) -> str:
        """Equal for two runs that failed in the same way."""
        return _INCIDENTAL.sub("", self.failure or "")

    @property
    def has_stepped(self) -> bool:
        return rank(self.evidence) >= rank("stepped")

    @property
    def is_usable(self) -> bool:
        """It passed, or only something beside the command failed, such as Ray's agent."""
        faults = {finding.rule for finding in self.result.findings} if self.result else set()
        return self.passed or (
            "ray-agent-died" in faults
            and rank(self.evidence) >= rank("stepped")
            and not faults & _FAULTS_OF_THE_COMMAND
        )

    @cached_property
    def log(self) -> str:
        return read_text(self.result.log) if self.result else self.error.message if self.error else ""


def run_trial(survey: Survey, solved: Solved, change: str, folder: Path, timeout: float) -> Trial:
    began, manifest, options = time.monotonic(), as_manifest(survey, solved), survey.brief.options
    try:
        syncing = SyncOptions(carla_root=options.carla_root, offline=options.offline)
        try:
            environment = prepare_environment(survey.root, manifest, solved.lock, folder, survey.catalog, syncing)
        except CompatkitError as error:
            if error.code in _OF_THE_MACHINE:
                raise
            findings = _install_findings(survey, solved, error)
            return Trial(change, solved, manifest, time.monotonic() - began, error=error, findings=findings)
        spec = dataclasses.replace(manifest.smoke, timeout=timeout, require="stepped")
        running = RunOptions(
            carla_root=options.carla_root,
            offline=options.offline,
            stop_after=manifest.smoke.stop_after or ENOUGH_STEPS,
            stop_level="trained" if survey.has_learner(solved.lock) else "stepped",
            settle_seconds=_SETTLE_SECONDS,
        )
        result = run_program(Program(spec, survey.root), environment, solved.lock, survey.catalog, running)
    finally:
        remove_tree(folder)
    wanted = (finding for finding in result.findings if finding.rule not in manifest.ignore)
    findings = tuple(sorted(wanted, key=lambda finding: finding.rule in _SEEN_BY_THE_RUNNER))
    return Trial(change, solved, manifest, time.monotonic() - began, result, findings=findings)


def _install_findings(survey: Survey, solved: Solved, error: CompatkitError) -> tuple[Finding, ...]:
    versions, platform = lock_versions(solved.lock, survey.catalog), survey.brief.platform
    causes = explain_log(error.message, survey.catalog, versions=versions, platform=platform, installer="compatkit")
    return (*causes, Finding(error.code, "error", (), error.message, (Fix(error.hint),)))
