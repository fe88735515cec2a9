"""Looking a missing name up in the records of releases, which also tell whose it is where the log does not."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

from packaging.specifiers import SpecifierSet

from compatkit.diagnose.finding import Finding, Fix, PinVersion
from compatkit.diagnose.logs.boundaries import bounded
from compatkit.diagnose.logs.context import Cause, LogContext
from compatkit.diagnose.logs.details import Missing
from compatkit.diagnose.logs.events import Event
from compatkit.diagnose.logs.lines import is_own
from compatkit.diagnose.logs.releases import as_history, failing_releases, span_holding
from compatkit.diagnose.wording import listing
from compatkit.matrix.names import COMPILED, SETTINGS, Lifetime, NameKind, NameRecord, name_records

# With no sign of its package, a name must be this long to be no coincidence; with its owner, the two together.
_TELLING_NAME = 11
_TELLING_PAIR = 18
_FEW = 3  # Packages that have the name, such as one and its forks.
_LONGEST_PASTE = 3000
_CONSTRUCTORS = ("__init__", "init", "__new__", "")


class _Match(IntEnum):
    NAME = 0  # The error does not say whose it is.
    OWNER = 1  # Its class or function has the short name that the error gives.
    PATH = 2  # The error gives its module in full.


class _Presence(IntEnum):
    """How the log shows that a package took part."""

    NONE = 0
    WORDS = 1
    FRAMES = 2


@dataclass(frozen=True)
class _Lead:
    record: NameRecord
    lifetime: Lifetime
    match: _Match
    sign: _Presence
    # The package itself asks for the name, of an object that was written before it did.
    is_asked: bool = False

    @property
    def states(self) -> str:
        """With `+` for the releases on which the error would not happen."""
        if not self.is_asked:
            return self.lifetime.states
        before, plus, after = self.lifetime.states.partition("+")
        return "+" * len(before) + "-" * len(plus + after)


def recorded_finding(context: LogContext, cause: Cause, missing: Missing) -> Finding | None:
    best = _best(context, cause.event, missing)
    return _finding(context, cause, best) if best else None


def corrected_finding(context: LogContext, cause: Cause, missing: Missing, blamed: str) -> Finding | None:
    """In place of a rule's, if the log has no sign of its package, or the release that it leads to lacks the name."""
    best = _best(context, cause.event, missing)
    if best is None or best.match is _Match.NAME:
        return None
    if best.record.package != blamed:
        is_shown = blamed in (*context.installed, *context.ranges) or blamed.replace("-", "_") in context.log.text
        return None if is_shown else _finding(context, cause, best)
    pin = cause.finding.fixes[0].action if cause.finding.fixes else None
    if not isinstance(pin, PinVersion) or pin.name != blamed:
        return None
    allowed, releases = SpecifierSet(pin.specifier), best.record.releases
    states = [state for state, release in zip(best.states, releases, strict=True) if release.version in allowed]
    return _finding(context, cause, best) if states and states[-1] != "+" else None


def unchanged_finding(context: LogContext, cause: Cause, missing: Missing) -> Finding:
    """A guess at another release is only a note, where the records of all its suspects have no such change."""
    finding, records = cause.finding, name_records(context.catalog)
    kinds: dict[str, NameKind] = {"keyword": "keyword", "member": "member"}
    if finding.rule != "api-mismatch" or missing.kind not in kinds or not records.keys() >= set(finding.culprits):
        return finding
    if "." in missing.owner and context.package_of(missing.owner):
        return finding  # It is surely the package's, and a record may leave out some of its releases and modules.
    called = missing.owner.rpartition(".")[2]
    lifetimes = (each for name in finding.culprits for each in records[name].named(missing.name, kinds[missing.kind]))
    if missing.kind == "member" or called in _CONSTRUCTORS or called[:1].isupper():
        is_changed = any(lifetimes)
    else:
        is_changed = any(each.owner.rpartition(".")[2] == called for each in lifetimes)
    if is_changed:
        return finding
    message = (
        f"No rule knows this error, and no recorded release of {listing(finding.culprits, last='or')} added or "
        f"dropped `{missing.dotted}`. The object may not be what the caller expects, or may be another package's."
    )
    look = Fix("Print the type of the object at the innermost frame, and see where it was made.")
    return replace(finding, severity="info", message=cause.event.quote + message, fixes=(look, *finding.fixes))


def _best(context: LogContext, event: Event, missing: Missing) -> _Lead | None:
    records = name_records(context.catalog)
    if missing.path.endswith(".py") and is_own(missing.path) and not context.package_at(missing.path):
        return None
    found = [
        each
        for each in _candidates(context, event, missing, records)
        if "+" in each.states
        and _is_believable(each, event, missing, records)
        and failing_releases(context, event, each.record, each.states)
    ]
    if not found:
        return None
    best = max(found, key=_weight)
    rivals = {each.record.package for each in found if _weight(each)[:3] == _weight(best)[:3]}
    if len(rivals) > 1 and best.match is not _Match.PATH and best.sign is _Presence.NONE:
        return None
    return best


def _weight(each: _Lead) -> tuple[int, ...]:
    # Of several modules that have a name, people import from the outermost.
    return each.match, each.sign, not each.is_asked, -each.lifetime.owner.count("."), each.states.count("+")


def _candidates(context: LogContext, event: Event, missing: Missing, records: dict[str, NameRecord]) -> Iterator[_Lead]:
    named = context.package_of(missing.module or missing.owner) if missing.module or "." in missing.owner else None
    in_frames = {named, *(context.package_at(frame.path) for frame in event.frames)}
    text = context.log.text if len(context.log.text) < _LONGEST_PASTE else f"{event.text} {event.statement}"
    in_words = set(context.packages_in_words(text))
    caller = context.calling_package(event)
    # The error's own module leaves only one record to read.
    for record in [records[named]] if named in records and named else records.values():
        package = record.package
        if context.environment is not None and package not in context.certain_versions:
            continue
        sign = _Presence.FRAMES if package in in_frames else _Presence.WORDS if package in in_words else _Presence.NONE
        for lifetime, match in _lifetimes(record, missing, is_caller=package == caller):
            is_asked = package == caller and _is_asked(event, missing)
            # Its own class lacks it: that is a damaged install, an old pickle, or a constructor that never ran.
            if not (is_asked and (missing.kind == "arguments" or match is not _Match.NAME or not _is_new(lifetime))):
                yield _Lead(record, lifetime, match, sign, is_asked)


def _lifetimes(record: NameRecord, missing: Missing, *, is_caller: bool) -> Iterator[tuple[Lifetime, _Match]]:
    if missing.kind in ("module", "name"):
        module, _, name = missing.dotted.rpartition(".")
        kinds: tuple[NameKind, ...] = ("module",) if missing.kind == "module" else ("name", "module")
        for each in (each for kind in kinds for each in record.named(name, kind)):
            if module and each.owner == module:
                yield each, _Match.PATH
            elif not module and missing.kind == "name":
                yield each, _Match.NAME
    elif missing.kind == "member":
        if members := record.named(missing.name, "member"):
            lineage = record.lineage(missing.owner.rpartition(".")[2])
            own = sorted((each for each in members if each.owner in lineage), key=lambda e: lineage.index(e.owner))
            yield from ((each, _Match.OWNER) for each in own[:1])
            others = (each for each in members if each.owner == COMPILED or is_caller)
            yield from ((each, _Match.NAME) for each in others if not own)
    elif missing.kind == "keyword":
        yield from _parameters(record, record.named(missing.name, "keyword"), missing.owner)
    elif missing.required:
        yield from _parameters(record, record.named(missing.required, "required"), missing.owner)


def _parameters(record: NameRecord, lifetimes: list[Lifetime], called: str) -> Iterator[tuple[Lifetime, _Match]]:
    """`called` is a function, a class or a method, after any prefix; or `__init__` with no class."""
    *_, outer, last = f".{called}".split(".")
    classes = record.lineage(last if last[:1].isupper() else outer) if lifetimes else []
    for each in lifetimes:
        owner, _, method = each.owner.partition(".")
        if last in _CONSTRUCTORS:
            if not method and (owner[:1].isupper() or not last):
                yield each, _Match.NAME
        elif method == last:
            yield each, _Match.OWNER if owner in classes else _Match.NAME
        elif not method and (owner in classes if last[:1].isupper() else owner == last and not outer[:1].isupper()):
            yield each, _Match.OWNER


def _is_asked(event: Event, missing: Missing) -> bool:
    """Whether the failing statement wants the name itself, and does not just pass on what it was given."""
    if missing.kind == "keyword":
        is_method = missing.owner.rpartition(".")[2].strip("_").islower() and not missing.owner.endswith("__init__")
        return f"{missing.name}=" in event.statement or (is_method and "**" not in event.statement)
    return missing.kind == "arguments" or missing.name in re.findall(r"\w+", event.statement)


def _is_new(lifetime: Lifetime) -> bool:
    """It was added to a class or a method that others may already have built on."""
    return lifetime.kind in ("member", "keyword") and lifetime.states.lstrip(".").startswith("-")


def _is_believable(each: _Lead, event: Event, missing: Missing, records: dict[str, NameRecord]) -> bool:
    """Users' own classes have the same short names as packages' do."""
    lifetime, name = each.lifetime, each.lifetime.name
    if each.match is _Match.PATH:
        return True
    if each.is_asked:
        return missing.kind == "keyword" or not re.search(rf"\bself\.{name}\b", event.statement)
    if lifetime.owner == COMPILED:
        return each.sign is not _Presence.NONE and not missing.owner.islower()
    if each.sign is _Presence.FRAMES or (each.sign is _Presence.WORDS and each.match is _Match.OWNER):
        return True
    if event.caller and is_own(event.caller.path) and re.search(rf"\bself\.{name}\b", event.statement):
        return False

    def is_only_its(word: str) -> bool:
        return not any(other.mentions(word) for other in records.values() if other is not each.record)

    is_long = len(name) >= _TELLING_NAME and bool(re.search("[a-z][_A-Z]", name))
    if each.sign is _Presence.WORDS:
        return is_only_its(name) or (is_long and sum(other.mentions(name) for other in records.values()) <= _FEW)
    owner = lifetime.owner.partition(".")[0]
    is_telling_pair = each.match is _Match.OWNER and len(owner + name) >= _TELLING_PAIR
    return (is_long and is_only_its(name)) or (is_telling_pair and (is_only_its(owner) or is_only_its(name)))


def _finding(context: LogContext, cause: Cause, best: _Lead) -> Finding:
    record, lifetime = best.record, best.lifetime
    name, owner = lifetime.name, lifetime.owner
    is_parameter = lifetime.kind in ("keyword", "required")
    subject = f"{owner}({name})" if is_parameter else name if owner == COMPILED else f"{owner}.{name}"
    if best.is_asked:
        lead = f"{record.package} asks for `{subject}` of an object that was written without it. It is not in"
        edit = f"Or add `{name}` to the {'method' if is_parameter else 'class'} that lacks it."
    elif lifetime.kind == "required":
        lead, edit = f"`{owner}` can be called without `{name}` in", f"Or pass `{name}`."
    else:
        lead, edit = "", f"Or leave `{name}` out of the call, or use what replaced it." if is_parameter else ""
    history = as_history(record, subject, best.states)
    side = span_holding(history, record, failing_releases(context, cause.event, record, best.states))
    finding = bounded(context, cause, history, side, lead)
    finding = replace(finding, fixes=(*finding.fixes, *([Fix(edit)] if edit else [])))
    if best.sign is _Presence.NONE and best.match is not _Match.PATH:
        doubt = f" The log does not show {record.package}: this holds only if the code means that `{owner}`."
        finding = replace(finding, message=finding.message + doubt)
    if owner == SETTINGS and re.search(r"\+[^+]+\+", best.states):
        doubt = " Each algorithm has its own keys, and this one went and came back, perhaps to another algorithm."
        look = Fix(f"Compare `{name}` with the keys in this algorithm's default config: it may have been renamed.")
        return replace(finding, severity="info", message=finding.message + doubt, fixes=(look, *finding.fixes))
    is_sure = best.match is _Match.PATH or (best.match, best.sign) == (_Match.OWNER, _Presence.FRAMES)
    return finding if is_sure else replace(finding, severity="warning")
