"""Where the code that runs would trip over a rule."""

from __future__ import annotations

from dataclasses import dataclass

from compatkit.diagnose.check.usage import Usage
from compatkit.infer.reach import Level, Reach
from compatkit.infer.reason import Reason
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.rules import Rule


@dataclass(frozen=True)
class Trip:
    """Code that fails in the releases that have a rule's break."""

    rule: Rule
    reason: Reason
    # It stands in a file that runs for certain, and what it names is beyond doubt.
    sure: bool
    # It is an import at the top of such a file, so no run can get past it.
    fatal: bool


def find_trips(reach: Reach, catalog: Catalog) -> list[Trip]:
    """One for each rule, the surest first."""
    files = reach.files(Level.LIKELY)
    usage, trips = Usage(catalog, files), []
    for file in files:
        imports = {each.line for each in file.imports if not each.deferred}
        for rule, line, sentence, doubtful in usage.matches(file):
            if rule.breaks and rule.severity == "error" and rule.kind == "usage":
                sure = not doubtful and reach.levels[file.path] == Level.CERTAIN
                reason = Reason(f"{sentence} {rule.why}", file.path, line)
                trips.append(Trip(rule, reason, sure, sure and line in imports))
    surest: dict[str, Trip] = {}
    for trip in sorted(trips, key=lambda trip: (not trip.fatal, not trip.sure)):
        surest.setdefault(trip.rule.id, trip)
    return list(surest.values())
