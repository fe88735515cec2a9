"""Whose code an error arose in, and how to point the user at it."""

from __future__ import annotations

import re

from compatkit.diagnose.finding import Location
from compatkit.diagnose.logs.events import Event
from compatkit.diagnose.logs.frames import Frame

_INSTALLED = re.compile(r"(?:(?:site|dist)-packages/(?:[^/]+\.egg(?:-tmp)?/)?|\.egg(?:-tmp)?/)(\w+)(?:/(\w+))?")
_STANDARD = re.compile(r"^<frozen |/lib(?:64)?/python\d[\d.]*/|/[Ll]ib/(?:\w+/)?\w+\.py$")
_QUERY = re.compile(r"(://[^\s?]+)\?\S+")
_LONGEST_QUOTE = 240


def installed_module(path: str) -> tuple[str, str] | None:
    """The first two parts of an installed file's module; the second may be empty."""
    found: list[tuple[str, str]] = _INSTALLED.findall(path)
    return found[-1] if found else None


def is_installed(path: str) -> bool:
    return bool(_INSTALLED.search(path))


def is_standard(path: str) -> bool:
    return bool(_STANDARD.search(path)) and not is_installed(path)


def caller(event: Event) -> Frame | None:
    """The frame whose statement failed, leaving out those that only passed a look-up on."""
    for frame in reversed(event.frames):
        passes_on = frame.function.rpartition(".")[2].strip("_") in ("getattr", "getattribute", "bootstrap")
        if not passes_on and not is_standard(frame.path):
            return frame
    return None


def own_code(event: Event) -> Location | None:
    """The innermost place that the user can edit."""
    for frame in reversed(event.frames):
        if frame.path.endswith(".py") and not is_installed(frame.path) and not is_standard(frame.path):
            return Location(frame.path, frame.line)
    return None


def quoted(event: Event) -> str:
    """The error, as a line to start a message with. An address loses its query, which may hold a token."""
    text = _QUERY.sub(r"\1", " ".join(event.headline.split()))
    return (text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...") + "\n" if text else ""
