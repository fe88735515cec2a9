"""A frame of a traceback, as Python, notebooks, pytest and rich print it."""

from __future__ import annotations

import re
from dataclasses import dataclass

_SOURCE = r"(?P<path>[^\"\n]{1,400}?\.(?:pyx?|pxi|ipynb))"
# People cut a path's start off, and with it the opening quote.
_PYTHON = re.compile(
    r"""(?:File ?["']|^\s*)(?P<path>[^"\n]{0,400}?)["'], line\b ?(?P<line>\d{1,9})?(?:,? in +(?P<in>\S+))?"""
)
_LISTED = [
    re.compile(rf"\s*File {_SOURCE}:(?P<line>\d{{1,9}})(?:,? in (?P<in>[^\s(]+).*)?$"),
    re.compile(rf"\s*{_SOURCE}(?: [Cc]ell \d+.*?)?(?::(?P<line>\d{{1,9}}))? in (?P<in>[\w.<>]+)(?:\(.*| line.*)?$"),
    re.compile(rf"\s*{_SOURCE}:(?P<line>\d{{1,9}})(?P<in>)(?: in)?$"),
    re.compile(r"\s*(?P<path>(?:Cell|Input) In ?\[\d*\])(?:, line (?P<line>\d{1,9}))?(?:, in (?P<in>\S+).*)?$"),
    re.compile(r"\s*(?P<path><ipython-input-[\w-]+>)(?P<line>) in (?P<in>[^\s(]+).*"),
]
_PYTEST = re.compile(rf"\s*{_SOURCE}:(?P<line>\d{{1,9}}):(?: in (?P<in>\S+)| (?P<error>[A-Z]\w+))?\s*$")
_ARROW = re.compile(r"\s*(?:-{0,6}>|\u2771) ?\s*\d+[ \u2502]+(.*)")
_LISTING = re.compile(r"\s*(?:\d+(?: |$)|\(\.\.\.\))")


@dataclass
class Frame:
    path: str
    line: int | None
    function: str
    code: str = ""
    # The source around the failing statement follows, with line numbers.
    is_listed: bool = False
    # pytest names the innermost frame after the error.
    follows_error: bool = False


def parse_frame(text: str) -> Frame | None:
    if ", line" in text and (found := _PYTHON.search(text)):
        return _frame(found)
    if ".py" in text and (found := _PYTEST.match(text)):
        return _frame(found, follows_error=bool(found["error"]))
    if (".py" in text or "ipy" in text or " In" in text) and "Error:" not in text:
        return next((_frame(found, is_listed=True) for form in _LISTED if (found := form.match(text))), None)
    return None


def failing_statement(text: str) -> str | None:
    """The source line that an arrow points at."""
    found = _ARROW.match(text)
    return found[1].strip() if found else None


def is_listing(text: str) -> bool:
    return bool(_LISTING.match(text))


def _frame(found: re.Match[str], **traits: bool) -> Frame:
    path = re.sub(r"\\+", "/", found["path"].strip())
    return Frame(path, int(found["line"]) if found["line"] else None, found["in"] or "", "", **traits)
