"""What is worth keeping from the middle of a long log."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection
from itertools import chain

PART = 1 << 16  # How much is kept of the start, of the end, and of each kind of excerpt between them.

_BEFORE, _AFTER = 60, 12
_REMEMBERED_SHAPES = 200_000
_EXCEPTION_WORDS = ("Error", "Exception", "Traceback")
_FAILURE_WORDS = ("error", "ERROR", "ailed", "atal", "FATAL", "fault", "Killed", "WARNING")
_WITHOUT_DIGITS = str.maketrans("", "", "0123456789")


class Excerpts:
    """The surroundings of each line that speaks of failure and is unlike every line before it."""

    def __init__(self, symptoms: Collection[str]) -> None:
        # Looking up one inner word is far quicker than searching the text for each of hundreds of symptoms.
        self._unseen_symptoms = {symptom: max(symptom.split()[1:-1], key=len, default="") for symptom in symptoms}
        self._shapes: set[int] = set()
        self._earlier: list[str] = []
        self._start = 0  # The number in the log of the first of the earlier lines.
        self._unfinished: tuple[int, int] | None = None
        # A flood of error records must not push out an exception, nor a flood of those a known symptom.
        self._shelves = [_Shelf(), _Shelf(), _Shelf()]

    def add(self, block: str) -> None:
        lines, first = self._earlier + block.split("\n")[:-1], len(self._earlier)
        marks = self._marks(block, lines, first)
        if self._unfinished:
            kind, end = self._unfinished
            self._shelves[kind].add(self._start + first, lines[first : end - self._start])
        self._unfinished = None
        for kind, numbers in enumerate(marks):
            covered = 0
            for number in numbers:
                start, covered = max(number - _BEFORE, covered), number + _AFTER
                self._shelves[kind].add(self._start + start, lines[start:covered])
            if covered > len(lines):
                self._unfinished = kind, self._start + covered
        self._earlier = lines[-_BEFORE:]
        self._start += len(lines) - len(self._earlier)

    def text(self) -> str:
        kept = {number: line for shelf in self._shelves for number, line in chain(shelf.early, shelf.late)}
        return "\n".join(kept[number] for number in sorted(kept))

    def _marks(self, block: str, lines: list[str], first: int) -> list[list[int]]:
        # Training logs repeat a few lines with other numbers, so most blocks hold nothing new.
        shapes = list(map(hash, block.translate(_WITHOUT_DIGITS).split("\n")[:-1]))
        places = dict(zip(reversed(shapes), range(len(lines) - 1, first - 1, -1), strict=True))
        new = [places[shape] for shape in places.keys() - self._shapes]
        if len(self._shapes) > _REMEMBERED_SHAPES:
            self._shapes.clear()
        self._shapes.update(places)
        text = "\n".join(lines[number] for number in new)
        said = {"", *text.split()}
        symptoms = [symptom for symptom, word in self._unseen_symptoms.items() if word in said and symptom in text]
        for symptom in symptoms:
            del self._unseen_symptoms[symptom]
        return [
            sorted({number for word in words if word in text for number in new if word in lines[number]})
            for words in (_FAILURE_WORDS, _EXCEPTION_WORDS, symptoms)
        ]


class _Shelf:
    """The first and the last of the numbered lines that it is given."""

    def __init__(self) -> None:
        self.early: list[tuple[int, str]] = []
        self.late: deque[tuple[int, str]] = deque()
        self._early_size = self._late_size = 0

    def add(self, start: int, lines: list[str]) -> None:
        size = sum(map(len, lines)) + len(lines)
        if self._early_size < PART:
            self.early += enumerate(lines, start)
            self._early_size += size
            return
        self.late += enumerate(lines, start)
        self._late_size += size
        while self._late_size > PART:
            self._late_size -= len(self.late.popleft()[1]) + 1
