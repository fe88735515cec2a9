"""`revive` as a whole: infer, search, and keep what worked."""

from __future__ import annotations

import dataclasses
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from compatkit.core import progress
from compatkit.core.errors import InputError
from compatkit.core.folders import cache_folder
from compatkit.diagnose.finding import Finding
from compatkit.environment.sync import SyncOptions, refuse_foreign
from compatkit.infer import outcome
from compatkit.infer.inference import infer
from compatkit.infer.outcome import Decision
from compatkit.infer.reason import Reason
from compatkit.infer.solving import Solved, as_request, solve_exactly
from compatkit.infer.survey import Brief, Survey
from compatkit.infer.writing import as_manifest, write_project
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.evidence import Level, Simulator
from compatkit.matrix.manifest import MANIFEST_NAME
from compatkit.revive.blockers import Blocker, last_blocker
from compatkit.revive.budget import Budget
from compatkit.revive.search import Search
from compatkit.revive.trial import ENOUGH_STEPS, Trial, run_trial
from compatkit.smoke.preparation import prepare_environment


@dataclass(frozen=True)
class Attempt:
    # What differs from the attempt that it follows on from.
    change: str
    evidence: Level
    findings: tuple[Finding, ...]
    passed: bool
    steps: int
    updates: int
    failure: str | None
    python: str
    seconds: float
    log: Path | None


@dataclass(frozen=True)
class ReviveResult:
    """The best attempt. `passed` is whether it was healthy; `usable` also holds where only a side process failed."""

    passed: bool
    usable: bool
    evidence: Level
    steps: int
    updates: int
    simulator: Simulator
    python: str
    packages: dict[str, str]
    shims: tuple[str, ...]
    shims_fired: tuple[str, ...]
    findings: tuple[Finding, ...]
    log: Path | None
    failure: str | None
    seconds: float
    command: str
    attempts: tuple[Attempt, ...]
    decisions: tuple[Decision, ...]
    departures: tuple[Decision, ...]
    # With --modern: what had to stay old.
    held_back: tuple[Decision, ...]
    blocker: Blocker | None
    # None where the manifest, the lock and the environment were left as they were.
    environment: Path | None
    notes: tuple[str, ...]


def revive(
    brief: Brief, catalog: Catalog, budget: Budget, env: Path | None, watch: Callable[[Attempt], None] = lambda _: None
) -> ReviveResult:
    """`watch` is told of each attempt as it ends."""
    began = time.monotonic()
    survey, env = Survey(dataclasses.replace(brief, will_run=True), catalog), (env or brief.root / ".venv").resolve()
    if survey.command is None:
        raise InputError(
            "no-command",
            "The README shows no command that runs this project, and no file looks like its entry.",
            "Give it after `--`: compatkit revive DIR -- python train.py",
        )
    refuse_foreign(env)
    if brief.command is None:
        progress.report(f"Chose the command `{survey.command.value}`. {survey.command.reason.shown(brief.root)}")
    progress.report("This runs the repository's code, contained against accidents and not against hostile code")
    with tempfile.TemporaryDirectory(dir=cache_folder("work"), prefix="revive-") as scratch:

        def run(solved: Solved, change: str, timeout: float) -> Trial:
            progress.report(f"Attempt {len(search.trials) + 1}: {change}. {_outline(survey, solved)}")
            trial = run_trial(survey, solved, change, Path(scratch, "environment"), timeout)
            watch(_attempt(trial))
            return trial

        search = Search(survey, budget, run)
        search.run(infer(survey))
    best = search.best
    # A manifest that is already there gives way only to one that works.
    is_kept = best.is_usable or (best.has_stepped and not (brief.root / MANIFEST_NAME).exists())
    solved = _kept(survey, best, env) if is_kept else best.solved
    return _result(survey, search, solved, env if is_kept else None, time.monotonic() - began)


def _kept(survey: Survey, trial: Trial, env: Path) -> Solved:
    solved, options = _with_runner_shims(survey, trial), survey.brief.options
    manifest = as_manifest(survey, solved)
    require: Literal["trained", "stepped"] = "trained" if trial.evidence == "trained" else "stepped"
    smoke = dataclasses.replace(manifest.smoke, require=require, stop_after=manifest.smoke.stop_after or ENOUGH_STEPS)
    manifest = dataclasses.replace(manifest, smoke=smoke)
    write_project(survey, solved, manifest)
    progress.report(f"Building {env} from the lock that worked")
    syncing = SyncOptions(carla_root=options.carla_root, offline=options.offline, exact=True)
    prepare_environment(survey.root, manifest, solved.lock, env, survey.catalog, syncing)
    return solved


def _with_runner_shims(survey: Survey, trial: Trial) -> Solved:
    """What the contained run was given beyond its lock, `compatkit run` needs too."""
    draft, lock = trial.solved.draft, trial.solved.lock
    added = [shim for shim in (trial.result.shims_fired if trial.result else ()) if shim not in lock.header.shims]
    for shim in added:
        draft = draft.shimmed(shim, Reason("The contained run needed it."))
    lock = lock.with_header(shims=tuple(sorted({*lock.header.shims, *added})), request=as_request(survey, draft).digest)
    return solve_exactly(survey, draft, lock) if added else trial.solved


def _outline(survey: Survey, solved: Solved) -> str:
    key = (
        f"{n} {v}" for n, v in solved.lock.packages.items() if survey.key_of(n) in (*survey.knowledge.dating, "carla")
    )
    return ", ".join([f"Python {solved.lock.header.python}", *key])


def _attempt(trial: Trial) -> Attempt:
    run = trial.result
    return Attempt(
        change=trial.change,
        evidence=trial.evidence,
        findings=trial.findings,
        passed=trial.passed,
        steps=run.steps if run else 0,
        updates=run.updates if run else 0,
        failure=trial.failure,
        python=trial.solved.lock.header.python,
        seconds=round(trial.seconds, 1),
        log=run.log if run else None,
    )


def _result(survey: Survey, search: Search, solved: Solved, env: Path | None, seconds: float) -> ReviveResult:
    best, lock = search.best, solved.lock
    attempt, run = _attempt(best), best.result
    notes = [*outcome.notes(survey, solved), *(run.notes if run else ())]
    if best.is_usable and not best.passed:
        notes.insert(0, f"The command works although this failed, and no attempt did better. {best.failure}")
    if best.is_usable and best.evidence == "stepped" and survey.has_learner(lock):
        notes.insert(
            0, "No parameter update was seen. If training begins after a long warm-up, shorten that or raise --timeout."
        )
    return ReviveResult(
        passed=best.passed,
        usable=best.is_usable,
        evidence=best.evidence,
        steps=attempt.steps,
        updates=attempt.updates,
        simulator=run.simulator if run else "none",
        python=run.python if run else lock.header.python,
        packages=run.packages if run else {name: str(version) for name, version in lock.packages.items()},
        shims=lock.header.shims,
        shims_fired=run.shims_fired if run else (),
        findings=best.findings,
        log=attempt.log,
        failure=best.failure,
        seconds=round(seconds, 1),
        command=str(survey.command.value if survey.command else ""),
        attempts=tuple(map(_attempt, search.trials)),
        decisions=outcome.decisions(survey, solved),
        departures=outcome.departures(survey, solved),
        held_back=outcome.held_back(survey, solved) if survey.brief.modern else (),
        blocker=None if best.is_usable else last_blocker(survey, best, exhausted=search.exhausted),
        environment=env,
        notes=tuple(dict.fromkeys(notes)),
    )
