"""A smoke run from start to verdict."""

from __future__ import annotations

import os
import re
import shlex
import time
from dataclasses import dataclass
from pathlib import Path

from compatkit.core import progress
from compatkit.core.errors import InputError
from compatkit.core.files import write_text
from compatkit.core.folders import cache_folder
from compatkit.diagnose.finding import Finding
from compatkit.environment.activation import current_activation, fired_shims, lend_shims
from compatkit.environment.notebooks import runnable
from compatkit.environment.state import Environment
from compatkit.environment.sync import describe_client
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.evidence import Client, Level, Simulator
from compatkit.matrix.lock import Lock
from compatkit.matrix.request import Service
from compatkit.matrix.rules import load_rules
from compatkit.smoke.causes import explain_failure
from compatkit.smoke.contain import contain, scratch_folder, scratch_variables
from compatkit.smoke.counts import read_counts
from compatkit.smoke.job import Helper, Job, Report
from compatkit.smoke.programs import DEFAULT_TIMEOUT, Program
from compatkit.smoke.ray_logs import agent_deaths
from compatkit.smoke.servers import DEFAULT_PORT, Servers, outside_server, own_servers
from compatkit.smoke.verdict import Observed, faults
from compatkit.smoke.watch import Watch
from compatkit.smoke.working_copy import copy_folder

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


@dataclass(frozen=True)
class SmokeResult:
    """`evidence` is how far the run got; `passed` is whether it was healthy too."""

    passed: bool
    evidence: Level
    steps: int
    updates: int
    simulator: Simulator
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


def run_program(
    program: Program, environment: Environment, lock: Lock, catalog: Catalog, options: RunOptions
) -> SmokeResult:
    with scratch_folder() as scratch:
        (probe := scratch / "probe").mkdir()
        lend_shims(probe, catalog, [] if HEADLESS in lock.header.shims else [HEADLESS])
        services = _services(program, lock)
        servers = _servers(services, lock, scratch, catalog, options)
        job = _job(program, environment, services, servers, scratch, catalog, options)
        progress.report(f"Running {shlex.join(program.command)}")
        enough = options.stop_level or program.required, options.stop_after or program.spec.stop_after
        watch = Watch(probe, *enough, options.settle_seconds, _hang_symptoms(program, lock, catalog))
        outcome = contain(job, scratch, program.spec.timeout or DEFAULT_TIMEOUT, watch.seen_enough, watch.hear)
        idle = time.monotonic() - watch.moved
        observed = Observed(outcome, read_counts(probe), agent_deaths(scratch / "tmp"), idle, watch.hung_on)
        shims = fired_shims(probe)
        # Tracebacks should name the user's files, not copies that are gone.
        before_stop = watch.before_the_stop(outcome.log) if outcome.timed_out or watch.hung_on else outcome.log
        copy = str(_copy_of(program, scratch))
        log, own_log = (text.replace(copy, str(program.source)) for text in (outcome.log, before_stop))
    whole_log = log + "".join(f"\n[From Ray's session logs]\n{death}\n" for death in observed.agent_deaths)
    seen = faults(observed, program.required)
    texts = ([own_log] if any(fault.rule != "ray-agent-died" for fault in seen) else []) + list(observed.agent_deaths)
    causes = [
        cause
        for text in texts
        if options.explain
        for cause in explain_failure(text, environment, lock, catalog, options.offline, [HEADLESS])
    ]
    findings = sorted(dict.fromkeys([*causes, *seen]), key=lambda finding: finding.severity != "error")
    real = servers.real or outcome.report.real_simulator
    return SmokeResult(
        passed=not seen,
        evidence=observed.counts.level,
        steps=observed.counts.steps,
        updates=observed.counts.updates,
        simulator="none" if lock.header.carla is None else "real" if real else "stand-in",
        python=environment.stamp.python,
        packages={name: str(version) for name, version in environment.packages().items()},
        shims_fired=shims,
        findings=tuple(findings),
        log=_saved(whole_log, options.log),
        seconds=round(outcome.seconds, 1),
        client=environment.stamp.client,
        isolated=tuple(outcome.report.isolated),
        notes=(
            *_headless_notes(log, shims, lock),
            *_notes(outcome.report, environment, options, cut_off=outcome.timed_out and not seen),
        ),
        failure=seen[0].message if seen else None,
    )


def _hang_symptoms(program: Program, lock: Lock, catalog: Catalog) -> list[str]:
    """From an example, or with the rule's shim on, the same words mean only that the machine is slow."""
    if program.spec.example:
        return []
    rules = (rule for rule in load_rules(catalog).values() if rule.hangs and rule.shim not in lock.header.shims)
    return [symptom for rule in rules for symptom in rule.symptom]


def _services(program: Program, lock: Lock) -> tuple[Service, ...]:
    declared = program.spec.service
    if lock.header.carla and not any(service.carla for service in declared):
        return (Service("carla", carla=True, port=DEFAULT_PORT), *declared)
    return declared


def _servers(
    services: tuple[Service, ...], lock: Lock, scratch: Path, catalog: Catalog, options: RunOptions
) -> Servers:
    wanted = [service for service in services if service.carla]
    if lock.header.carla is None:
        if wanted or options.carla_server:
            raise InputError(
                "usage", "A CARLA server is asked for, and the lock has no client.", "Add --carla VERSION."
            )
        return Servers()
    if options.carla_server:
        return outside_server(options.carla_server, lock.header.carla, wanted, catalog)
    return own_servers(options.carla_root, lock.header.carla, wanted, scratch, catalog)


def _copy_of(program: Program, scratch: Path) -> Path:
    return scratch / "work" / program.source.name


def _job(
    program: Program,
    environment: Environment,
    services: tuple[Service, ...],
    servers: Servers,
    scratch: Path,
    catalog: Catalog,
    options: RunOptions,
) -> Job:
    spec, source, copy = program.spec, program.source, _copy_of(program, scratch)
    start = Path(os.path.normpath(source / spec.folder))
    if not (start.is_dir() and start.is_relative_to(source)):
        raise InputError("no-such-folder", f"{spec.folder} is not a folder inside {source}.", "Correct `smoke.folder`.")
    copy_folder(source, copy, scratch)
    variables = scratch_variables(environment.variables(os.environ), scratch)
    if spec.example:
        variables.setdefault("OMP_NUM_THREADS", "1")  # Their networks are tiny, and threads only fight Ray for cores.
    # The project's own packages are to be imported from the copy.
    listed = current_activation(environment.site_packages).paths
    own = [path for path in listed if path.is_relative_to(source)]
    siblings = [path for path in listed if path not in own and path.is_dir()]
    paths = [str(copy / path.relative_to(source)) for path in own]
    paths += filter(None, ["" if spec.example else variables.get("PYTHONPATH")])
    variables |= {"PYTHONPATH": os.pathsep.join(paths), "COMPATKIT_PROBE": str(scratch / "probe")}
    helpers = [
        servers.helpers.get(each.name) or Helper(each.name, each.command, {}, each.port, each.ready_text, each.timeout)
        for each in services
        if not (each.carla and options.carla_server)
    ]
    return Job(
        command=runnable(program.command),
        folder=str(copy / start.relative_to(source)),
        variables=variables | servers.variables | spec.env,
        services=tuple(helpers),
        own_network=options.carla_server is None,
        read_only=tuple(str(folder) for folder in (source, *siblings) if folder != Path(folder.anchor)),
        writable=(str(environment.folder),),
        matrices=tuple(str(each.matrices) for each in catalog.sources[1:]),
    )


def _notes(report: Report, environment: Environment, options: RunOptions, *, cut_off: bool) -> list[str]:
    notes = [describe_client(environment.stamp.client)] if environment.stamp.client else []
    if options.carla_server:
        notes.append(f"The run was not network-isolated: it had to reach the server at {options.carla_server}.")
    elif "network" not in report.isolated:
        notes.append("The run was not network-isolated: this machine gives no network namespaces.")
    if "processes" not in report.isolated:
        notes.append("The run could see other processes: this machine gives no PID namespaces.")
    if "files" not in report.isolated:
        notes.append("Your folder could not be made read-only, so linked large files were not protected.")
    return notes + ["The command was still making progress at the time limit, and was stopped."] * cut_off


def _headless_notes(log: str, fired: tuple[str, ...], lock: Lock) -> list[str]:
    if HEADLESS not in fired:
        return []
    done = list(dict.fromkeys(re.findall(rf"compatkit: shim {HEADLESS}: ([^\n\x1b]{{1,300}}\.)", log)))[:_MOST_NOTICES]
    notes = [f"Rendering was made harmless: {each}" for each in done] or ["Rendering was made harmless."]
    return notes + [f"The shim `{HEADLESS}` does the same under `compatkit run`."] * (HEADLESS not in lock.header.shims)


def new_log_path(suffix: str) -> Path:
    return cache_folder("logs") / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}{suffix}"


def _saved(log: str, chosen: Path | None) -> Path:
    path = chosen or new_log_path(".log")
    write_text(path, log)
    for old in sorted(cache_folder("logs").glob("*.log"))[:-_LOGS_KEPT]:
        old.unlink(missing_ok=True)
    return path.absolute()
