"""Dating an error that no rule knows, by the releases whose source has its words."""

from __future__ import annotations

from collections.abc import Iterator

from compatkit.diagnose.finding import Finding, Fix
from compatkit.diagnose.fixes import move_fix
from compatkit.diagnose.logs.context import Cause, LogContext
from compatkit.diagnose.logs.messages import own_remedy
from compatkit.diagnose.logs.releases import failing_releases
from compatkit.matrix.names import NameRecord, name_records, phrases
from compatkit.matrix.ranges import Move

_LONGEST_MESSAGE = 600


def dated_finding(context: LogContext, cause: Cause) -> Finding | None:
    """Only `info`: a new check catches a new mistake as well as old code."""
    event, records = cause.event, name_records(context.catalog)
    if event.caller:
        raiser = context.package_at(event.caller.path)
        records = {name: record for name, record in records.items() if name == raiser}
    said = phrases(" ".join([event.message, *event.more])[:_LONGEST_MESSAGE])
    found = [(record, phrase) for phrase in said for record in records.values() if phrase in record.messages]
    if len({record.package for record, _ in found}) > 1:
        shown = {*cause.finding.culprits, *context.versions}
        found = [(record, phrase) for record, phrase in found if record.package in shown]
    if len({record.package for record, _ in found}) != 1:
        return None
    record, phrase = found[0]
    spared = record.named(phrase, "message")[0].states.translate(str.maketrans("+-", "-+"))
    if not (places := failing_releases(context, event, record, spared)):
        return None
    first = spared.rfind("+", 0, places[0]) + 1
    if not first or "-" in spared[:first]:
        return None  # Words that were always there, or that came back, date nothing.
    after = spared.find("+", places[-1])
    last = record.releases[after - 1].version if after > 0 else None
    span = f"{record.releases[first].version} {f'to {last}' if last else 'onwards'}"
    message = (
        f"No rule knows this error, and it need not be a version. {record.package} has these words in {span}. "
        "Other releases may accept the same code, or only word the error otherwise."
    )
    moves, remedy = _moves(context, record, first, after), own_remedy(event)
    fixes = (*remedy, *moves) if remedy else (*moves, Fix("If the code is new, correct what the error describes."))
    culprits = (record.package, *cause.finding.culprits)
    return event.finding("unknown-error", "info", culprits, message, fixes)


def _moves(context: LogContext, record: NameRecord, first: int, after: int) -> Iterator[Fix]:
    day, earlier = record.releases[first].day, record.releases[first - 1].version
    because = f" if the code is from before {day:%Y-%m}" if day else " if the code is the older"
    yield move_fix(Move(record.package, f"<={earlier}", "down"), context.installer, because=because)
    if after > 0:
        later = Move(record.package, f">={record.releases[after].version}", "up")
        yield move_fix(later, context.installer, because=" if the code is the newer")
