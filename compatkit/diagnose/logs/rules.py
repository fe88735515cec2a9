"""Causes that a rule knows: by its symptom, by a name that it says is gone, or by a string such as an id."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatkit.diagnose.finding import Finding, Fix, Upgrade
from compatkit.diagnose.fixes import move_fix, offer, quote, rule_finding, version_change
from compatkit.diagnose.logs.context import Cause, Certainty, LogContext
from compatkit.diagnose.logs.details import matches_use
from compatkit.diagnose.logs.events import Event, Log
from compatkit.diagnose.logs.stated import stated_move
from compatkit.matrix.ranges import Holds, ways_out
from compatkit.matrix.request import name_of
from compatkit.matrix.rules import Rule, holds

_MATCHES_PER_SYMPTOM = 50
_LAST_WORDS = 10  # How many ordinary lines a program may print as it dies.
_EVIDENCE = 5  # How many of the first traits in `_fit` come from what the log says.
_SYMPTOM = 2  # On the scale of `matches_use`: as good as a name without its module.
_TELLING_SYMPTOM = 25  # Characters.
_MARKUP = str.maketrans("'\"`*_.,:", " " * 8)

_TOKEN = re.compile(
    r"(?P<text>(?:(?:[^\\\[()|.^$*+?{]|\\[^\w])(?![*+?{]))+)"  # Plain characters, none of them repeated.
    r"|\\[xuUN0-9]\w*|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{[^}]*\}|.",
    re.DOTALL,
)
_CHANGES_MEANING = re.compile(r"\(\?[a-z]*[ix]|\(\?#")


@dataclass(frozen=True)
class _SymptomMatch:
    rule: Rule
    event: Event
    closeness: int
    is_by_use: bool = False


def rule_causes(context: LogContext, failures: Sequence[Event]) -> Iterator[Cause]:
    """For each event, the rule that fits it best."""
    matches: dict[Event, dict[str, _SymptomMatch]] = {}
    exact = (*_by_symptom(context), *_by_use(context, failures), *_by_string(context, failures))
    unmatched = set(failures) - {match.event for match in exact}
    for match in (*exact, *_by_retyped_symptom(context, [event for event in failures if event in unmatched])):
        if match.rule.only_as_failure and _is_only_mentioned(context.log, match):
            continue
        if not _is_ruled_out(context, match.rule) and not _contradicts(context, match):
            earlier = matches.setdefault(match.event, {}).setdefault(match.rule.id, match)
            matches[match.event][match.rule.id] = max(earlier, match, key=lambda each: each.closeness)
    for event, found in matches.items():
        fits = sorted(
            ((_fit(context, match), match) for match in found.values()), key=lambda pair: pair[0], reverse=True
        )
        best_fit, best = fits[0]
        if not _has_context(context, best.rule):
            yield from _without_context(context, best)
            continue
        if doubted := _doubted(context, best):
            yield doubted
            continue
        finding = _with_stated_numbers(context, known_finding(context, best.rule, event), best.rule, event)
        for fit, other in (pair for pair in fits[1:] if not context.denial(pair[1].rule)):
            same_package = (
                best.rule.breaks and other.rule.breaks and name_of(best.rule.breaks) == name_of(other.rule.breaks)
            )
            # Which other packages a rule involves is no evidence on the direction.
            if fit == best_fit or (
                same_package and fit[:_EVIDENCE] == best_fit[:_EVIDENCE] and other.closeness >= best.closeness
            ):
                finding = _with_other_direction(context, finding, best.rule, other.rule)
        yield Cause(event, finding, Certainty.KNOWN, best.rule.fatal)


def _doubted(context: LogContext, match: _SymptomMatch) -> Cause | None:
    """The error has the rule's words, but something else in the log speaks against it."""
    rule, event = match.rule, match.event
    if shown := context.denial(rule):
        detail = f"This looks like a known break, but the log shows {shown}, which does not have it."
        finding = known_finding(context, rule, event, detail)
        fixes = (versions_fix(rule.packages), Fix("Audit the environment.", "compatkit check"))
        return Cause(event, replace(finding, severity="info", fixes=fixes), Certainty.GUESSED, is_vague=True)
    missing = context.missing(event)
    if not (missing and rule.breaks and match.is_by_use) or name_of(rule.breaks) in context.versions:
        return None
    # Python names the first part of a path that it lacks, so all that is above the name was found.
    if any(missing.dotted.startswith(f"{use}.") for use in rule.uses) and missing.dotted not in rule.uses:
        if missing.path == "unknown location" or (missing.kind == "module" and "'" not in event.text):
            return None  # An empty folder was left behind; or Python 2, which names the whole path.
        detail = "The module above this name was found, so your release may be too old for it and not too new."
        finding = known_finding(context, rule, event, detail)
        finding = replace(finding, severity="warning", fixes=(*finding.fixes, versions_fix(rule.packages[:1])))
        return Cause(event, finding, Certainty.INFERRED, is_vague=True)
    return None


def _with_stated_numbers(context: LogContext, finding: Finding, rule: Rule, event: Event) -> Finding:
    """A rule has the boundary of one pair of releases. Where the error gives another, the rule's pins may not move."""
    move = stated_move(context, event) if rule.when else None
    conditions = [each for each in rule.conditions if move and name_of(each) == move.name and each.specifier]
    if not move or not conditions:
        return finding
    (asked,) = SpecifierSet(move.specifier)
    if any(
        Version(clause.version.removesuffix(".*")) == Version(asked.version.removesuffix(".*"))
        for each in conditions
        for clause in each.specifier
    ):
        return finding
    others = [name for name in rule.packages if name != move.name]
    fixes = (
        move_fix(move, context.installer, because=", as the error asks"),
        *(Fix(f"Or keep {move.name}, and take the {name} of its time.", "compatkit revive") for name in others[:1]),
    )
    return replace(finding, fixes=fixes, fix_proven=False)


def conflict_finding(context: LogContext, cause: Cause) -> Finding | None:
    """A break that the versions have whatever the code does, between packages in which an unknown error arose."""
    suspects = {*cause.finding.culprits, *context.libraries(cause.event)}
    broken = [
        rule
        for rule in context.rules.values()
        if (rule.kind, rule.severity, rule.fatal) == ("versions", "error", True)
        and suspects.intersection(rule.packages)
        # An environment does not say which shims are on.
        and not (rule.shim and context.environment is not None)
        and rule.evaluate(context.versions, context.platform, complete=context.environment is not None) is Holds.ALWAYS
    ]
    if not broken:
        return None
    rule = max(broken, key=lambda each: len(suspects.intersection(each.packages)))
    detail = "No rule knows this error, but the versions in which it arose have a known break."
    return replace(known_finding(context, rule, cause.event, detail), severity="warning")


def versions_fix(packages: Iterable[str], summary: str = "See which releases you have.") -> Fix:
    names = [quote(name) for name in packages if name not in ("python", "carla-server")]
    return Fix(summary, f"python -m pip show {' '.join(names)}" if names else "python --version")


def known_finding(context: LogContext, rule: Rule, event: Event, detail: str = "") -> Finding:
    """A rule's finding, fitted to the packages that this log shows."""
    user = context.calling_package(event)
    finding = rule_finding(
        rule.as_inherited(context.installed),
        context.catalog,
        versions=context.certain_versions,
        location=event.own_code,
        detail=event.quote + detail,
        installer=context.installer,
    )
    if (
        rule.kind == "usage"
        and context.missing(event)
        and user
        and user not in finding.culprits
        and context.suspects([user])
    ):
        fix = offer(f"The call is inside {user}; a newer release may have adapted.", Upgrade(user), context.installer)
        # Nobody wants to edit an installed package.
        fixes = sorted((*finding.fixes, fix), key=lambda each: rule.fix_first and each.command is None)
        return replace(finding, culprits=(*finding.culprits, user), fixes=tuple(fixes))
    return finding


def _by_symptom(context: LogContext) -> Iterator[_SymptomMatch]:
    log = context.log
    for rule in context.rules.values():
        for symptom in rule.symptom:
            end = len(log.unwrapped)
            for _ in range(_MATCHES_PER_SYMPTOM):
                if (end := log.unwrapped.rfind(symptom, 0, end)) < 0:
                    break
                after = log.unwrapped[end + len(symptom) : end + len(symptom) + 1]
                if not (symptom[-1:].isalnum() and after.isdigit()):
                    yield _SymptomMatch(rule, log.event_at(end, unwrapped=True), _SYMPTOM)
        for pattern in rule.pattern if any(may_match(each, log.text) for each in rule.pattern_) else ():
            for found in islice(pattern.finditer(log.text), _MATCHES_PER_SYMPTOM):
                yield _SymptomMatch(rule, log.event_at(max(found.end() - 1, 0)), _SYMPTOM)


def _by_retyped_symptom(context: LogContext, events: Sequence[Event]) -> Iterator[_SymptomMatch]:
    """People retype an error in another case, and web pages take its quotes and underscores for markup."""
    texts = [(event, _plain(event.text)) for event in events]
    for rule in context.rules.values() if texts else ():
        for symptom in (plain for each in rule.symptom if len(plain := _plain(each)) >= _TELLING_SYMPTOM):
            yield from (_SymptomMatch(rule, event, _SYMPTOM) for event, text in texts if symptom in text)


def _plain(text: str) -> str:
    """Whole words only."""
    return f" {' '.join(text.lower().translate(_MARKUP).split())} "


def _by_use(context: LogContext, failures: Iterable[Event]) -> Iterator[_SymptomMatch]:
    for event in failures:
        if (absent := context.missing(event)) is None:
            continue
        words = set(absent.dotted.replace("(", ".").rstrip(")").split("."))
        for rule in context.rules.values():
            likely = (use for use in rule.uses if use.partition(".")[0] in words or absent.name in use)
            closeness = max((matches_use(absent, use) for use in likely), default=0)
            # A bare method or keyword name is too common to count without a sign of its package.
            if closeness > 1 or (closeness and (absent.module or _shows_package(context, rule, event))):
                yield _SymptomMatch(rule, event, closeness, is_by_use=True)


def _by_string(context: LogContext, failures: Iterable[Event]) -> Iterator[_SymptomMatch]:
    for event in failures:
        if re.search(r"not found|[Dd]eprecated|exist|[Rr]egistered|[Uu]nknown|[Nn]ot ?[Ff]ound", event.text):
            words = set(re.findall(r"[\w/-]+(?:\.[\w/-]+)*", event.text.partition("valid versions")[0]))
            yield from (
                _SymptomMatch(rule, event, 2) for rule in context.rules.values() if not words.isdisjoint(rule.strings)
            )


def _shows_package(context: LogContext, rule: Rule, event: Event) -> bool:
    shown = {*context.libraries(event), *context.packages_in_words(f"{event.text} {event.statement}")}
    return any(name_of(condition) in shown for condition in rule.conditions)


def _is_ruled_out(context: LogContext, rule: Rule) -> bool:
    # A rule about one package in the place of another needs a sign of that.
    in_its_place = {name_of(condition) for condition in rule.conditions if not condition.specifier}
    if rule.without and in_its_place - context.installed:
        return True
    present = context.packages_in_frames | (set(rule.packages) & set(context.log.noise.unlisted))
    allowed: dict[str, Version | SpecifierSet] = {**dict.fromkeys(present, SpecifierSet()), **context.certain_versions}
    # A Python known only by its minor version may be any of its patch releases.
    if (python := context.certain_versions.get("python")) and len(python.release) == 2:
        allowed["python"] = SpecifierSet(f"=={python}.*")
    return rule.evaluate(allowed, context.platform, complete=context.environment is not None) is Holds.NEVER


def _is_only_mentioned(log: Log, match: _SymptomMatch) -> bool:
    """Whether the symptom stands in a warning, a line of source, or a record that the program outlived."""
    rule, event = match.rule, match.event
    is_said = any(text in event.text for text in rule.symptom) or any(each.search(event.text) for each in rule.pattern)
    if event.is_warning or "Warning: " in event.message or not is_said:
        return True
    if event.frames:
        return False
    later = (each for each in log.failures if each.line > event.line and each.name and each.kind != event.kind)
    outlived = log.ordinary_lines(event.line, len(log.lines) - 1) > _LAST_WORDS
    return outlived or not all(map(log.is_consequence, later))


def _contradicts(context: LogContext, match: _SymptomMatch) -> bool:
    """Whether the failing statement shows that the error only sounds like the rule's."""
    rule, missing = match.rule, context.missing(match.event)
    if missing is None or rule.breaks is None or rule.kind != "usage":
        return False
    if missing.kind == "results":
        methods = [use.partition("[")[0].rpartition(".")[2] for use in rule.uses if use.endswith("]")]
        gathers = not missing.owner or hasattr(builtins, missing.owner)
        return bool(methods) and not gathers and not any(method in missing.owner for method in methods)
    return context.asks_for_own_name(match.event, missing) == name_of(rule.breaks)


def _has_context(context: LogContext, rule: Rule) -> bool:
    return not rule.context or any(pattern.search(context.log.text) for pattern in rule.context)


def _fit(context: LogContext, match: _SymptomMatch) -> tuple[int, ...]:
    """What makes one rule likelier than another with the same symptom, weightiest first."""
    rule, chain = match.rule, context.log.chain_of(match.event)
    nearby = context.log.chain_text(match.event)
    in_frames = {name for event in chain for name in context.libraries(event)}
    told = [
        holds(condition, context.versions) for condition in rule.conditions if name_of(condition) in context.versions
    ]
    return (
        _has_context(context, rule),
        0 if context.denial(rule) else 1 if rule.is_catch_all else 2,
        rule.kind != "setup" or bool(rule.context),
        all(told),
        any(pattern.search(nearby) for pattern in rule.context),
        sum(1 if name_of(other) in in_frames or name_of(other) in context.versions else -1 for other in rule.when),
        bool(rule.context),
        bool(rule.breaks or rule.culprits),
        rule.breaks is not None and name_of(rule.breaks) in in_frames,
        match.closeness,
        len(told),
    )


def _without_context(context: LogContext, match: _SymptomMatch) -> Iterator[Cause]:
    """A line pasted alone cannot show the context that a rule asks for, so the rule stays a possibility."""
    rule, event = match.rule, match.event
    if rule.breaks and not event.is_warning and (not event.frames or name_of(rule.breaks) in context.libraries(event)):
        finding = known_finding(
            context, rule, event, "The log does not show enough to be sure; one known cause is this."
        )
        yield Cause(event, replace(finding, severity="info"), Certainty.GUESSED, is_vague=True)


def _with_other_direction(context: LogContext, finding: Finding, rule: Rule, other: Rule) -> Finding:
    """Where two rules fit alike, the log cannot tell, so the other's way out is given too."""
    if other.breaks is None or rule.breaks is None:
        return finding
    taken = {(move.name, move.direction) for move in ways_out(rule.breaks)}
    offered = [fix.action for fix in finding.fixes]
    moves = [
        move
        for move in ways_out(other.breaks)
        if (move.name, move.direction) not in taken and version_change(move.name, move.specifier) not in offered
    ]
    fixes = [
        move_fix(move, context.installer, because=f" if the cause is {other.id}, which looks the same")
        for move in moves
    ]
    if not moves:
        return finding
    culprits = dict.fromkeys([*finding.culprits, *(move.name for move in moves)])
    test = f"This tells them apart: {rule.id} takes {rule.breaks}, and {other.id} takes {other.breaks}."
    fixes.append(versions_fix(dict.fromkeys([name_of(rule.breaks), name_of(other.breaks)]), test))
    message = f"{finding.message}\nThe log also fits another cause. {other.why}"
    return replace(finding, message=message, culprits=tuple(culprits), fixes=(*finding.fixes, *fixes))


def may_match(expression: str, text: str) -> bool:
    """Spares compiling it: False only if each alternative has plain words, outside any group, that `text` lacks."""
    if _CHANGES_MEANING.search(expression):
        return True
    depth, possible = 0, True
    for token in _TOKEN.finditer(expression):
        if token[0] in "()":
            depth += 1 if token[0] == "(" else -1
        elif not depth and token[0] == "|":
            if possible:
                return True
            possible = True
        elif not depth and possible and token["text"]:
            possible = (re.sub(r"\\(.)", r"\1", token[0]) if "\\" in token[0] else token[0]) in text
    return possible or depth != 0
