"""Whether a run was healthy, and if not, why."""

from __future__ import annotations

import re
import signal
from collections.abc import Sequence
from dataclasses import dataclass

from compatkit.diagnose.finding import Finding, Fix
from compatkit.diagnose.logs.events import Log
from compatkit.matrix.evidence import Level, rank
from compatkit.smoke.contain import Outcome
from compatkit.smoke.counts import Counts
from compatkit.smoke.servers import MISMATCH

# A run that is cut off counts as healthy if its counts moved this recently.
STALL_SECONDS = 30

_SEARCHED = 200_000
_WRAPPER = re.compile(r"^ray\.exceptions\.|RayTaskError|TuneError|Traceback")


@dataclass(frozen=True)
class Observed:
    outcome: Outcome
    counts: Counts
    agent_deaths: Sequence[str]
    # Seconds between the last counted step or update and the end.
    idle: float
    # The message after which the run was given up.
    hung_on: str | None = None


def faults(observed: Observed, required: Level) -> list[Finding]:
    """What the runner itself saw go wrong. None means that the run passed."""
    outcome, counts, report = observed.outcome, observed.counts, observed.outcome.report
    tally = f"{counts.steps} environment steps and {counts.updates} parameter updates"
    short = rank(counts.level) < rank(required)
    found = []
    if report.failure:
        code, message = report.failure
        found.append(_fault(code, message, "Read the log.", ("carla", "carla-server") if code == MISMATCH else ()))
    elif report.status:
        error = fatal_error(outcome.log)
        message = f"The command {_ending(report.status)}" + (f": {error}" if error else ".")
        found.append(_fault("command-failed", message, "Read the log."))
    elif observed.hung_on:
        message = f'The command was stopped after {tally}: nothing moved once it had said "{observed.hung_on}".'
        found.append(_fault("hung", message, "Read the log."))
    elif outcome.timed_out and (short or observed.idle > STALL_SECONDS):
        quiet = f", none in the last {observed.idle:.0f} s" if counts.steps else ""
        message = f"The command reached the time limit after {outcome.seconds:.0f} s, with {tally}{quiet}."
        found.append(_fault("timed-out", message, "If it is only slow to start, raise --timeout."))
    elif short and counts.steps:
        message = f"The command ended after {tally}, so it did not train."
        found.append(_fault("no-updates", message, "Let it run past its warm-up, or give --require stepped."))
    elif short:
        message = f"The command ended with status 0 after {tally}."
        found.append(_fault("no-steps", message, "Give a command that steps a gym, pettingzoo or CARLA environment."))
    for death in observed.agent_deaths:
        message = f"Ray's agent died: {death.splitlines()[-1]}"
        found.append(_fault("ray-agent-died", message, "Its traceback is at the end of the log.", ("ray",)))
    return found


def fatal_error(log: str) -> str | None:
    """The error that ended the program, rather than noise before it or the fall-out after it."""
    parsed = Log(log[-_SEARCHED:])
    raised = [event for event in parsed.failures if event.name and event.message]
    fatal = [event for event in raised if not (event.carries_on or event.speaker)] or raised
    if not fatal:
        return None
    # The last of a chain often only wraps the error of a worker, or of a check that failed.
    chain = [event for event in parsed.chain_of(fatal[-1]) if event in raised]
    direct = [event for event in chain if not _WRAPPER.search(event.headline)]
    return (direct or chain)[-1].text[:300]


def _ending(status: int) -> str:
    return f"ended with status {status}" if status > 0 else f"was ended by a signal ({signal.strsignal(-status)})"


def _fault(rule: str, message: str, advice: str, culprits: tuple[str, ...] = ()) -> Finding:
    return Finding(rule, "error", culprits, message, (Fix(advice),))
