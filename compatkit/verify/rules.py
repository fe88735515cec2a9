"""Proving rules: the probe must pass on the last good release, and fail in the rule's own way on the first bad one.

The first fix is then carried out in that broken environment, as it is printed, and the probe must pass.
"""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Literal

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from compatkit.core import progress
from compatkit.core.errors import CompatkitError, InputError, did_you_mean
from compatkit.core.files import remove_tree
from compatkit.core.folders import cache_folder
from compatkit.diagnose.finding import EnableShim, Fix, SupplyAsset
from compatkit.diagnose.fixes import first_fix, fix_on_record, has_proven_fix, rule_fixes
from compatkit.diagnose.logs.details import matches_use, what_is_missing
from compatkit.diagnose.logs.events import Log
from compatkit.index.client import Index
from compatkit.index.wheels import admits_python
from compatkit.matrix.carla import load_releases
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.imports import rule_versions
from compatkit.matrix.platforms import host_platform
from compatkit.matrix.proofs import ProofLimit, ProofRecord, current_record, proof_digest, store_proof
from compatkit.matrix.rules import Rule, load_rules, rule_sources
from compatkit.simulators.carla.simulator import NAME as CARLA
from compatkit.verify.probes import Boundary, ProbeEnvironments, ProbeSetting

# current: skipped, since its record stands. refuted: the rule is wrong. uncured: the rule holds, but its first fix
# did not work or could not be tried. unfinished: nothing was learnt.
Status = Literal["proven", "current", "refuted", "uncured", "unfinished"]

_FIX_FAILURES = ("install-failed", "timed-out", "fix-not-run")


@dataclass(frozen=True)
class RuleResult:
    rule: str
    status: Status
    seconds: float = 0.0
    error: str | None = None
    # Each fix that was tried on the bad release, and whether the probe then passed. Only the first must work.
    fixes: tuple[tuple[Fix, bool], ...] = ()

    @property
    def passed(self) -> bool:
        return self.status in ("proven", "current")


class _Refuted(Exception):
    pass


@dataclass
class _Proving:
    """One rule's proof, between the runs that show its break and those that try its fixes."""

    rule: Rule
    files: Path
    record: ProofRecord | None = None
    status: Status = "proven"
    error: str | None = None
    seconds: float = 0.0
    fixes: list[tuple[Fix, bool]] = field(default_factory=list)


def verify_rules(
    catalog: Catalog,
    index: Index,
    ids: Iterable[str] = (),
    *,
    shard: tuple[int, int] = (1, 1),
    resume: bool = False,
    timeout: float = 300,
    always_pip: bool = False,
) -> Iterator[RuleResult]:
    """Prove the rules named, by default all that have a proof, and record each as it finishes.

    `shard` (2, 5) is the second of five parts. `resume` runs only what the records lack, and tries no second fix.
    """
    groups: dict[Boundary, list[Rule]] = {}
    for rule in select_rules(catalog, ids)[shard[0] - 1 :: shard[1]]:
        assert rule.proof
        if resume and has_proven_fix(rule, catalog):
            yield RuleResult(rule.id, "current")
        else:
            package = (
                canonicalize_name(rule.proof.package or rule.breaks.name) if rule.breaks and rule.proof.bad else ""
            )
            groups.setdefault(Boundary(package, rule.proof), []).append(rule)
    with tempfile.TemporaryDirectory(dir=cache_folder("work")) as scratch:
        for boundary, rules in groups.items():
            # Each boundary has the same paths, so that the bytecode of the packages that they share is kept.
            remove_tree(folder := Path(scratch, "boundary"))
            folder.mkdir()
            environments = ProbeEnvironments(boundary, folder, catalog, index, timeout, always_pip)
            attempts = [_Proving(rule, Path(tempfile.mkdtemp(dir=folder))) for rule in rules]
            # A fix changes the broken environment, so every break is shown first, and changes of code come next.
            for attempt in attempts:
                _show_break(attempt, environments, resume)
            for attempt in sorted(attempts, key=lambda each: not each.rule.probe_edit):
                yield _try_fixes(attempt, environments, resume)


def select_rules(catalog: Catalog, ids: Iterable[str] = ()) -> list[Rule]:
    rules = load_rules(catalog)
    chosen = list(dict.fromkeys(ids))
    for name in chosen:
        if name not in rules:
            raise InputError("unknown-rule", f"There is no rule {name!r}.", did_you_mean(name, rules))
        if rules[name].proof is None:
            raise InputError(
                "no-proof", f"The rule {name} has no proof.", "Add `probe` and `proof`; see docs/extending.md."
            )
    return [rules[name] for name in chosen] or [rule for rule in rules.values() if rule.proof]


def recognise(rule: Rule, output: str) -> str | None:
    """The error in `output` that is this rule's symptom or is about one of its names."""
    if rule.context and not any(pattern.search(output) for pattern in rule.context):
        return None
    for event in reversed(Log(output).failures):
        missing = what_is_missing(event, {})
        if (
            any(text in event.text for text in (*rule.symptom, *rule.strings))
            or any(pattern.search(event.headline) or pattern.search(event.text) for pattern in rule.pattern)
            or (missing and any(matches_use(missing, use) for use in rule.uses))
        ):
            return event.headline
    # Installers and compilers report in lines of their own.
    lines = (line.strip() for line in reversed(output.splitlines()))
    said = (
        line
        for line in lines
        if any(text in line for text in rule.symptom) or any(each.search(line) for each in rule.pattern)
    )
    return next(said, None)


def _show_break(attempt: _Proving, environments: ProbeEnvironments, resume: bool) -> None:
    rule, catalog, started = attempt.rule, environments.catalog, time.monotonic()
    progress.report(f"Proving {rule.id}")
    earlier = current_record(catalog, rule)
    try:
        shown = _prove(attempt, environments, good_is_known=resume and earlier is not None)
        attempt.record = ProofRecord(
            proof_digest(rule), host_platform(), date.today(), shown, "", _limits(rule, catalog)
        )
    except _Refuted as refutation:
        store_proof(rule_sources(catalog)[rule.id], rule.id, None)
        attempt.status, attempt.error = "refuted", str(refutation)
    except CompatkitError as failure:
        attempt.status, attempt.error = "unfinished", failure.message
    attempt.seconds = time.monotonic() - started


def _prove(attempt: _Proving, environments: ProbeEnvironments, *, good_is_known: bool) -> str:
    rule, catalog = attempt.rule, environments.catalog
    assert rule.proof and rule.probe
    proof, misfit = rule.proof, "The rule must apply to what was installed for the bad release, and to nothing else"
    if rule.probe_saves:
        saved = environments.run(rule.probe_saves, ProbeSetting(proof.good), attempt.files, saves=True)
        if not saved.passed:
            raise _Refuted(f"`probe-saves` fails: {_last_error(saved.output)}")
    if rule.breaks and proof.good and not good_is_known:
        _check_boundary(rule.breaks, environments)
        good = environments.run(rule.probe, ProbeSetting(proof.good), attempt.files)
        if not good.passed:
            raise _Refuted(f"The probe fails on the good release {proof.good}: {_last_error(good.output)}")
        if rule.applies(rule_versions(catalog, good.versions)):
            raise _Refuted(f"{misfit}; see `with`.")
    bad = environments.run(rule.probe, ProbeSetting(proof.bad), attempt.files)
    if bad.passed:
        raise _Refuted(f"The probe passes on the bad release {proof.bad}." if proof.bad else "The probe passes.")
    if rule.breaks and not rule.applies(rule_versions(catalog, bad.versions)):
        raise _Refuted(f"{misfit}; see `with`.")
    if not (shown := recognise(rule, bad.output)):
        place = f" on {proof.bad}" if proof.bad else ""
        raise _Refuted(f"The probe fails{place}, but not as the rule says: {_last_error(bad.output)}")
    return shown


def _limits(rule: Rule, catalog: Catalog) -> tuple[ProofLimit, ...]:
    assert rule.proof
    proof, is_exact = rule.proof, bool(rule.proof.good or not rule.proof.bad)
    if rule.breaks and proof.good:
        low, high = sorted(map(Version, (proof.good, proof.bad)))
        if rule.breaks.name == CARLA:
            is_exact = not any(low < release.version < high for release in load_releases(catalog).values())
        elif rule.breaks.name == "python":
            is_exact = low.major == high.major
    found: dict[ProofLimit, bool] = {"stand-in": proof.stand_in, "boundary": not is_exact}
    return tuple(limit for limit, holds in found.items() if holds)


def _try_fixes(attempt: _Proving, environments: ProbeEnvironments, resume: bool) -> RuleResult:
    rule, catalog, started = attempt.rule, environments.catalog, time.monotonic()
    if record := attempt.record:
        try:
            fix = first_fix(rule, catalog)
            attempt.error = _why_uncured(fix, attempt, environments) if fix else "The rule offers no fix."
            if fix and not attempt.error:
                record = replace(record, fix=fix_on_record(rule, fix))
            store_proof(rule_sources(catalog)[rule.id], rule.id, record)
            attempt.status = "uncured" if attempt.error else "proven"
            for shim in (other for other in rule_fixes(rule) if isinstance(other.action, EnableShim)):
                if shim != fix and not resume:
                    _why_uncured(shim, attempt, environments)
        except CompatkitError as failure:
            attempt.status, attempt.error = "unfinished", failure.message
    seconds = round(attempt.seconds + time.monotonic() - started, 1)
    return RuleResult(rule.id, attempt.status, seconds, attempt.error, tuple(attempt.fixes))


def _why_uncured(fix: Fix, attempt: _Proving, environments: ProbeEnvironments) -> str | None:
    """Carry out a fix on the bad release. None if the probe then passes."""
    rule = attempt.rule
    assert rule.proof and rule.probe
    if isinstance(fix.action, SupplyAsset):
        return "Its fix accepts a licence, which only a user may do."
    edit, commands = (rule.probe_edit, rule.probe_commands) if fix.summary == rule.fix else ((), None)
    if not (fix.command or edit or commands):
        return "Its first fix is in words, and neither `probe-edit` nor `probe-commands` carries it out."
    probe = rule.probe.replace(edit[0], edit[1]) if edit else rule.probe
    setting = ProbeSetting(rule.proof.bad, fix.command)
    # These are carried out before the shell starts: compatkit's may make another environment, and pip needs a network.
    outside = ("compatkit ",) if rule.proof.online else ("compatkit ", "python -m pip ")
    if commands or (rule.proof.before is not None and fix.command and not fix.command.startswith(outside)):
        setting = ProbeSetting(rule.proof.bad, pasted=commands or fix.command or "")
    try:
        cured = environments.run(probe, setting, attempt.files)
        reason = None if cured.passed else f"The probe still fails after the fix: {_last_error(cured.output)}"
    except CompatkitError as error:
        if error.code not in _FIX_FAILURES:
            raise
        reason = error.message
    attempt.fixes.append((fix, reason is None))
    return reason


def _check_boundary(breaks: Requirement, environments: ProbeEnvironments) -> None:
    boundary, index = environments.boundary, environments.index
    good, bad = Version(boundary.proof.good), Version(boundary.proof.bad)
    if breaks.specifier.contains(good, prereleases=True) or not breaks.specifier.contains(bad, prereleases=True):
        raise _Refuted(f"{bad} must lie inside {breaks}, and {good} outside it.")
    low, high = sorted((good, bad))
    if boundary.package == "python":
        between = [Version(f"{low.major}.{minor}") for minor in range(low.minor + 1, high.minor)]
    elif boundary.package == CARLA:
        between = [
            release.version
            for release in load_releases(environments.catalog).values()
            for client in filter(None, [release.wheel, release.third_party])
            if low < release.version < high and boundary.python in client.pythons.get(host_platform(), ())
        ]
    else:
        between = [
            version
            for version, files in index.releases(boundary.package).items()
            if low < version < high
            and not version.is_prerelease
            and any(file.yanked is None and admits_python(file, boundary.python) for file in files)
        ]
    if between:
        raise _Refuted(f"{good} and {bad} do not show where the boundary is: {between[-1]} lies between them.")


def _last_error(output: str) -> str:
    failures = Log(output).failures
    return failures[-1].headline if failures else output.strip().rpartition("\n")[2] or "it printed nothing."
