"""What pip, uv and conda say when they cannot find, fit together or build something."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from compatkit.diagnose.finding import AddPackages, Finding, Fix, Upgrade, UsePython
from compatkit.diagnose.fixes import install_fix, offer, quote, resolve_command, rule_finding
from compatkit.diagnose.logs.context import Cause, Certainty, LogContext
from compatkit.diagnose.logs.details import PACKAGE_NAME, SourceBuild
from compatkit.diagnose.pins import why_uninstallable
from compatkit.diagnose.wording import listing
from compatkit.matrix.imports import distributions_for
from compatkit.matrix.installs import first_wheel, plan_install
from compatkit.matrix.ranges import Holds
from compatkit.matrix.rules import Severity

_START = r"(?<![\w.-])"
_CLAUSE = r"(?:[<>]=?|[=!~]=) ?\d[\w.*+]{0,30}(?:-(?:alpha|beta|rc|dev)\d{0,9})?(?<!\.)"
_SPECIFIER = rf"{_CLAUSE}(?:, ?{_CLAUSE}){{0,9}}"
_WANTED = rf"(?P<name>{PACKAGE_NAME})(?:\[[\w,-]{{1,80}}\])? ?\(?(?P<specifier>{_SPECIFIER})?"

_ANY_REQUIREMENT = (
    rf"(?<![\w./-])(?!and |or )({PACKAGE_NAME})(?:\[[\w,-]{{1,80}}\])?(?: ?\(?{_CLAUSE}| \d+\.\S* depends on)"
)
_MOST_MATCHES = 20
_CUT_SHORT = 30  # Lines.

_Interpreter = Callable[[LogContext, re.Match[str]], Finding]


def installer_causes(context: LogContext) -> Iterator[Cause]:
    text = context.log.text
    for words, pattern, interpret in _MESSAGES:
        for found in islice(re.finditer(pattern, text), _MOST_MATCHES) if any(word in text for word in words) else ():
            event, finding = context.log.event_at(found.start()), interpret(context, found)
            finding = replace(finding, message=event.quote + finding.message)
            # pip installs in spite of the conflicts that it lists at the end.
            yield Cause(event, finding, Certainty.INFERRED, fatal=finding.severity != "warning")
    if build := context.build:
        finding = _build_failed(context, build)
        finding = replace(finding, severity="warning") if build.recovered else finding
        yield Cause(build.event, finding, Certainty.GUESSED, fatal=not build.recovered)


def _build_failed(context: LogContext, build: SourceBuild) -> Finding:
    package, wheels = build.package, f"python -m pip install --only-binary {build.package}"
    message = (
        f"{package} had to be built from source, and the build failed. Usually that release has no wheel for this "
        "Python or platform, or is too old for today's build tools."
    )
    pinned = f"{package}=={build.version}" if build.version else package
    take = Fix(
        "Take a release that has a wheel here, and loosen any pin that asks for this one.", f"{wheels} {package}"
    )
    first = first_wheel(context.catalog, package, build.python) if build.python else None
    if first and build.version and build.version <= first:
        # The next series is the nearest that is sure to have wheels for each system.
        later = first if build.version < first else Version(f"{first.major}.{first.minor + 1}")
        wanted = f"{package}>={later},<{later.major}.{later.minor + 1}"
        message = f"{package} {build.version} has no wheel for Python {build.python} here, and its build failed."
        take = Fix(f"Change the pin to {wanted}, which has one.", f"{wheels} {quote(wanted)}")
    other = Fix(
        "Let compatkit choose a Python and build tools that suit it.", resolve_command(pinned, context.installer)
    )
    fixes: tuple[Fix, ...] = (take, replace(other, action=AddPackages((package,))))
    usual = context.rules.get(context.clues.builds.get(package, ""))
    # A paste of the last line alone has lost the symptom.
    if (
        usual
        and len(context.log.lines) <= _CUT_SHORT
        and not (build.version and usual.evaluate({package: build.version}, complete=False) is Holds.NEVER)
    ):
        message += f" The lines that give the cause are not in this log; most often it is this. {usual.why}"
        fixes = (*rule_finding(usual, context.catalog, installer=context.installer).fixes[:1], *fixes)
    return Finding("build-failed", "error", (package, "python"), message, fixes)


def _no_release(context: LogContext, found: re.Match[str]) -> Finding:
    name = canonicalize_name(found["name"])
    wanted = name + (found["specifier"] or "").replace(" ", "")
    offered = re.search(rf"{re.escape(found['name'])}[^\n]{{0,300}}\(from versions: ([\w., +!]*)\)", context.log.text)
    releases = re.findall(r"\d[\w.+]*", offered[1]) if offered else []
    if not releases and re.search("connection broken by|Could not fetch URL", context.log.text):
        return rule_finding(context.rules["network-unreachable"], context.catalog)
    if not releases and (meant := _meant(context, found["name"])):
        fix = install_fix(f"Install {meant}.", [meant], context.installer)
        return Finding(
            "package-misnamed", "info", (), f"No version is at fault: the package is probably {meant}.", (fix,)
        )
    message = f"The index has no release of {wanted} for this Python and platform."
    try:
        requirement = Requirement(wanted)
    except InvalidRequirement:
        return Finding("no-matching-release", "error", (name,), message, (Fix("Correct the version."),))
    if known := why_uninstallable(context.catalog, requirement, context.installer):
        return Finding("no-matching-release", "error", (name, "python"), known.reason, known.fixes)
    if not requirement.specifier.prereleases and (limit := plan_install(context.catalog, [wanted]).python_limit):
        message += f" Its wheels are for Python <{limit}."
    fixes = [
        Fix(
            "Let compatkit find a Python that has one.",
            resolve_command(wanted, context.installer),
            AddPackages((wanted,)),
        )
    ]
    if releases:
        message += f" It offers {releases[0]} to {releases[-1]}." if releases[1:] else f" It offers {releases[0]}."
        fixes.append(install_fix("Or take a release that is offered.", [name], context.installer))
    # Nobody's Python helps with a pre-release that a dependency pins, and that the index has dropped.
    asker = re.search(
        rf"requirement {re.escape(found['name'])}\S{{0,80}} \(from (?!versions)({PACKAGE_NAME})", context.log.text
    )
    if asker and requirement.specifier.prereleases:
        user = canonicalize_name(asker[1])
        fixes[:0] = [
            offer(f"{user} pins it. Take a later {user}.", Upgrade(user), context.installer),
            Fix(f"Or install {user} with `--no-deps`, beside a {name} that exists."),
        ]
    fixes.append(offer("An old pip does not recognise newer wheels.", Upgrade("pip")))
    return Finding("no-matching-release", "error", (name, "python"), message, tuple(fixes))


def _meant(context: LogContext, typed: str) -> str | None:
    """The known distribution behind an import's name or a slip of the keyboard."""
    import difflib

    if canonicalize_name(typed) in context.packages:
        return None
    alike = difflib.get_close_matches(canonicalize_name(typed), sorted(context.packages), n=1, cutoff=0.92)
    return next(iter([*distributions_for(context.catalog, typed), *alike]), None)


def _other_python(context: LogContext, found: re.Match[str]) -> Finding:
    name, wanted = canonicalize_name(found["name"]), found["specifier"].replace(" ", "")
    fixes = (
        offer(f"Use Python {wanted}.", UsePython(wanted), context.installer),
        Fix(f"Or take a release of {name} that was made for this Python."),
    )
    return Finding("requires-other-python", "error", ("python", name), f"{name} needs Python {wanted}.", fixes)


def _unsupported_wheel(context: LogContext, found: re.Match[str]) -> Finding:
    name = canonicalize_name(found["name"])
    message = (
        f"This wheel is for {found['tags']}. Either this Python or platform differs, or pip is too old for the tag."
    )
    fixes = (
        offer("Upgrade pip.", Upgrade("pip")),
        Fix("List the tags that this Python accepts, and take a wheel that has one.", "python -m pip debug --verbose"),
    )
    return Finding("unsupported-wheel", "error", (name, "python", "pip"), message, fixes)


def _unmet(context: LogContext, found: re.Match[str]) -> Finding:
    groups = found.groupdict()
    name, user = canonicalize_name(found["name"]), canonicalize_name(groups.get("user") or "")
    wanted = name + (found["specifier"] or "").replace(" ", "")
    fixes = [install_fix(f"Install {wanted}.", [wanted], context.installer)]
    if user:
        fixes.append(Fix(f"If something else needs this {name}, change {user} or give it an environment of its own."))
    severity: Severity = "error" if context.log.event_at(found.start()).name else "warning"
    message = f"{user or 'The code'} needs {wanted}, and that is not what is installed."
    return Finding("unmet-requirement", severity, tuple(filter(None, [name, user])), message, tuple(fixes))


def _only_need(explanation: str) -> str | None:
    """The package that releases of one other ask for, if pip lists nothing against it."""
    needs = re.findall(rf"{_START}({PACKAGE_NAME}) \d\S* depends on ({PACKAGE_NAME})", explanation)
    is_alone = len(needs) > 1 and len(set(needs)) == 1 and "The user requested" not in explanation
    return canonicalize_name(needs[0][1]) if is_alone and "constraint" not in explanation else None


def _conflict(context: LogContext, found: re.Match[str]) -> Finding:
    explanation = context.log.text[found.start() :][:3000].partition("To fix this")[0]
    if needed := _only_need(explanation):
        # pip words it as a conflict when it has tried each release of a package for one that it cannot get.
        message = f"Nothing conflicts: every release that pip tried needs {needed}, and it found none for this Python."
        command = resolve_command(needed, context.installer)
        fix = Fix("Let compatkit find a Python that has one.", command, AddPackages((needed,)))
        return Finding("no-matching-release", "error", (needed, "python"), message, (fix,))
    names = [canonicalize_name(name) for name in re.findall(_ANY_REQUIREMENT, explanation)]
    names += re.findall(r"\bpython\b", explanation.lower())
    # The package that is fought over is named most often.
    culprits = sorted(dict.fromkeys(names), key=lambda name: -names.count(name))[:4]
    message = f"No set of releases meets all that is asked of {listing(culprits or ['the packages'])}."
    fixes = [
        Fix("Loosen or drop one of the pins that the installer lists."),
        Fix("Or look for versions that run the code, whatever it pins.", "compatkit revive"),
    ]
    asked = {canonicalize_name(name) for name in re.findall(rf"The user requested ({PACKAGE_NAME})", explanation)}
    for needs in re.finditer(rf"{_START}(?P<user>{PACKAGE_NAME}) \d\S* depends on {_WANTED}", explanation):
        if needs["specifier"] and (name := canonicalize_name(needs["name"])) in asked:
            wanted = name + needs["specifier"].replace(" ", "")
            fixes.insert(0, Fix(f"Change your pin of {name} to {wanted}, which {needs['user']} needs, or drop it."))
            break
    return Finding("conflicting-requirements", "error", tuple(culprits), message, tuple(fixes))


# Each with words that must be in the log, so that most patterns are never compiled.
_MESSAGES: list[tuple[tuple[str, ...], str, _Interpreter]] = [
    (
        ("satisfies the req", "No matching dist", "no version of", "wheels"),
        rf"(?:satisfies the requirement|No matching distribution found for|there (?:is|are) no versions? of"
        rf"|Because(?= \S+ has no (?:usable )?wheels)) {_WANTED}",
        _no_release,
    ),
    (
        ("PackagesNotFound", "PackageNotFound"),
        rf"(?:current channels|ResolvePackageNotFound):\s+- {_WANTED}",
        _no_release,
    ),
    (
        ("different Python", "requires Python"),
        rf"{_START}(?P<name>{PACKAGE_NAME})'? requires (?:a different Python: \S+ not in|Python) "
        rf"'(?P<specifier>{_SPECIFIER})",
        _other_python,
    ),
    (
        ("not a supported wheel",),
        rf"{_START}(?P<name>[A-Za-z]\w{{0,60}}(?<!_))-\d[\w.+]*-(?P<tags>[\w.-]{{1,200}})\.whl "
        "is not a supported wheel",
        _unsupported_wheel,
    ),
    (
        ("but you",),
        rf"{_START}(?P<user>{PACKAGE_NAME}) \d\S* (?:requires|has requirement) {_WANTED}"
        r"[^\n]{0,200}, but you(?:'ll)? have",
        _unmet,
    ),
    (
        ("Requirement.parse(",),
        rf"Requirement\.parse\('{_WANTED}[^\n']{{0,200}}'\)(?:, \{{'(?P<user>{PACKAGE_NAME})')?",
        _unmet,
    ),
    (("distribution was not",), rf"The '{_WANTED}[^\n']{{0,200}}' distribution was not found", _unmet),
    (("is required for a normal",), rf"{_START}{_WANTED} is required for a normal functioning", _unmet),
    (
        ("conflict is caused", "No solution found", "UnsatisfiableError", "solving failed", "Cannot install "),
        r"The conflict is caused by"
        r"|No solution found when resolving(?![\s\S]{0,300}(?:no versions? of|has no (?:usable )?wheels))"
        r"|UnsatisfiableError|version solving failed|Cannot install (?=.*conflicting dep)(?![\s\S]*conflict is caused)",
        _conflict,
    ),
]
