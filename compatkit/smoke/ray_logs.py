"""Ray's agent can die while training goes on. Only Ray's session logs tell."""

from __future__ import annotations

import re
from pathlib import Path

_READ_BYTES = 1 << 18
_TRACEBACK = re.compile(r"Traceback \(most recent call last\):\n((?:[ \t].*\n|\n)+)(\S.*)")
# The agent's program is the outermost frame of an error that ends it.
_AGENT = re.compile(r'\A\s*File "[^"]*dashboard[/\\]agent\.py", line \d+, in <module>')
# What the agent says when the run is shut down under it.
_SHUTDOWN = re.compile(r"KeyboardInterrupt|SystemExit|CancelledError|Connection(Refused|Reset|Closed)?Error|StatusCode")


def agent_deaths(temporary: Path) -> list[str]:
    """One traceback for each distinct way in which an agent died, in the sessions under `temporary`."""
    deaths: dict[str, str] = {}
    sessions = [logs for depth in ("*", "*/*") for logs in temporary.glob(f"{depth}/session_[0-9]*/logs")]
    for path in sorted(file for logs in sessions for name in ("raylet*.err", "*agent*") for file in logs.glob(name)):
        if path.is_file():
            with path.open("rb") as stream:
                text = stream.read(_READ_BYTES).decode("utf-8", "replace").replace("\r\n", "\n")
            for match in _TRACEBACK.finditer(text):
                if _AGENT.match(match[1]) and not _SHUTDOWN.search(match[2]):
                    deaths.setdefault(match[2], match[0])
    return list(deaths.values())
