"""The version that an error asks for in its own words."""

from __future__ import annotations

import re

from packaging.utils import canonicalize_name

from compatkit.diagnose.logs.context import LogContext
from compatkit.diagnose.logs.events import Event
from compatkit.matrix.ranges import Direction, Move

VERSION = r"v?(?P<version>\d{1,4}(?:\.\d{1,4}){1,3})"
_NAME = r"(?<![\w.-])[`'\"]?(?P<name>[A-Za-z][\w-]{0,40})[`'\"]?"
_COMPARED = rf"{_NAME}(?: version)? ?(?P<operator>[<>=]=|<) ?{VERSION}"
_NEEDS = [
    rf"(?i)(?:requires?|needs?|install|upgrade|supports?)\b[^\n]{{0,40}}?{_COMPARED}",
    rf"(?i){_NAME}(?: version)? {VERSION},? (?:or|and) (?:newer|higher|later|above|greater)",
    rf"(?i){_COMPARED} (?:is )?(?:required|needed)",
]
_REFUSES = (
    rf"(?i)(?:not|n't) (?:yet )?(?:support|work with|compatible with) {_NAME}(?: version)? ?(?:>= ?)?{VERSION}"
    r"(?:\+|,? (?:or|and) (?:newer|higher|later|above|greater))"
)
_AT_MOST = (
    rf"(?i)(?:needs|downgrade(?: the)?) {_NAME}(?: package)?(?: to)? {VERSION}(?:\.x)? or (?:less|lower|earlier|older)"
)
_DIRECTIONS: dict[str, Direction] = {">=": "up", "<=": "down", "<": "down"}


def stated_move(context: LogContext, event: Event) -> Move | None:
    if not re.search(r"\d\.\d", event.text):
        return None
    for found in (found for pattern in (_REFUSES, *_NEEDS) for found in re.finditer(pattern, event.text)):
        name = canonicalize_name(found["name"])
        if package := name if name in context.packages else context.package_of(found["name"]):
            operator = "<" if found.re.pattern == _REFUSES else found.groupdict().get("operator") or ">="
            return Move(package, operator + found["version"], _DIRECTIONS.get(operator))
    if (limit := re.search(_AT_MOST, event.text)) and (package := context.package_of(limit["name"].lower())):
        return Move(package, f"=={limit['version']}.*", "down")
    return None
