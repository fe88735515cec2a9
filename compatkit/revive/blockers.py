"""Saying in plain words what stands in the way."""

from __future__ import annotations

import re
from dataclasses import dataclass

from compatkit.diagnose.finding import Finding
from compatkit.infer.providers import provider
from compatkit.infer.reach import Level
from compatkit.infer.reason import relative
from compatkit.infer.survey import Survey
from compatkit.revive.trial import MISSING_MODULE, Trial

_TAIL = 6000


@dataclass(frozen=True)
class Blocker:
    kind: str
    message: str
    advice: str


@dataclass(frozen=True)
class _Known(Blocker):
    # It fits where the first finding is of one of these rules, or the end of the log matches a pattern.
    rules: tuple[str, ...] = ()
    patterns: tuple[re.Pattern[str], ...] = ()


@dataclass(frozen=True)
class _BlockerFile:
    blocker: tuple[_Known, ...] = ()


def certain_blocker(survey: Survey, trial: Trial) -> Blocker | None:
    """One that makes trying other versions at random pointless."""
    rules = {finding.rule for finding in trial.findings}
    if blocker := _missing_module(survey, trial) or _unreadable_source(survey, trial) or known_blocker(survey, trial):
        return blocker
    if rules & {"cannot-start", "setup-failed"}:
        return Blocker("command", trial.failure or "", "Correct that command.")
    if "no-steps" in rules:
        advice = "Give the command that trains after `--`. If this is it, look at its log: it may have worked."
        return Blocker("no-steps", "The command ended without an error, and no environment was stepped.", advice)
    if "timed-out" in rules and not any(
        each.severity == "error" for each in trial.findings if each.rule != "timed-out"
    ):
        advice = "Read its log. If it is only slow, raise --timeout or give it smaller settings."
        return Blocker("time-limit", "The command showed no error, and was not stepping when its time ran out.", advice)
    return None


def known_blocker(survey: Survey, trial: Trial) -> Blocker | None:
    """One that the matrices describe."""
    first = trial.findings[:1]
    # Only the end counts: warnings earlier in a log may speak of a GPU or the network, and the run carry on.
    text = " ".join([trial.failure or "", *(each.message for each in first), *trial.log[-_TAIL:].splitlines()[-6:]])
    for known in survey.catalog.merged("blockers.toml", _BlockerFile).blocker:
        if any(each.rule in known.rules for each in first) or any(pattern.search(text) for pattern in known.patterns):
            return Blocker(known.kind, known.message, known.advice)
    return None


def last_blocker(survey: Survey, trial: Trial, *, exhausted: bool) -> Blocker:
    """`exhausted` is whether there was nothing left to try, rather than no attempts or time."""
    if blocker := certain_blocker(survey, trial):
        return blocker
    cause: Finding | None = trial.findings[0] if trial.findings else None
    if trial.error:
        return Blocker("install", "A package could not be installed, in any version that was tried.", trial.error.hint)
    if not exhausted:
        return Blocker(
            "budget", "The attempts or the time ran out before the ideas did.", "Raise --attempts or --budget."
        )
    if cause and cause.rule == "no-version-cause":
        message = "The error is in the project's own code, and stays the same with other versions: most likely a bug."
        return Blocker("code", message, "Correct the line that the error names, and run revive again.")
    advice = (
        "Run revive without --modern." if survey.brief.modern else "Name a version that you know to work, with --with."
    )
    return Blocker("unknown", "None of the versions and shims that were tried gets past this error.", advice)


def _missing_module(survey: Survey, trial: Trial) -> Blocker | None:
    found = MISSING_MODULE.search(trial.failure or "")
    top = found[1].partition(".")[0] if found else ""
    if top in survey.knowledge.python_2_modules:
        return Blocker(
            "python-2",
            f"It imports `{top}`, a module of Python 2, which compatkit cannot install.",
            "Port it to Python 3.",
        )
    if not found or found[1] != top or survey.reach.is_standard(top) or provider(survey, top, search=True):
        return None
    if reason := survey.out_of_reach.get(top):
        message = f"`{top}` comes from a git dependency that is out of reach. {reason.shown(survey.root)}"
        return Blocker("git-dependency", message, "Get a copy of that repository, and add --with PATH.")
    message = f"It imports `{top}`, and neither the authors nor compatkit's data say what provides that."
    advice = "Name the package that does with --with NAME, or the checkout with --with PATH. No name is guessed."
    return Blocker("unknown-import", message, advice)


def _unreadable_source(survey: Survey, trial: Trial) -> Blocker | None:
    if not re.search(r"SyntaxError|IndentationError|TabError", trial.failure or ""):
        return None
    for file in survey.reach.files(Level.GUARDED):
        if file.syntax != "valid" and file.path.name in trial.log[-_TAIL:]:
            name = relative(file.path, survey.root)
            if file.syntax == "python2":
                return Blocker(
                    "python-2", f"{name} is Python 2, which compatkit cannot install.", "Port it to Python 3."
                )
            return Blocker("code", f"{name} has a syntax error, in every Python.", "Correct it, and run revive again.")
    return None
