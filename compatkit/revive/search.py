"""The order of attempts: follow each failure's own remedies first, and fall back from the furthest point reached."""

from __future__ import annotations

import time
from collections.abc import Callable
from itertools import dropwhile

from compatkit.core import progress
from compatkit.core.errors import CompatkitError
from compatkit.infer.inference import reviewed
from compatkit.infer.solving import UNSOLVED, Solved, solve
from compatkit.infer.survey import Survey
from compatkit.matrix.evidence import rank
from compatkit.revive.blockers import certain_blocker, known_blocker
from compatkit.revive.budget import Budget
from compatkit.revive.fallbacks import Fallbacks, fallbacks
from compatkit.revive.remedies import remedies
from compatkit.revive.remedy import Remedy
from compatkit.revive.trial import Trial

# A run that trains while something beside it fails is worth only so many more attempts.
_POLISHING = 2


class _Finished(Exception):
    """A run has passed, or the budget is spent."""


class Search:
    def __init__(self, survey: Survey, budget: Budget, run: Callable[[Solved, str, float], Trial]) -> None:
        self._survey, self._budget, self._run = survey, budget, run
        self._deadline = time.monotonic() + budget.seconds
        self._seen: set[object] = set()
        # The last of the line of attempts in which each mended the error of the one before.
        self._furthest: Trial | None = None
        self.trials: list[Trial] = []
        # Whether it ended for want of ideas.
        self.exhausted = False

    @property
    def best(self) -> Trial:
        """Below `stepped`, how far a run got shows only in the errors that it has left behind."""

        def merit(trial: Trial) -> tuple[int, ...]:
            level = rank(trial.evidence) if trial.has_stepped else 0
            return (
                trial.passed,
                trial.is_usable,
                level,
                bool(known_blocker(self._survey, trial)),
                trial is self._furthest,
            )

        return max(self.trials, key=merit)

    def run(self, first: Solved) -> None:
        try:
            self._furthest = self._attempt(first, "start from what the repository shows")
            self._follow(self._furthest)
            fallen_from = None
            while self.best is not fallen_from and not certain_blocker(self._survey, self.best):
                self._fall_back(fallen_from := self.best)
            self.exhausted = True
        except _Finished:
            pass

    def _follow(self, trial: Trial) -> Trial:
        """Keep the first remedy that changes the error, and treat the new error in turn. Gives where that ends."""
        for remedy in remedies(self._survey, trial):
            known = {each.signature for each in self.trials}
            outcome = self._try(remedy, trial)
            if outcome is None or not _moved_on(outcome, trial):
                continue
            if self._furthest is trial and outcome.result:
                self._furthest = outcome
            end = outcome if outcome.signature in known else self._follow(outcome)
            # What cannot be installed has not mended the error of a run.
            if end.result or not trial.result:
                self._furthest = end if self._furthest is trial else self._furthest
                return end
        return trial

    def _fall_back(self, trial: Trial) -> None:
        """It ends early once another attempt has got further."""
        ideas, signature = fallbacks(self._survey, trial), None
        while self.best is trial and not trial.is_usable and (remedy := _sent(ideas, signature)):
            outcome = self._try(remedy, trial)
            if outcome and _moved_on(outcome, trial):
                outcome = self._follow(outcome)
            signature = outcome.signature if outcome else None

    def _try(self, remedy: Remedy, parent: Trial) -> Trial | None:
        """None if the remedy has no solution, or comes to something that was already run."""
        if remedy.draft == parent.solved.draft:
            return None
        self._require_budget()
        progress.detail(f"Considering: {remedy.change}")
        try:
            solved = reviewed(self._survey, solve(self._survey, remedy.draft))
        except CompatkitError as error:
            if error.code not in UNSOLVED:
                raise
            return None
        alike = (each.solved.lock.packages for each in self.trials if each.signature == parent.signature)
        is_moot = any(
            all(known.get(name) == solved.lock.packages.get(name) for name in remedy.moves) for known in alike
        )
        if self._fingerprint(solved) in self._seen or (remedy.moves and is_moot):
            return None
        return self._attempt(solved, remedy.change)

    def _attempt(self, solved: Solved, change: str) -> Trial:
        self._seen.add(self._fingerprint(solved))
        timeout = min(self._budget.timeout, max(self._deadline - time.monotonic(), 1))
        self.trials.append(trial := self._run(solved, change, timeout))
        if trial.passed:
            raise _Finished
        return trial

    def _require_budget(self) -> None:
        since_usable = list(dropwhile(lambda trial: not trial.is_usable, self.trials))[1:]
        is_spent = len(self.trials) >= self._budget.attempts or time.monotonic() >= self._deadline
        if is_spent or len(since_usable) >= _POLISHING:
            raise _Finished

    def _fingerprint(self, solved: Solved) -> object:
        return solved.lock.digest, frozenset(solved.draft.paths), frozenset(self._survey.checkouts)


def _moved_on(trial: Trial, parent: Trial) -> bool:
    if parent.has_stepped and trial.evidence != parent.evidence:
        return rank(trial.evidence) > rank(parent.evidence)
    return trial.signature != parent.signature


def _sent(ideas: Fallbacks, signature: str | None) -> Remedy | None:
    try:
        return ideas.send(signature)
    except StopIteration:
        return None
