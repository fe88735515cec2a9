"""Which of a package's recorded releases can be the one that wrote a log."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from packaging.version import Version

from compatkit.diagnose.logs.context import LogContext
from compatkit.diagnose.logs.events import Event
from compatkit.index.history.search import ApiHistory, ReleaseSpan
from compatkit.matrix.names import NameRecord

_MOST_FRAMES = 40


def failing_releases(context: LogContext, event: Event, record: NameRecord, states: str) -> list[int]:
    """The places in the record of those that lack the name and fit the log. None, if the log's version has it."""
    places = [place for place in _allowed(context, record) if states[place] != "+"]
    # Each of these could mislead, so none may rule out every release.
    owner_is_there = [state == "-" for state in states]
    for fits in (owner_is_there, _run_on_its_python(context, record), *_have_its_frames(context, event, record)):
        places = [place for place in places if fits[place]] or places
    return places


def as_history(record: NameRecord, name: str, states: str) -> ApiHistory:
    spans = []
    for is_served, run in groupby(zip(states, record.releases, strict=True), key=lambda pair: pair[0] == "+"):
        versions = [release.version for _, release in run]
        spans.append(ReleaseSpan(versions[0], versions[-1], "present" if is_served else "absent"))
    return ApiHistory(name, record.package, tuple(spans), len(states), len(states))


def span_holding(history: ApiHistory, record: NameRecord, places: Sequence[int]) -> ReleaseSpan | None:
    first, last = record.releases[places[0]].version, record.releases[places[-1]].version
    return next((span for span in history.spans if span.first <= first and last <= span.last), None)


def _allowed(context: LogContext, record: NameRecord) -> list[int]:
    releases, shown = [release.version for release in record.releases], context.ranges.get(record.package)
    if shown is None:
        return list(range(len(releases)))
    if not isinstance(shown, Version):
        return [place for place, version in enumerate(releases) if version in shown]
    # A release that was not read is like the next of its series, or else like its neighbours.
    later = next((place for place, version in enumerate(releases) if version >= Version(shown.public)), len(releases))
    if later < len(releases) and releases[later].release[:2] == shown.release[:2]:
        return [later]
    return [place for place in (later - 1, later) if 0 <= place < len(releases)]


def _run_on_its_python(context: LogContext, record: NameRecord) -> list[bool]:
    python = context.versions.get("python")
    return [python is None or release.oldest_python <= python for release in record.releases]


def _have_its_frames(context: LogContext, event: Event, record: NameRecord) -> Iterator[list[bool]]:
    """A traceback names files and functions, and many of those are in only some releases."""
    frames = [frame for linked in context.log.chain_of(event) for frame in linked.frames if frame.is_installed]
    for path, function in dict.fromkeys((frame.path, frame.function) for frame in frames[-_MOST_FRAMES:]):
        if context.package_at(path) != record.package:
            continue
        parts = path.rpartition("-packages/")[2].removesuffix(".py").removesuffix("/__init__").split("/")
        for depth in range(1, len(parts)):
            for each in record.named(parts[depth], "module"):
                if each.owner == ".".join(parts[:depth]):
                    yield [state == "+" for state in each.states]
        for each in record.named(function, "name"):
            if each.owner == ".".join(parts):
                yield [state == "+" for state in each.states]
