"""From the releases that have a name to a finding: which way to move, and how far."""

from __future__ import annotations

from compatkit.diagnose.finding import Finding, Fix, Upgrade
from compatkit.diagnose.fixes import move_fix, offer
from compatkit.diagnose.logs.context import Cause, LogContext
from compatkit.diagnose.logs.rules import versions_fix
from compatkit.index.history.search import ApiHistory, ReleaseSpan
from compatkit.matrix.ranges import Move


def bounded(
    context: LogContext, cause: Cause, history: ApiHistory, side: ReleaseSpan | None, lead: str = ""
) -> Finding:
    """`side` holds the release that failed, where that is known. `lead` begins the sentence that lists the releases."""
    package, newest = history.package, history.spans[-1]
    having = [span for span in history.spans if span.state == "present"]
    lead = lead or f"`{history.name}` is in"
    message = f"{lead} {package} {' and '.join(_in_words(span, newest) for span in having)}."
    if unsure := [span for span in history.spans if span.state == "unknown" and span.first > having[0].first]:
        message += f" For {_in_words(unsure[-1], newest)} the files do not tell."
    version = context.versions.get(package)
    if len(history.spans) == 1 or (version and any(span.first <= version <= span.last for span in having)):
        message += " So the installed release should have it: its files are mixed or damaged, or hidden by others."
        fixes = [Fix("Audit the installed files.", "compatkit check --deep")]
        if not version:
            message += " Or it is older than any on the index, as a pre-release or a build from conda may be."
            move = Move(package, f">={newest.first}", "up")
            fixes.insert(0, move_fix(move, context.installer, because=" if yours is older"))
    else:
        version = version or (side.first if side else None)
        below = [span for span in having if span is not newest and (not version or span.last < version)]
        above = [span for span in having if (span.first > version if version else span is newest)]
        fixes = []
        for span in below[-1:]:
            is_down = version or span is history.spans[0]
            move = Move(package, bounds(span, history), "down" if is_down else None)
            either = "" if is_down else ": down if yours is newer, up if it is older"
            fixes.append(move_fix(move, context.installer, because=either))
        for span in above[:1]:
            # A name that has since gone again marks old code, which is safest on the first release that has it.
            wanted = bounds(span, history) if span is newest else f"=={span.first}"
            fixes.append(move_fix(Move(package, wanted, "up"), context.installer))
        if len(fixes) > 1:
            fixes.append(versions_fix([package], "Take the range that is nearer to the release that you have."))
    users = [name for name in context.libraries(cause.event) if name != package][:1]
    fixes += [offer(f"Or change {name}, which asks for it.", Upgrade(name), context.installer) for name in users]
    # Where the files never show it missing, the cause may be another, such as a pre-release.
    absent = [span for span in history.spans if span.state == "absent"]
    is_doubtful = having == [newest] and not absent and package not in context.versions
    return cause.event.finding("api-history", "warning" if is_doubtful else "error", (package, *users), message, fixes)


def bounds(span: ReleaseSpan, history: ApiHistory) -> str:
    if span is history.spans[-1]:
        return f">={span.first}"
    if span.first == span.last:
        return f"=={span.last}"
    return f"<={span.last}" if span is history.spans[0] else f">={span.first},<={span.last}"


def _in_words(span: ReleaseSpan, newest: ReleaseSpan) -> str:
    if span is newest:
        return f"{span.first} onwards"
    return str(span.first) if span.first == span.last else f"{span.first} to {span.last}"
