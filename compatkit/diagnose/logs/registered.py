"""Which package registers an environment's id that `make` did not find, and in which releases."""

from __future__ import annotations

import re
from dataclasses import replace

from compatkit.diagnose.finding import Finding, Fix
from compatkit.diagnose.fixes import install_fix, quote
from compatkit.diagnose.logs.boundaries import bounded, bounds
from compatkit.diagnose.logs.context import Cause, LogContext
from compatkit.diagnose.logs.events import Event
from compatkit.diagnose.logs.releases import as_history, failing_releases, span_holding
from compatkit.matrix.imports import repository_for
from compatkit.matrix.names import Lifetime, name_records, surveyed_packages

# A shorter one, such as `Reach`, may as well be anyone's.
_TELLING_ID = 8
_OTHERWISE = Fix("Or use an id that is registered. If this one is the project's own, import the module that has it.")


def id_finding(context: LogContext, cause: Cause, wanted: str) -> Finding | None:
    event, records = cause.event, name_records(context.catalog)
    found = [each for record in records.values() for each in record.ids(wanted)]
    # The statement may give the version that the error leaves out.
    found = [each for each in found if each.name in context.log.text] or found
    shown = {event.name.partition(".")[0], *context.libraries(event)}
    found = [each for each in found if each.owner in shown or shown.isdisjoint(other.owner for other in found)]
    if not found:
        return _by_its_form(context, event, wanted)
    best = max(found, key=lambda each: (each.package in context.installed, _is_current(each), each.states.count("+")))
    record, registry = records[best.package], best.owner
    alike = [each.states for each in found if (each.package, each.owner) == (best.package, registry)]
    states = "".join("+" if "+" in column else "-" for column in zip(*alike, strict=True))
    history = as_history(record, wanted, states)
    if best.package == registry:
        if not (places := failing_releases(context, event, record, states)):
            return None
        side = span_holding(history, record, places)
        finding = bounded(context, cause, history, side, f"The id {wanted} is in")
        return replace(finding, severity="warning", fixes=(*finding.fixes, _OTHERWISE))
    newest = next(span for span in reversed(history.spans) if span.state == "present")
    requirement = best.package + (bounds(newest, history) if history.spans[1:] else "")
    module = surveyed_packages(context.catalog)[best.package][0].modules[0]
    message = f"{requirement} registers {wanted} with {registry}, when it is imported."
    step = f"`import {module}` before `{registry}.make`."
    if best.package in context.certain_versions and not failing_releases(context, event, record, states):
        fixes = (Fix(f"Put {step}"), _OTHERWISE)
    else:
        fixes = (install_fix(f"Install {requirement}, and put {step}", [requirement], context.installer), _OTHERWISE)
    stem = re.sub(r"-v\d+$", "", wanted)
    is_telling = len(stem) >= _TELLING_ID or stem.lower() in module or best.package in context.installed
    return event.finding("api-history", "warning", [best.package], message, fixes) if is_telling else None


def _by_its_form(context: LogContext, event: Event, wanted: str) -> Finding | None:
    """Some packages compute their ids, so that no file holds them."""
    module = next((each.module for each in context.clues.id if each.pattern.match(wanted)), None)
    if module is None or re.search("valid versions|Environment version", event.text):
        return None
    advice = f"Install it, and put `import {module}` before `make`."
    package = context.package_of(module)
    if package:
        fix = install_fix(advice, [package], context.installer)
    elif address := repository_for(context.catalog, module):
        fix = Fix(advice, f"python -m pip install {quote(f'git+{address}')}")
    else:
        return None
    message = (
        f"Ids of this form are registered when `{module}` is imported. If it is, look for a warning that a part of it "
        "failed to load, and take `make` from the one of gym and gymnasium that it registers with."
    )
    return event.finding("module-not-installed", "info", [package or module], message, (fix, _OTHERWISE))


def _is_current(lifetime: Lifetime) -> bool:
    return lifetime.states.endswith("+")
