"""Asking a package's releases about the leading cause: their shipped records first, and then the index."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from compatkit.diagnose.finding import Finding
from compatkit.diagnose.logs.context import Cause, LogContext
from compatkit.diagnose.logs.details import Missing, unknown_environment
from compatkit.diagnose.logs.rules import conflict_finding
from compatkit.matrix.rules import Rule

if TYPE_CHECKING:
    from compatkit.index.client import Index


def with_releases(context: LogContext, cause: Cause, index: Callable[[], Index] | None) -> Finding:
    """The cause's finding, or a better one. Most errors are known, so each source is imported only when needed."""
    finding, missing = cause.finding, context.missing(cause.event)
    rule = context.rules.get(finding.rule)
    if (cause.is_vague or (rule and rule.is_catch_all)) and (unknown := unknown_environment(cause.event)):
        from compatkit.diagnose.logs.registered import id_finding

        return id_finding(context, cause, unknown) or finding
    if missing and cause.is_vague:
        from compatkit.diagnose.logs.history import with_history
        from compatkit.diagnose.logs.recorded import recorded_finding, unchanged_finding

        if recorded := recorded_finding(context, cause, missing):
            return recorded
        cause = replace(cause, finding=unchanged_finding(context, cause, missing))
        return with_history(context, index(), cause, missing) if index else cause.finding
    if missing and rule and rule.breaks and not _names(rule, missing):
        from compatkit.diagnose.logs.recorded import corrected_finding

        return corrected_finding(context, cause, missing, rule.packages[0]) or finding
    if finding.rule == "unknown-error" and (conflict := conflict_finding(context, cause)):
        return conflict
    if finding.rule in ("unknown-error", "no-version-cause") and cause.event.message:
        from compatkit.diagnose.logs.raised import dated_finding

        return dated_finding(context, cause) or finding
    # Where pip lists any release, the system is not the cause.
    if finding.rule == "no-matching-release" and index and "(from versions: none)" in context.log.text:
        from compatkit.diagnose.logs.platforms import with_platforms

        return with_platforms(index(), finding)
    return finding


def _names(rule: Rule, missing: Missing) -> bool:
    """Otherwise it knows only a module above the name, or the form of the error, and its boundary may be another's."""
    name = missing.required or missing.name.rpartition(".")[2]
    return any(name in text for text in (*rule.uses, *rule.symptom, *rule.pattern_))
