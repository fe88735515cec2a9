"""Which package an installer was building from source when it failed."""

from __future__ import annotations

import re
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from compatkit.diagnose.logs.events import Event, Log

# Whatever goes from a log into a command passes this first.
PACKAGE_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,60}[A-Za-z0-9])?"

_WORDS = ("Failed", "not build", "setup.py", "setup command", "metadata-gen", "did not run", "errored out")
_FAILED = (
    r"(?:Failed (?:building (?:wheel|editable) for|to (?:download and )?build(?! installable))"
    rf"|Could not build wheels for|error in(?= \S+ setup command)) [`']?({PACKAGE_NAME})"
    rf"|Running setup\.py install for ({PACKAGE_NAME}) \.\.\. error"
    r"|metadata-generation-failed|Getting requirements to build \w+ did not run|egg_info\"? (?:failed|did not run)"
    r"|Command errored out with exit status"
)
_COLLECTED = (
    rf"(?m)^ *Collecting (?!git\+|http)({PACKAGE_NAME})"
    rf"|pip-(?:install|build)-(?!env)\w+[/\\]({PACKAGE_NAME}?)(?:_[0-9a-f]{{32}})?[/\\]"
)


@dataclass(frozen=True)
class FailedBuild:
    package: str
    # Where the installer last speaks of it.
    event: Event
    # Old pips fall back on another way of installing.
    recovered: bool


def failed_build(log: Log) -> FailedBuild | None:
    failures = list(re.finditer(_FAILED, log.text)) if any(word in log.text for word in _WORDS) else []
    if not failures:
        return None
    end = failures[-1].end()
    named = [name for found in failures for name in found.groups() if name]
    named = named[-1:] or ["".join(groups) for groups in re.findall(_COLLECTED, log.text[: end + 200])[-1:]]
    if not named:
        return None
    return FailedBuild(canonicalize_name(named[0]), log.event_at(end - 1), "Successfully installed" in log.text[end:])
