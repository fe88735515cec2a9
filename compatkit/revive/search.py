"""The order of attempts: follow each failure's own remedies first, and fall back from the furthest point reached."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import dropwhile

from compatkit.core import progress
from compatkit.core.errors import CompatkitError
from compatkit.infer.inference import reviewed
from compatkit.infer.solving import UNSOLVED, Solved, solve
from compatkit.infer.survey import Survey
from compatkit.matrix.evidence import rank
from compatkit.revive.blockers import certain_blocker
from compatkit.revive.budget import Budget
from compatkit.revive.fallbacks import Fallbacks, fallbacks
from compatkit.revive.remedies import Remedy, remedies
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
        self.trials: list[Trial] = []
        # Whether it ended for want of ideas.
        self.exhausted = False

    @property
    def best(self) -> Trial:
        return max(self.trials, key=lambda trial: trial.merit)

    def run(self, first: Solved) -> None:
        try:
            self._follow(self._attempt(first, "start from what the repository shows", depth=0))
            fallen_from = None
            while self.best is not fallen_from and not certain_blocker(self._survey, self.best):
                self._fall_back(fallen_from := self.best)
            self.exhausted = True
        except _Finished:
            pass

    def _follow(self, trial: Trial) -> None:
        """Depth first: a remedy that changes the error is kept, and the new error is treated in turn."""
        for remedy in remedies(self._survey, trial):
            if (outcome := self._try(remedy, trial, depth=trial.depth + 1)) and _moved_on(outcome, trial):
                self._follow(outcome)
                # What else might have mended this error would only lead to the next one again.
                if rank(self.best.evidence) > max(rank(trial.evidence), rank("imported")) or certain_blocker(
                    self._survey, self.best
                ):
                    return

    def _fall_back(self, trial: Trial) -> None:
        """It ends early once another attempt has got further."""
        ideas, signature = fallbacks(self._survey, trial), None
        if _trains_unhealthily(trial):
            return
        while self.best is trial and (remedy := _sent(ideas, signature)):
            outcome = self._try(remedy, trial, depth=trial.depth)
            signature = outcome.signature if outcome else None
            if outcome and _moved_on(outcome, trial):
                self._follow(outcome)

    def _try(self, remedy: Remedy, parent: Trial, depth: int) -> Trial | None:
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
        if self._fingerprint(solved) in self._seen:
            return None
        return self._attempt(solved, remedy.change, depth, parent)

    def _attempt(self, solved: Solved, change: str, depth: int, parent: Trial | None = None) -> Trial:
        self._seen.add(self._fingerprint(solved))
        timeout = min(self._budget.timeout, max(self._deadline - time.monotonic(), 1))
        trial = self._run(solved, change, timeout)
        trial = replace(trial, depth=depth if parent and _moved_on(trial, parent) else parent.depth if parent else 0)
        self.trials.append(trial)
        if trial.passed:
            raise _Finished
        return trial

    def _require_budget(self) -> None:
        since_trained = sum(1 for _ in _from_first_unhealthy(self.trials))
        if (
            len(self.trials) >= self._budget.attempts
            or time.monotonic() >= self._deadline
            or since_trained > _POLISHING
        ):
            raise _Finished

    def _fingerprint(self, solved: Solved) -> object:
        return solved.lock.digest, frozenset(solved.draft.paths), frozenset(self._survey.checkouts)


def _moved_on(trial: Trial, parent: Trial) -> bool:
    if rank(parent.evidence) >= rank("stepped") and rank(trial.evidence) != rank(parent.evidence):
        return rank(trial.evidence) > rank(parent.evidence)
    return trial.signature != parent.signature


def _trains_unhealthily(trial: Trial) -> bool:
    return trial.evidence == "trained" and trial.is_usable


def _from_first_unhealthy(trials: list[Trial]) -> Iterator[Trial]:
    return dropwhile(lambda trial: not _trains_unhealthily(trial), trials)


def _sent(ideas: Fallbacks, signature: str | None) -> Remedy | None:
    try:
        return ideas.send(signature)
    except StopIteration:
        return None
