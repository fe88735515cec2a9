"""Findings as a person reads them, and as GitHub Actions does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from compatkit.cli import output
from compatkit.diagnose.finding import Finding
from compatkit.diagnose.wording import listing

_PROOF_LIMITS = {
    "stand-in": "proven against the stand-in, not a real server",
    "boundary": "exact boundary not proven by a probe",
}
_COLOURS = {"error": "red", "warning": "yellow", "info": "blue"}
_COMMANDS = {"error": "error", "warning": "warning", "info": "notice"}
_IN_MESSAGE = {ord(character): f"%{ord(character):02X}" for character in "%\r\n"}
_IN_PROPERTY = _IN_MESSAGE | {ord(character): f"%{ord(character):02X}" for character in ":,"}


def print_findings(findings: Sequence[Finding], *, err: bool = False) -> None:
    for finding in findings:
        place = ""
        if finding.location:
            place = f" at {finding.location.path}" + (f":{finding.location.line}" if finding.location.line else "")
        output.say(f"{finding.severity}: {finding.rule}{place}", fg=_COLOURS[finding.severity], bold=True, err=err)
        output.paragraph(finding.message, "  ", err=err)
        for fix in finding.fixes:
            output.paragraph(fix.summary, "  fix: ", err=err)
            if fix.command:
                output.say(f"       {fix.command}", bold=True, err=err)
        if finding.source:
            output.say(f"  source: {finding.source}{_unproven(finding)}", dim=True, err=err)
        output.say(err=err)


def _unproven(finding: Finding) -> str:
    if finding.proven is False:
        return " (rule not proven by a probe)"
    doubts = [_PROOF_LIMITS[limit] for limit in finding.proof_limits]
    doubts += ["fix not proven by a probe"] * (finding.fix_proven is False)
    return f" ({'; '.join(doubts)})" if doubts else ""


def annotation(finding: Finding) -> str:
    """A workflow command, which GitHub Actions shows beside the line that it is about."""
    place = finding.location
    properties = {"file": place and place.path, "line": place and place.line, "title": finding.rule}
    written = ",".join(f"{key}={str(value).translate(_IN_PROPERTY)}" for key, value in properties.items() if value)
    lines = [finding.message, *(f"Fix: {fix.summary} {fix.command or ''}".strip() for fix in finding.fixes)]
    message = "\n".join([*lines, *filter(None, [finding.source and finding.source + _unproven(finding)])])
    return f"::{_COMMANDS[finding.severity]} {written}::{message.translate(_IN_MESSAGE)}"


def grouped(findings: Sequence[Finding]) -> list[Finding]:
    """One entry for what differs only in its place."""
    places: dict[Finding, list[Finding]] = {}
    for finding in findings:
        places.setdefault(replace(finding, location=None), []).append(finding)
    entries = []
    for first, *others in places.values():
        also = [f"{at.path}:{at.line}" if at.line else at.path for other in others if (at := other.location)]
        entries.append(replace(first, message=f"{first.message}\nAlso at {listing(also, 8)}.") if also else first)
    return entries


def exit_status(findings: Sequence[Finding], *, strict: bool = False) -> int:
    failing = ("error", "warning") if strict else ("error",)
    return int(any(finding.severity in failing for finding in findings))
