"""`revive`: infer, try, and change one thing at a time until the command works or nothing is left to try."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Literal

from compatkit.core import progress
from compatkit.core.errors import CompatkitError, InputError
from compatkit.core.folders import cache_folder
from compatkit.core.process import OutOfTime, time_limit, within_limit
from compatkit.environment.jobs import refuse_in_use
from compatkit.environment.sync import SyncOptions, refuse_foreign
from compatkit.environment.tasks import keeping_commands
from compatkit.environment.variants import keep_baseline
from compatkit.infer.context import Context
from compatkit.infer.goal import UserGoal
from compatkit.infer.inference import infer, reviewed
from compatkit.infer.project import write_project
from compatkit.infer.solving import Candidate, as_request, solve, solve_exactly
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.manifest import DEFAULT_VARIANT, environment_path
from compatkit.matrix.request import Request, SmokeSpec, Unresolvable
from compatkit.project.reason import Reason
from compatkit.project.scan import Scan
from compatkit.resolve.licences import LicenceNotAccepted
from compatkit.revive.actions import Change
from compatkit.revive.blockers import certain_blocker
from compatkit.revive.budget import Budget
from compatkit.revive.changes import pointed_to
from compatkit.revive.downloads import EarlyDownloads
from compatkit.revive.fallbacks import fallbacks
from compatkit.revive.history import SearchHistory
from compatkit.revive.result import Attempt, ReviveResult, as_attempt, as_result
from compatkit.revive.trial import ENOUGH_STEPS, Trial, new_trial, run_trial
from compatkit.smoke.learning.request import LearnOptions
from compatkit.smoke.preparation import prepare_environment
from compatkit.smoke.programs import Program
from compatkit.smoke.runner import RunOptions
from compatkit.smoke.trial import record_run, smoke


def revive(
    goal: UserGoal,
    catalog: Catalog,
    budget: Budget,
    env: Path | None = None,
    watch: Callable[[Attempt], None] = lambda _: None,
    *,
    allow_unprotected: bool = False,
    learn: LearnOptions | None = None,
) -> ReviveResult:
    """Nothing in the project is touched until an attempt has worked. `watch` is told of each as it ends."""
    began, context = time.monotonic(), Context(goal, catalog)
    env = (env or environment_path(goal.root, goal.variant)).resolve()
    options = RunOptions(goal.options.carla_root, offline=goal.options.offline, allow_unprotected=allow_unprotected)
    scan = _runnable_scan(context, env)
    history, exhausted = SearchHistory(), False
    with (
        tempfile.TemporaryDirectory(dir=cache_folder("work"), prefix="revive-") as scratch,
        closing(EarlyDownloads(context, Path(scratch))) as downloads,
    ):
        trial: Trial | None = _first_trial(context, scan, budget.since(began), downloads)
        # Under the names that it may end with, since its prompt is made of them.
        spare = Path(scratch, env.parent.name, env.name)
        while trial:
            progress.report(f"Attempt {len(history.trials) + 1}: {trial.summary}. {_outline(context, trial.candidate)}")
            downloads.settle(trial.candidate.lock)
            trial = run_trial(context, trial, spare, budget.since(began), options)
            history = history.with_trial(trial)
            watch(as_attempt(trial))
            if history.is_good_enough or len(history.trials) >= budget.attempts:
                break
            try:
                with time_limit(budget.since(began).seconds):
                    trial, history = _best_untried(context, history)
            except OutOfTime:
                break
            exhausted = trial is None
        best = history.best(context)
        candidate, baseline = _keep(context, best, env, spare) if best.is_usable else (best.candidate, None)
    result = as_result(context, history, candidate, env, time.monotonic() - began, exhausted=exhausted)
    result = replace(result, baseline=baseline)
    return _with_learning(context, result, replace(options, learn=learn)) if learn and best.is_usable else result


def _with_learning(context: Context, result: ReviveResult, options: RunOptions) -> ReviveResult:
    """One longer run of the project as it was kept. However that goes, the revival stands."""
    goal = context.goal
    progress.report("Running it for longer, to see whether it learns")
    run = smoke(goal.root, Request(), SmokeSpec(), result.environment, context.catalog, options, variant=goal.variant)
    failure = [] if run.passed else [f"The longer run failed. {run.failure} Its log is {run.log}."]
    return replace(result, learning=run.learning, notes=tuple(dict.fromkeys([*result.notes, *run.notes, *failure])))


def _changes(context: Context, history: SearchHistory) -> Iterator[tuple[Trial, Change]]:
    """What the open errors point to, the latest error first. Then guesses, from the furthest point reached."""
    for trial in history.open_errors():
        yield from ((trial, change) for change in pointed_to(context, trial))
    best = history.best(context)
    if not (best.is_usable or certain_blocker(context, best)):
        yield from ((best, change) for change in fallbacks(context, best, history))


def _best_untried(context: Context, history: SearchHistory) -> tuple[Trial | None, SearchHistory]:
    """The first change that gives something new to run, and the history with those that did not."""
    within_limit()
    for parent, change in _changes(context, history):
        if history.has_considered(parent, change):
            continue
        progress.detail(f"Considering: {change.summary}")
        try:
            candidate = _solved(context, parent, change)
            if candidate and history.can_learn_from(candidate, parent, change):
                return new_trial(context, candidate, history.trials[-1].manifest, parent, change), history
            history = history.with_rejection(parent, change)
        except LicenceNotAccepted as refusal:
            history = history.with_rejection(parent, change, refusal)
    return None, history


def _solved(context: Context, parent: Trial, change: Change) -> Candidate | None:
    draft = change.apply(context, parent.candidate)
    try:
        return reviewed(context, solve(context, draft)) if draft and draft != parent.candidate.draft else None
    except Unresolvable:
        return None


def _runnable_scan(context: Context, env: Path) -> Scan:
    scan = context.scan(will_run=True)
    if scan.command is None:
        raise InputError(
            "no-command",
            "The README shows no command that runs this project, and no file looks like its entry.",
            "Give it after `--`: compatkit revive DIR -- python train.py",
        )
    refuse_foreign(env)
    refuse_in_use(env)
    if context.goal.command is None:
        progress.report(f"Chose the command `{scan.command.value}`. {scan.command.reason.shown(scan.root)}")
    progress.report("This runs the repository's code, contained against accidents and not against hostile code")
    return scan


def _first_trial(context: Context, scan: Scan, budget: Budget, downloads: EarlyDownloads) -> Trial:
    try:
        with time_limit(budget.seconds):
            candidate = infer(context, scan, downloads.expect)
    except OutOfTime as error:
        raise CompatkitError(error.code, "The time ran out before the first attempt.", "Raise --budget.") from error
    return new_trial(context, candidate, context.goal.manifest)


def _outline(context: Context, candidate: Candidate) -> str:
    lock, main = candidate.lock, (*context.conventions.dating, *context.choosers)
    versions = (f"{name} {version}" for name, version in lock.packages.items() if context.key_of(name) in main)
    return ", ".join([f"Python {lock.header.python}", *versions])


def _keep(context: Context, trial: Trial, env: Path, spare: Path) -> tuple[Candidate, str | None]:
    """The environment comes first: it replaces the old one only once it is whole, and it is what may fail.

    Also gives the variant that holds the versions which --modern replaces.
    """
    candidate, options, spec = _with_runner_shims(context, trial), context.goal.options, trial.manifest.smoke
    reached: Literal["trained", "stepped"] = "trained" if trial.evidence == "trained" else "stepped"
    smoke = replace(spec, require=reached, stop_after=spec.stop_after or ENOUGH_STEPS)
    manifest = replace(trial.manifest, request=as_request(context, candidate.draft), smoke=smoke)
    progress.report(f"Building {env} from the lock that worked")
    syncing = SyncOptions(carla_root=options.carla_root, offline=options.offline, exact=True, spare=spare)
    prepare_environment(context.goal.root, manifest, candidate.lock, env, context.catalog, syncing)
    is_replacing = context.goal.modern and context.goal.variant == DEFAULT_VARIANT
    baseline = keep_baseline(context.goal.root, candidate.lock) if is_replacing else None
    goal = context.goal
    write_project(context, candidate, keeping_commands(goal.root, goal.manifest, manifest, is_proven=True))
    # A shim that the run was lent may bring packages into the lock, and those were not tried.
    if trial.result and candidate.lock.packages == trial.candidate.lock.packages:
        record_run(goal.root, manifest, goal.variant, candidate.lock, Program(spec, goal.root), trial.result)
    return candidate, baseline


def _with_runner_shims(context: Context, trial: Trial) -> Candidate:
    """What the contained run was given beyond its lock, `compatkit run` needs too."""
    draft, lock = trial.candidate.draft, trial.candidate.lock
    added = [shim for shim in (trial.result.shims_fired if trial.result else ()) if shim not in lock.header.shims]
    for shim in added:
        draft = draft.shimmed(shim, Reason("The contained run needed it."))
    lock = lock.with_header(
        shims=tuple(sorted({*lock.header.shims, *added})), request=as_request(context, draft).digest
    )
    return solve_exactly(context, draft, lock) if added else trial.candidate
