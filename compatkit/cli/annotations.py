"""Findings as workflow commands, which GitHub Actions shows beside the lines that they are about."""

from __future__ import annotations

from compatkit.diagnose.finding import Finding

_COMMANDS = {"error": "error", "warning": "warning", "info": "notice"}
_IN_MESSAGE = {ord(character): f"%{ord(character):02X}" for character in "%\r\n"}
_IN_PROPERTY = _IN_MESSAGE | {ord(character): f"%{ord(character):02X}" for character in ":,"}


def annotation(finding: Finding) -> str:
    place = finding.location
    properties = {"file": place and place.path, "line": place and place.line, "title": finding.rule}
    written = ",".join(f"{key}={str(value).translate(_IN_PROPERTY)}" for key, value in properties.items() if value)
    lines = [finding.message, *(f"Fix: {fix.summary} {fix.command or ''}".strip() for fix in finding.fixes)]
    message = "\n".join([*lines, *filter(None, [finding.source])])
    return f"::{_COMMANDS[finding.severity]} {written}::{message.translate(_IN_MESSAGE)}"
