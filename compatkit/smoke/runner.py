"""A smoke run from start to verdict."""

from __future__ import annotations

import dataclasses
import errno
import os
import shlex
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from compatkit.core import progress
from compatkit.core.errors import InputError, redact
from compatkit.core.files import read_text, write_text
from compatkit.core.folders import cache_folder, cache_root
from compatkit.diagnose.finding import Finding, Location
from compatkit.environment.activation import current_activation, lend_shims, shim_notices
from compatkit.environment.execute import runnable
from compatkit.environment.state import Environment
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.evidence import Client, Level, ServerKind, running_wine
from compatkit.matrix.lock import Lock
from compatkit.matrix.rules import load_rules
from compatkit.simulators.base import SimulatorOptions
from compatkit.smoke.contain import Outcome, contain, scratch_folder, scratch_variables
from compatkit.smoke.counts import read_counts
from compatkit.smoke.deaths import daemon_deaths, without_shutdowns, worker_deaths
from compatkit.smoke.job import Job
from compatkit.smoke.learning.answer import Learning, judge_learning
from compatkit.smoke.learning.episodes import Episode, ask_for_episodes, read_episodes
from compatkit.smoke.learning.report import write_report
from compatkit.smoke.learning.request import LearnOptions
from compatkit.smoke.programs import DEFAULT_TIMEOUT, Program
from compatkit.smoke.servers import RunServices, plan_services
from compatkit.smoke.verdict import Observed, explain_failure, faults
from compatkit.smoke.watch import Enough, Errand, Watch
from compatkit.smoke.working_copy import COPY_LIMIT

_LOGS_KEPT = 200
_MOST_NOTICES = 8
# No contained run has a display or a keyboard, so each gets this shim. `shims_fired` tells whether it was needed.
HEADLESS = "headless"


@dataclass(frozen=True)
class RunOptions:
    carla_root: Path | None = None
    carla_server: str | None = None
    # End the run after this many steps, once it has got as far as it must.
    stop_after: int | None = None
    log: Path | None = None
    offline: bool = False
    # Whether to look for the cause of a failure.
    explain: bool = True
    # With `stop_after`: how long the run must go on once it has got far enough. Many crash at their first checkpoint.
    settle_seconds: float = 0
    # With `stop_after`: how far is far enough, if that is more than the program must reach to pass.
    stop_level: Level | None = None
    # Whether to run without asking, where files can be neither copied nor made read-only.
    allow_unprotected: bool = False
    # Whether to fill the result's `episodes`. It slows each step by some microseconds.
    record_episodes: bool = False
    errand: Errand | None = None
    # Run for this long instead, and say whether it learns.
    learn: LearnOptions | None = None


@dataclass(frozen=True)
class SmokeResult:
    """`evidence` is how far the run got; `passed` is whether it was healthy too."""

    passed: bool
    evidence: Level
    steps: int
    updates: int
    simulator: ServerKind
    python: str
    packages: dict[str, str]
    shims_fired: tuple[str, ...]
    findings: tuple[Finding, ...]
    log: Path
    seconds: float
    client: Client | None
    # Of `network`, `processes` and `files`.
    isolated: tuple[str, ...]
    notes: tuple[str, ...]
    # What the runner itself saw go wrong first.
    failure: str | None
    # None unless it was asked for.
    learning: Learning | None = None
    # Wine's version, if `evidence` comes from a run under it.
    wine: str | None = None
    # Whether updated weights were seen on a GPU.
    gpu: bool = False
    # Those of the findings that the runner itself saw, the first one first.
    faults: tuple[Finding, ...] = dataclasses.field(default=(), metadata={"internal": True})
    # The command itself did well, and only something beside it died.
    only_daemons_died: bool = dataclasses.field(default=False, metadata={"internal": True})
    # What each shim that fired has said.
    notices: dict[str, tuple[str, ...]] = dataclasses.field(default_factory=dict, metadata={"internal": True})
    episodes: tuple[Episode, ...] = dataclasses.field(default=(), repr=False, metadata={"internal": True})


def run_program(
    program: Program, environment: Environment, lock: Lock, catalog: Catalog, options: RunOptions
) -> SmokeResult:
    with scratch_folder() as scratch:
        (probe := scratch / "probe").mkdir()
        if options.record_episodes or options.learn:
            ask_for_episodes(probe)
        if errand := options.errand:
            errand.begin(probe)
        lend_shims(probe, catalog, [] if HEADLESS in lock.header.shims else [HEADLESS])
        simulators = SimulatorOptions(options.carla_root, options.carla_server)
        services = plan_services(program.spec.service, lock, scratch, catalog, simulators)
        job = _job(program, environment, services, scratch, catalog, options)
        progress.report(f"Running {shlex.join(program.command)}{errand.title if errand else ''}")
        enough, timeout = _limits(program, options)
        watch = Watch(probe, enough, _hang_symptoms(program, lock, catalog), errand)
        outcome = contain(job, scratch, timeout, watch, allow_unprotected=options.allow_unprotected)
        counts, shims = read_counts(probe), shim_notices(probe)
        episodes = read_episodes(probe, counts.last_optimiser_step)
        if errand:
            errand.end(probe)
        headless = _headless_notes(probe, lock) if HEADLESS in shims else []
        deaths = without_shutdowns(worker_deaths(probe, counts.workers, outcome.report), catalog)
        observed = Observed(outcome, counts, watch.stall, deaths, daemon_deaths(scratch / "tmp", catalog))

    def for_the_user(text: str) -> str:
        return redact(outcome.with_original_paths(text), job.variables)

    seen = [_reworded(fault, for_the_user, program.source) for fault in faults(observed, program.required, catalog)]
    own_log = watch.before_the_stop(outcome.log) if outcome.timed_out or watch.stall else outcome.log
    causes = [
        cause
        for text in (observed.texts_to_explain(own_log, seen) if options.explain else ())
        for cause in explain_failure(for_the_user(text), environment, lock, catalog, options.offline, [HEADLESS])
    ]
    result = SmokeResult(
        passed=not seen,
        evidence=counts.level,
        steps=counts.steps,
        updates=counts.updates,
        simulator="real" if outcome.report.real_simulator else services.kind,
        python=environment.stamp.python,
        packages={name: str(version) for name, version in environment.packages().items()},
        shims_fired=tuple(shims),
        notices={name: tuple(map(for_the_user, said)) for name, said in shims.items()},
        findings=tuple(sorted(dict.fromkeys([*causes, *seen]), key=lambda finding: finding.severity != "error")),
        log=_saved(for_the_user(observed.whole_log), options.log),
        seconds=round(outcome.seconds, 1),
        client=environment.stamp.client,
        isolated=tuple(outcome.report.isolated),
        notes=(*map(for_the_user, headless), *_notes(observed, environment, lock, options, passed=not seen)),
        failure=seen[0].message if seen else None,
        wine=running_wine(),
        gpu=counts.gpu,
        faults=tuple(seen),
        only_daemons_died=len(seen) == len(observed.daemon_deaths) > 0,
        episodes=episodes,
    )
    if options.learn is None:
        return result
    command = for_the_user(shlex.join(program.command))
    return _with_learning(result, judge_learning(episodes, counts), command, options.learn.folder)


def _limits(program: Program, options: RunOptions) -> tuple[Enough, float]:
    """When the run has shown enough, and its time limit."""
    timeout, steps = program.spec.timeout or DEFAULT_TIMEOUT, options.stop_after or program.spec.stop_after
    if learn := options.learn:
        enough = Enough("installed", learn.steps, seconds=learn.time_to_learn)
        return enough, learn.time_limit or timeout + learn.time_to_learn
    return Enough(options.stop_level or program.required, steps, options.settle_seconds), timeout


def _with_learning(result: SmokeResult, learning: Learning, command: str, folder: Path | None) -> SmokeResult:
    facts = [
        ("Command", command),
        ("Run", f"{result.steps:,} steps and {result.updates:,} updates in {result.seconds:.0f} s"),
        *([("Failed", result.failure)] if result.failure else []),
        *([("Wine", result.wine)] if result.wine else []),
        ("Shims that fired", ", ".join(result.shims_fired) or "none"),
        ("Python", result.python),
        ("Packages", ", ".join(map(" ".join, result.packages.items()))),
    ]
    if folder:
        try:
            written = write_report(learning, folder / "learning.html", folder / "returns.csv", facts)
            return dataclasses.replace(result, learning=written)
        except OSError as error:  # The run may have taken hours.
            note = f"The report could not be written in {folder} ({error.strerror}), so it is in the cache."
            result = dataclasses.replace(result, notes=(*result.notes, note))
    page = new_log_path(".html")
    return dataclasses.replace(result, learning=write_report(learning, page, page.with_suffix(".csv"), facts))


def _reworded(fault: Finding, for_the_user: Callable[[str], str], project: Path) -> Finding:
    """With no secret, and with the project's files named from its top."""

    def reword(text: str) -> str:
        return for_the_user(text).replace(f" {project}{os.sep}", " ")

    location = fault.location and Location(for_the_user(fault.location.path), fault.location.line)
    return dataclasses.replace(fault, message=reword(fault.message), location=location)


def _hang_symptoms(program: Program, lock: Lock, catalog: Catalog) -> list[str]:
    """From an example, or with the rule's shim on, the same words mean only that the machine is slow."""
    if program.spec.example:
        return []
    rules = (rule for rule in load_rules(catalog).values() if rule.hangs and rule.shim not in lock.header.shims)
    return [symptom for rule in rules for symptom in rule.symptom]


def _job(
    program: Program,
    environment: Environment,
    services: RunServices,
    scratch: Path,
    catalog: Catalog,
    options: RunOptions,
) -> Job:
    spec, source = program.spec, program.source
    start = Path(os.path.normpath(source / spec.folder))
    if not (start.is_dir() and start.is_relative_to(source)):
        raise InputError("no-such-folder", f"{spec.folder} is not a folder inside {source}.", "Correct `smoke.folder`.")
    environment = dataclasses.replace(environment, folder=environment.folder.resolve())
    inherited = {name: value for name, value in os.environ.items() if not (spec.example and name == "PYTHONPATH")}
    variables = scratch_variables(environment.variables(inherited), scratch)
    if spec.example:
        variables.setdefault("OMP_NUM_THREADS", "1")  # Their networks are tiny, and threads only fight Ray for cores.
    # On a busy machine, threads that spin as they wait make a run many times slower. No result depends on it.
    variables.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if services.programs:
        variables["PATH"] = os.pathsep.join([*services.programs, variables.get("PATH", os.defpath)])
    bytecode = cache_folder("bytecode").resolve()
    variables |= {"COMPATKIT_PROBE": str(scratch / "probe"), "COMPATKIT_BYTECODE": str(bytecode)}
    listed = (path.resolve() for path in current_activation(environment.site_packages).paths)
    siblings = [path for path in listed if path.is_dir() and not path.is_relative_to(source)]
    return Job(
        command=runnable(program.command),
        folder=str(start),
        variables=variables | services.variables | spec.env,
        services=services.helpers,
        own_network=options.carla_server is None,
        copy_on_write=tuple(map(str, (source, *siblings))),
        environment=str(environment.folder),
        read_only=(str(cache_root().resolve()),),
        writable=(str(bytecode),),
        matrices=tuple(str(each.matrices) for each in catalog.sources[1:]),
    )


def _notes(observed: Observed, environment: Environment, lock: Lock, options: RunOptions, *, passed: bool) -> list[str]:
    outcome, counts = observed.outcome, observed.counts
    notes = [environment.stamp.client.description] if environment.stamp.client else []
    if options.carla_server:
        notes.append(f"The run was not network-isolated: it had to reach the server at {options.carla_server}.")
    elif "network" not in outcome.report.isolated:
        notes.append("The run was not network-isolated: this machine gives no network namespaces.")
    if "processes" not in outcome.report.isolated:
        notes.append("The run could see other processes: this machine gives no PID namespaces.")
    notes += _file_notes(outcome, passed=passed)
    if passed and not counts.steps:
        notes.append("It made updates and no step was seen: it learns offline, or calls its simulator directly.")
    if counts.updates and lock.header.accelerator == "cuda" and not counts.gpu:
        notes.append("The lock is for CUDA, and no update was seen on a GPU.")
    if passed and outcome.timed_out:
        notes.append("The command was still making progress at the time limit, and was stopped.")
    return notes


def _file_notes(outcome: Outcome, *, passed: bool) -> list[str]:
    guarded, copy, notes = "files" in outcome.report.isolated, outcome.copy, []
    if copy and copy.linked:
        fate = "read-only in the run" if guarded else "not protected"
        notes.append(f"{copy.describe_linked()}, which was {fate}. {COPY_LIMIT} sets how many GiB are copied.")
    if not guarded:
        notes.append("The run was in a copy. What it names by an absolute path cannot be made read-only here.")
    elif not passed and any(os.strerror(code) in outcome.log for code in (errno.EROFS, errno.EACCES)):
        where = "outside its copy of the project" if copy else "on other disks and shares"
        notes.append(f"A write that was refused may work under `compatkit run`: a contained run cannot write {where}.")
    return notes


def _headless_notes(probe: Path, lock: Lock) -> list[str]:
    done = list(dict.fromkeys(read_text(probe / "shims" / HEADLESS).splitlines()))[:_MOST_NOTICES]
    notes = [f"Rendering was made harmless: {each}" for each in done] or ["Rendering was made harmless."]
    if HEADLESS not in lock.header.shims:
        notes.append(f"The shim `{HEADLESS}` does the same under `compatkit run`.")
    return notes


def new_log_path(suffix: str) -> Path:
    return cache_folder("logs") / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}{suffix}"


def _saved(log: str, chosen: Path | None) -> Path:
    path = chosen or new_log_path(".log")
    write_text(path, log)
    for pattern in ("*.log", "*.html", "*.csv"):
        for old in sorted(cache_folder("logs").glob(pattern))[:-_LOGS_KEPT]:
            old.unlink(missing_ok=True)
    return path.absolute()
