"""A solved draft as the user gets it: the decisions, the departures from what the authors declared, and notes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from compatkit.diagnose.finding import Location
from compatkit.infer.needs import declared_and_unused
from compatkit.infer.providers import unprovided
from compatkit.infer.reach import Level
from compatkit.infer.reason import Reason, relative, with_location
from compatkit.infer.solving import Solved
from compatkit.infer.survey import Survey
from compatkit.matrix.manifest import MANIFEST_NAME
from compatkit.matrix.request import name_of
from compatkit.resolve.verdicts import lock_versions
from compatkit.toolchain.gpu import find_gpus, gpu_warnings

_MOST_LISTED = 12


@dataclass(frozen=True)
class Decision:
    # A package, or `command`, `python`, `as-of`, `carla`, `shim`, `path` or `checkout`.
    subject: str
    choice: str
    reason: str
    location: Location | None

    def __str__(self) -> str:
        return with_location(self.reason, self.location)


def decisions(survey: Survey, solved: Solved) -> tuple[Decision, ...]:
    return tuple(_decision(survey, *each) for each in _choices(survey, solved))


def departures(survey: Survey, solved: Solved) -> tuple[Decision, ...]:
    """Where the lock differs from what the authors declared. Each points to their line."""
    return tuple(_decision(survey, *each) for each in _differences(survey, solved))


def held_back(survey: Survey, solved: Solved) -> tuple[Decision, ...]:
    """For --modern: the packages that the code needs and that are not at their newest."""
    found = []
    pins = {survey.key_of(pin.name): pin for pin in solved.lock.pins}
    for key in (key for key in dict.fromkeys([*solved.draft.needs, *survey.knowledge.dating]) if key in pins):
        pin, newest = pins[key], max(survey.releases(solved.draft, key, SpecifierSet()), default=None)
        if newest and pin.version.release[:2] < newest.release[:2]:
            limit = next((each for each in solved.draft.limits.get(key, ()) if newest not in each.specifier), None)
            ruled = next((why for why in pin.why if why.startswith("Not ")), None)
            reason = (
                limit.reason if limit else Reason(ruled or f"{newest} does not fit this Python or the other packages.")
            )
            found.append(_decision(survey, pin.name, f"{pin.version}, not {newest}", reason))
    return tuple(found)


def notes(survey: Survey, solved: Solved) -> tuple[str, ...]:
    root, lock = survey.root, solved.lock
    found = [remark.shown(root) for remark in (*survey.sources.remarks, *survey.claims.remarks)]
    if left := [need.name for need in declared_and_unused(survey, solved.draft, lock.packages)]:
        listed = ", ".join(left[:_MOST_LISTED]) + f" and {len(left) - _MOST_LISTED} more" * (len(left) > _MOST_LISTED)
        found.append(f"Declared, and left out because the command does not import them: {listed}.")
    return (*found, *solved.resolved.summary.notes, *gpu_warnings(survey.catalog, lock.packages, find_gpus()))


def doubts(survey: Survey, solved: Solved) -> tuple[str, ...]:
    """What may stop the command, as far as can be told without running it."""
    found = []
    for top in (top for top in unprovided(survey) if canonicalize_name(top) not in solved.lock.packages):
        place = next(each for each in survey.reach.outside if each.top == top and each.level == Level.CERTAIN)
        if top in survey.knowledge.python_2_modules:
            text = f"`{top}` is a module of Python 2, which compatkit cannot install."
        elif top in survey.out_of_reach:
            text = f"`{top}` comes from a git dependency. {survey.out_of_reach[top].text} Clone it and add --with PATH."
        else:
            text = (
                f"Nothing is known to provide `{top}`. If a package or a checkout does, add --with NAME or --with PATH."
            )
        found.append(Reason(text, place.path, place.line))
    for file in survey.reach.files(Level.CERTAIN):
        if file.syntax != "valid" and file.path.suffix in (".py", ".ipynb"):
            what = "is Python 2" if file.syntax == "python2" else "has a syntax error"
            found.append(Reason(f"This file {what}, so it was read only as far as possible.", file.path))
    return tuple(reason.shown(survey.root) for reason in found)


def _decision(survey: Survey, subject: str, choice: object, reason: Reason) -> Decision:
    return Decision(subject, str(choice), reason.sentence(survey.root), reason.location(survey.root))


def _choices(survey: Survey, solved: Solved) -> Iterator[tuple[str, object, Reason]]:
    draft = solved.draft
    for subject, chosen in (
        ("command", survey.command),
        ("python", draft.python),
        ("as-of", draft.as_of),
        ("carla", draft.carla),
    ):
        if chosen:
            yield subject, chosen.value, chosen.reason
    locked = {survey.key_of(pin.name): pin for pin in solved.lock.pins}
    for key, need in draft.needs.items():
        if pin := locked.get(key):
            reasons = dict.fromkeys([need.reason, *(limit.reason for limit in draft.limits.get(key, ()))])
            yield from ((pin.name, pin.version, reason) for reason in reasons)
    for shim in solved.lock.header.shims:
        bridged = (note for note in solved.resolved.summary.notes if f"the shim {shim} " in note)
        yield "shim", shim, draft.shims.get(shim) or Reason(next(bridged, "A rule calls for it."))
    yield from (("path", relative(path, survey.root), reason) for path, reason in draft.paths.items())
    for checkout in survey.checkouts.values():
        yield "checkout", f"{checkout.name} {checkout.commit[:12]}", survey.claims.about(checkout.name)[0].reason


def _differences(survey: Survey, solved: Solved) -> Iterator[tuple[str, object, Reason]]:
    versions, stated = lock_versions(solved.lock, survey.catalog), survey.claims.pythons
    if stated and solved.lock.python_minor not in stated.value:
        yield "python", solved.lock.header.python, stated.reason
    names = survey.locked_names(solved.lock)
    for wanted in survey.brief.manifest.request.requires:
        key = survey.key_of(name_of(wanted))
        if key in names and not wanted.specifier.contains(versions[key], True):
            yield names[key], versions[key], Reason(f"The manifest had {wanted}.", survey.root / MANIFEST_NAME)
    for key, claims in survey.claims.by_key.items():
        if key not in versions:
            continue
        why = "--modern" if survey.brief.modern else solved.draft.given_up.get(key, "it does not fit with the rest")
        name = names.get(key, key) if key != "carla" else key
        unmet = [each for each in claims if not each.specifier.contains(versions[key], True)]
        claim = (unmet or claims)[0]
        if unmet:
            why = solved.draft.carla.reason.text if key == "carla" and solved.draft.carla else why
            text = f"Declared as {claim.specifier}; changed because of this: {why.rstrip('.')}."
        elif claim.git:
            text = "Declared by a git address; a release of the same time is used, as a lock holds no addresses."
        elif claim.name != name and claim.is_installed_by_default and key != "carla":
            text = f"Declared as {claim.name}; this build needs no GPU or display."
        else:
            continue
        yield name, versions[key], Reason(text, claim.reason.path, claim.reason.line)
