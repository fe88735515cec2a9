"""The exceptions and error messages of a log, each with its frames and its place in a chain."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from compatkit.diagnose.finding import Finding, Fix, Location
from compatkit.diagnose.logs.lines import (
    Frame,
    LogLine,
    clean_lines,
    failing_statement,
    is_listing,
    is_own,
    is_standard,
    parse_frame,
)
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.rules import Severity

_MESSAGE_LINES = 12
_LONGEST_MESSAGE = 600
_LONGEST_QUOTE = 240
_QUERY = re.compile(r"(://[^\s?]+)\?\S+")
_HEADER = "Traceback (most recent call last)"
_LINK = re.compile(r"During handling of the above|was the direct cause of|Original Traceback|[Cc]aused by:?$")
_CARRIES_ON = re.compile(r"Exception (?:in thread|ignored)|Error in (?:atexit|sys\.exitfunc)|--- Logging error")
_EXCEPTION = re.compile(
    r"(?<![\w.'\"/-])(?<!except )(?<!raise )(?<!class )"
    r"(?P<name>(?:\w{1,60}\.){0,9}\w{0,60}(?:Error|Exception|Warning|Interrupt|SystemExit))(?:\([\w.()]{1,80}\))?"
    r"(?::\s*|\s*$| (?=cannot |No module|module ))"
)
_ODD_EXCEPTION = re.compile(r"\s*(?P<name>(?:[a-z_]\w*\.)+(?:[A-Z][a-z]\w+|\w*error|timeout))(?::\s+|:?$)")
_BARE_EXCEPTION = re.compile(r"\s*(?P<name>(?:[A-Z][a-z0-9]+){2,})(?::\s+|:?$)")
# People often leave out the exception's name.
_UNNAMED = re.compile(
    r"cannot import name|has no attribute|[Nn]o module named|unexpected keyword argument|required positional argument"
    r"|undefined symbol|cannot open shared object|DLL load failed|Can't get attribute"
)
_FAILURE = re.compile(
    r"\b(?:ERROR|FATAL|CRITICAL|[Ff]atal error)\b|(?:^|[\s:])[Ee]rror:|Segmentation fault|core dumped|^\s*Killed\b"
)
_COMPLAINT = re.compile(
    r"(?i)\b(?:not|no|can'?t|cannot|\w+n't|unable|fail\w*|\w*error|invalid|missing|deprecated|removed|unknown|must|expected)\b"
)
_WARNS = re.compile(r"\bW(?:A?RN(?:ING)?|arning)\b|\bwarning:|^ *DEPRECATION:|^W\d{4} |: W \w+/")
_INSTALL_BEGINS = re.compile(r" *(?:Collecting|Obtaining|Processing|Installing collected|Requirement already) ")
_INSTALL_ENDS = re.compile(
    r" ?(?:Successfully installed|ERROR: (?:No matching|Could not (?:build|install)|Failed to build|Cannot install)"
    r"|error: (?:metadata-generation-failed|legacy-install-failure|subprocess-exited))"
)
_NEW_RECORD = re.compile(r"\s*(?:\[?(?:INFO|DEBUG|WARN|ERROR)|[IWEF]\d{4} |\(\w+\) \S+[@:]|\$ |[-=_]{5})")


def without_queries(text: str) -> str:
    """The query of an address may hold a token."""
    return _QUERY.sub(r"\1", text)


@dataclass(frozen=True)
class Noise:
    """What logs/noise.toml knows of lines that are no cause."""

    # Prefixes that say which process wrote a line.
    speakers: tuple[re.Pattern[str], ...] = ()
    # Errors that only report that something else has failed.
    consequences: tuple[re.Pattern[str], ...] = ()
    # Processes, by their prefix or their files, whose death the program survives.
    side_processes: tuple[re.Pattern[str], ...] = ()
    # Distributions that run other code, so that being in a traceback says nothing against them.
    bystanders: tuple[str, ...] = ()
    # Distributions that take part in a failure without being in the environment's list.
    unlisted: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # They become parts of one expression.
        if any(each.flags != re.UNICODE or each.groups for each in self.speakers):
            raise ValueError("speakers: expected expressions without flags or capturing groups; write (?:...).")


@dataclass(eq=False)
class Event:
    """An exception, or a line that is not part of one."""

    line: int
    message: str
    # The exception's name as printed, with its module if it has one.
    name: str = ""
    frames: list[Frame] = field(default_factory=list)
    # Events that led to one another share the number of the line on which the first began.
    chain: int = -1
    speaker: str = ""
    # A thread, a finaliser or a logging call failed, and the program did not stop for it.
    carries_on: bool = False
    is_warning: bool = False
    more: list[str] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def headline(self) -> str:
        return ": ".join(filter(None, [self.name, self.message or "".join(self.more[:1])]))

    @property
    def text(self) -> str:
        """The whole message on one line, as terminals wrap it anywhere."""
        return " ".join([": ".join(filter(None, [self.name, self.message])), *self.more])

    @property
    def statement(self) -> str:
        return self.frames[-1].code if self.frames else ""

    @property
    def caller(self) -> Frame | None:
        """The frame whose statement failed, leaving out those that only passed a look-up on."""
        for frame in reversed(self.frames):
            passes_on = frame.function.rpartition(".")[2].strip("_") in ("getattr", "getattribute", "bootstrap")
            if not passes_on and not is_standard(frame.path):
                return frame
        return None

    @property
    def own_code(self) -> Location | None:
        """The innermost place that the user can edit."""
        own = (frame for frame in reversed(self.frames) if frame.path.endswith(".py") and is_own(frame.path))
        return next((Location(frame.path, frame.line) for frame in own), None)

    @property
    def quote(self) -> str:
        """The error, as a line to start a message with."""
        text = without_queries(" ".join(self.headline.split()))
        return (text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...") + "\n" if text else ""

    def finding(
        self, rule: str, severity: Severity, culprits: Iterable[str], message: str, fixes: Iterable[Fix]
    ) -> Finding:
        """One that quotes this error, and points at the user's own line."""
        return Finding(
            rule, severity, tuple(dict.fromkeys(culprits)), self.quote + message, tuple(fixes), self.own_code
        )


class Log:
    def __init__(self, text: str, catalog: Catalog | None = None) -> None:
        catalog = catalog or Catalog()
        self.noise = catalog.merged("logs/noise.toml", Noise)
        self.lines: list[str] = []
        # What failed, in order. Warnings and ordinary lines become events only when asked for.
        self.failures: list[Event] = []
        self._speakers: list[str] = []
        self._events: dict[int, Event] = {}
        # Several processes write at once, so each one's lines are followed apart.
        readers: dict[str, _ProcessReader] = {}
        for line in clean_lines(text, self.noise.speakers):
            reader = readers.get(line.speaker) or readers.setdefault(line.speaker, _ProcessReader(self, line.speaker))
            if not reader.is_source_listing(line):
                self.lines.append(line.text)
                self._speakers.append(line.speaker)
                reader.read(len(self.lines) - 1, line.text)
        for reader in readers.values():
            reader.finish()
        self._drop_mentions()
        self.text = "\n".join(self.lines)
        if not self.failures and _COMPLAINT.search(self.text) and len(self.text) <= _LONGEST_MESSAGE:
            self._take_as_message()

    @cached_property
    def unwrapped(self) -> str:
        """The text on one line, for finding a sentence wherever it was wrapped."""
        return " ".join(line.strip() for line in self.lines)

    def event_at(self, offset: int, *, unwrapped: bool = False) -> Event:
        """The event that a place in `text`, or in `unwrapped`, belongs to."""
        number = min(bisect_right(self._ends[unwrapped], offset), len(self.lines) - 1)
        if number not in self._events:
            text = self.lines[number].strip()
            self._events[number] = Event(
                number, text, chain=number, speaker=self._speakers[number], is_warning=bool(_WARNS.search(text))
            )
        return self._events[number]

    def chain_of(self, event: Event) -> list[Event]:
        return self._chains.get(event.chain, [event])

    def chain_text(self, event: Event) -> str:
        """The lines from the start of its chain to the end."""
        chain = self.chain_of(event)
        return "\n".join(self.lines[chain[0].chain : chain[-1].line + 1 + len(chain[-1].more)])

    def is_consequence(self, event: Event) -> bool:
        return any(pattern.search(event.headline) for pattern in self.noise.consequences)

    def is_survived(self, event: Event) -> bool:
        places = [event.speaker, *(frame.path for linked in self.chain_of(event) for frame in linked.frames)]
        return event.carries_on or any(side.search(place) for side in self.noise.side_processes for place in places)

    def precedes_install(self, event: Event) -> bool:
        """Whether this is among the output of an install that then succeeded."""
        return any(start <= event.line < end for start, end in self._installs)

    def ordinary_lines(self, start: int, end: int) -> int:
        """How many lines between two places are neither blank nor part of a failure."""
        return self._ordinary_before[end] - self._ordinary_before[start]

    def assign(self, numbers: list[int], event: Event) -> None:
        self._events.update(dict.fromkeys(numbers, event))

    def _drop_mentions(self) -> None:
        """A title or a summary repeats an exception without its traceback, and is no failure of its own."""
        traced = {event.headline: event for event in self.failures if event.frames and event.message}
        mentions = {event for event in self.failures if not event.frames and event.headline in traced}
        self._events |= {number: traced[event.headline] for number, event in self._events.items() if event in mentions}
        self.failures = sorted((event for event in self.failures if event not in mentions), key=lambda each: each.line)

    def _take_as_message(self) -> None:
        """A few lines that complain are an error pasted without its traceback, whatever their form."""
        first, *more = (number for number, line in enumerate(self.lines) if line.strip())
        event = Event(first, self.lines[first].strip(), chain=first, more=[self.lines[n].strip() for n in more])
        event.is_warning = bool(_WARNS.search(event.message))
        self.assign([first, *more], event)
        self.failures.append(event)

    @cached_property
    def _installs(self) -> list[tuple[int, int]]:
        """The first and last line of each run of pip that ended well."""
        spans, start = [], None
        for number, line in enumerate(self.lines if "Successfully installed" in self.text else ()):
            if start is None and _INSTALL_BEGINS.match(line):
                start = number
            elif start is not None and _INSTALL_ENDS.match(line):
                spans += [(start, number)] if "Successfully" in line else []
                start = None
        return spans

    @cached_property
    def _ends(self) -> tuple[list[int], list[int]]:
        return (
            list(accumulate(len(line) + 1 for line in self.lines)),
            list(accumulate(len(line.strip()) + 1 for line in self.lines)),
        )

    @cached_property
    def _ordinary_before(self) -> list[int]:
        return list(accumulate(bool(line) and number not in self._events for number, line in enumerate(self.lines)))

    @cached_property
    def _chains(self) -> dict[int, list[Event]]:
        chains: dict[int, list[Event]] = {}
        for event in self.failures:
            chains.setdefault(event.chain, []).append(event)
        return chains


class _ProcessReader:
    """Follows one process's lines."""

    def __init__(self, log: Log, speaker: str) -> None:
        self._log, self._speaker = log, speaker
        self._frames: list[Frame] = []
        self._numbers: list[int] = []  # The lines of the traceback being read.
        self._idle = 0  # Lines since its last frame.
        self._statement = ""  # pytest prints the statement before its place.
        self._last: Event | None = None
        self._in_message = self._linked = self._carries_on = False

    def is_source_listing(self, line: LogLine) -> bool:
        """Notebooks show the lines around a failure, and those may quote errors that did not happen."""
        return bool(self._frames) and self._frames[-1].is_listed and is_listing(line.text)

    def read(self, number: int, text: str) -> None:
        if not text.strip():
            self._in_message = self._in_message and self._last is not None and not self._last.headline.count(":")
        elif _LINK.search(text):
            self._linked, self._in_message = True, False
        elif _CARRIES_ON.search(text):
            self.finish()
            self._carries_on, self._in_message = True, False
        elif _HEADER in text:
            self._begin(number, text.partition(_HEADER)[0])
        elif (statement := failing_statement(text)) is not None:
            self._mark(number, statement)
        elif frame := parse_frame(text):
            self._add_frame(number, frame)
        elif not self._read_exception(number, text):
            self._read_other(number, text)

    def finish(self) -> None:
        """Keep a traceback that was cut off before its last line."""
        if self._frames:
            self._emit(Event(self._numbers[-1], ""))
        self._in_message = False

    def _begin(self, number: int, before: str) -> None:
        if before.rstrip().endswith(":") and self._read_exception(number, before):
            self._linked = True  # The message of one exception is the traceback of another.
        self.finish()
        self._numbers = [number]

    def _mark(self, number: int, statement: str) -> None:
        if self._frames and self._frames[-1].is_listed:
            self._frames[-1].code = statement
        else:
            self._statement = statement
        self._numbers.append(number)

    def _add_frame(self, number: int, frame: Frame) -> None:
        frame.code, self._statement = self._statement, ""
        self._log.lines[number] = re.sub(r"\\+", "/", self._log.lines[number])
        if frame.follows_error and self._last:
            self._last.frames.append(frame)
            self._log.assign([number], self._last)
        else:
            # A remote task's frames follow the exception that wraps them, with no header.
            self._linked |= self._in_message and not self._numbers
            self._frames.append(frame)
            self._numbers.append(number)
        self._idle, self._in_message = 0, False

    def _read_exception(self, number: int, text: str) -> bool:
        if text.lstrip().startswith(("raise ", "except ", "assert ", "warn", "print(", '"""', "#")):
            return False
        found = _ODD_EXCEPTION.match(text)
        if not found and ("rror" in text or "xception" in text or "arning" in text or "Interrupt" in text):
            found = _EXCEPTION.search(text)
        found = found or (_BARE_EXCEPTION.match(text) if self._frames else None)
        if found:
            event = Event(number, text[found.end() :].strip(), found["name"])
            # Only a warning that was raised starts its line.
            event.is_warning = event.name.endswith("Warning") and not (
                self._frames and not text[: found.start()].strip()
            )
        elif _UNNAMED.search(text) and not self._in_message:
            event = Event(number, text.strip())
        else:
            return False
        event.is_warning |= not self._frames and bool(_WARNS.search(text))
        if event.is_warning:
            event.chain, event.speaker, self._in_message = number, self._speaker, False
            self._log.assign([number], event)
        else:
            self._emit(event)
        return True

    def _read_other(self, number: int, text: str) -> None:
        if self._frames:
            if self._idle == 0 and not self._frames[-1].code:
                self._frames[-1].code = text.strip()
            self._numbers.append(number)
            self._idle += 1
            if self._idle > 3 * _MESSAGE_LINES:
                self.finish()
        elif _FAILURE.search(text) and not _WARNS.search(text):
            self._emit(Event(number, text.strip()))
            self._in_message = False
        elif self._in_message and self._last and len(self._last.more) < _MESSAGE_LINES and not _NEW_RECORD.match(text):
            self._last.more.append(text.strip())
            self._log.assign([number], self._last)
        else:
            self._in_message = False

    def _emit(self, event: Event) -> None:
        earlier = self._last if self._linked else None
        # The shims and the probe only pass calls on.
        event.frames = [frame for frame in self._frames if "/compatkit_runtime/" not in frame.path]
        event.speaker = self._speaker
        event.chain = earlier.chain if earlier else min([event.line, *self._numbers])
        event.carries_on = self._carries_on or bool(earlier and earlier.carries_on)
        self._log.assign([*self._numbers, event.line], event)
        self._log.failures.append(event)
        self._frames, self._numbers, self._last = [], [], event
        self._in_message, self._linked, self._carries_on = True, False, False
