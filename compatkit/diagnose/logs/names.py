"""Causes told by a missing module, name or argument that no rule knows."""

from __future__ import annotations

import builtins
import re
from collections.abc import Sequence
from dataclasses import replace

from compatkit.diagnose.finding import Finding, Fix, Location, Reinstall, Upgrade
from compatkit.diagnose.fixes import install_fix, move_fix, offer, quote
from compatkit.diagnose.logs.context import Cause, Certainty, LogContext
from compatkit.diagnose.logs.details import Missing
from compatkit.diagnose.logs.events import Event
from compatkit.diagnose.logs.lines import is_own
from compatkit.diagnose.logs.rules import known_finding, versions_fix
from compatkit.diagnose.wording import listing
from compatkit.matrix.imports import distributions_for, repository_for
from compatkit.matrix.ranges import Move
from compatkit.matrix.rules import Severity


def shadowing_cause(context: LogContext, event: Event) -> Cause | None:
    """A file of the user's that has a package's name. It beats every rule, as it makes any name go missing."""
    missing = context.missing(event)
    top = missing.module.partition(".")[0] if missing else ""
    if not missing or not top or not context.package_of(top):
        return None
    paths = [missing.path, *(frame.path for frame in event.frames if missing.module == top and not missing.path)]
    own = [path for path in paths if f"/{path}".endswith(f"/{top}.py") and is_own(path)]
    if not own and f"'{top}' is not a package" not in event.text:
        return None
    finding = known_finding(context, context.rules["module-shadowed"], event, f"`{top}` is not the installed package.")
    where = Fix("See which file is imported.", f'python -c "import {top}; print({top}.__file__)"')
    finding = replace(finding, fixes=(*finding.fixes, where), location=Location(own[0]) if own else None)
    return Cause(event, finding, Certainty.KNOWN)


def missing_name_cause(context: LogContext, event: Event) -> Cause | None:
    if (missing := context.missing(event)) is None:
        return None
    if missing.dotted in context.names.unix_only:
        return _unix_only(event, missing)
    frame = event.caller
    user = next(iter(context.suspects([context.package_at(frame.path)])), None) if frame else None
    if missing.kind == "module" and _is_whole_package(context, missing.name):
        if (built := context.being_built(event)) and (needed := distributions_for(context.catalog, missing.name)):
            return _needed_to_build(event, built, needed[0])
        return _not_installed(context, event, missing.name, user if frame and frame.is_installed else None)
    if missing.owner == "NoneType" and (unimported := _left_as_none(context, event, missing)):
        return unimported
    if package := context.asks_for_own_name(event, missing):
        return _mixed_install(context, event, missing, package)
    if (
        missing.module
        and (address := repository_for(context.catalog, missing.module))
        and not (missing.path and is_own(missing.path))
    ):
        return _other_copy(event, missing, address)
    owners = _owners(context, event, missing)
    if missing.kind in ("arguments", "results"):
        return None  # As often a slip as a change of signature.
    in_library = frame is not None and frame.is_installed
    if not in_library and (not owners or missing.kind == "member"):
        return None  # The user's own code may be asking the wrong kind of object.
    if not owners and _is_builtin(missing.owner):
        return None
    suspects = list(dict.fromkeys([*owners, *context.libraries(event)[: 1 if owners else 2]]))
    return _mismatch(context, event, missing, suspects, user) if suspects else None


def _owners(context: LogContext, event: Event, missing: Missing) -> list[str]:
    """The packages that may define what lacks the name."""
    dotted = missing.module or (missing.owner if "." in missing.owner else "")
    if dotted and (owner := context.package_of(dotted) or context.package_at(missing.path)):
        return [owner] if missing.module or owner != "python" else []
    top = dotted.partition(".")[0]
    inside = (context.package_at(frame.path) for frame in event.frames if top and f"-packages/{top}/" in frame.path)
    words = f"{missing.dotted} {event.headline}"
    return context.suspects(inside) or ([] if _is_builtin(missing.owner) else context.packages_in_words(words))


def _is_builtin(class_name: str) -> bool:
    return class_name in ("NoneType", "function", "Namespace") or isinstance(getattr(builtins, class_name, None), type)


def _is_whole_package(context: LogContext, module: str) -> bool:
    """`google.protobuf` is a distribution of its own; `gym.spaces` is a part of one."""
    parent = module.rpartition(".")[0]
    if not parent:
        return context.package_of(module) != "python"
    return distributions_for(context.catalog, module) != distributions_for(context.catalog, parent)


def _unix_only(event: Event, missing: Missing) -> Cause:
    message = f"Python has no `{missing.dotted}` on Windows, in any release. The code was written for Linux or macOS."
    fix = Fix("Run it on Linux, in WSL or a container.")
    return Cause(event, event.finding("unix-only", "error", ["system"], message, [fix]), Certainty.INFERRED)


def _left_as_none(context: LogContext, event: Event, missing: Missing) -> Cause | None:
    """A library that supports several frameworks sets the name of each that it cannot import to None."""
    module = context.names.aliases.get(missing.receiver, missing.receiver).partition(".")[0]
    if module not in context.names.optional or not re.search(rf"(?<![\w.]){missing.receiver}\.", event.statement):
        return None
    package = context.package_of(module) or module
    message = f"`{missing.receiver}` is None, as it is left when {module} cannot be imported."
    fixes = (
        install_fix(f"Install {package}.", [package], context.installer),
        Fix("If it is there, see why it does not load.", f'python -c "import {module}"'),
    )
    finding = event.finding("module-not-installed", "warning", [package], message, fixes)
    return Cause(event, finding, Certainty.INFERRED)


def _mixed_install(context: LogContext, event: Event, missing: Missing, package: str) -> Cause:
    detail = f"The code of {package} asks for `{missing.dotted}`, which {package} itself lacks."
    finding = known_finding(context, context.rules["mixed-install"], event, detail)
    again = offer(f"Install {package} afresh.", Reinstall(package, str(context.versions.get(package, ""))))
    return Cause(event, replace(finding, culprits=(package,), fixes=(*finding.fixes, again)), Certainty.INFERRED)


def _other_copy(event: Event, missing: Missing, address: str) -> Cause:
    top = missing.module.partition(".")[0]
    message = (
        f"`{top}` is there, but lacks `{missing.dotted}`. Code means the repository {address}, at a commit of its own "
        "time; the index's package of that name is older, or something else."
    )
    fixes = (
        Fix(
            "Install it from the repository.",
            f"python -m pip install --force-reinstall --no-deps {quote(f'git+{address}')}",
        ),
        Fix("If it came from there, fetch it as it was when the code was written.", "compatkit revive"),
    )
    return Cause(event, event.finding("api-mismatch", "warning", [top], message, fixes), Certainty.INFERRED)


def _needed_to_build(event: Event, built: str, needed: str) -> Cause:
    message = f"The build of {built} imports {needed} without declaring it, and builds run in an empty environment."
    fixes = (
        install_fix(f"First install {needed} and the build tools.", [needed, "setuptools", "wheel"]),
        Fix("Then build among them.", f"python -m pip install --no-build-isolation {built}"),
    )
    finding = Finding("build-needs-package", "error", (built, needed), event.quote + message, fixes)
    return Cause(event, finding, Certainty.INFERRED)


def either_way(context: LogContext, suspects: Sequence[str]) -> list[Fix]:
    """Down and up, for when neither the direction nor the boundary is known."""
    first, fixes = suspects[0], []
    if version := context.versions.get(first):
        earlier = Move(first, f"<{version.major}.{version.minor}", "down")
        fixes.append(move_fix(earlier, context.installer, because=" if the code is the older"))
    fixes.append(Fix("If the code is old, go down to the versions of its day.", "compatkit revive"))
    return fixes + [offer(f"If {name} is old, upgrade it.", Upgrade(name), context.installer) for name in suspects[:2]]


def _not_installed(context: LogContext, event: Event, module: str, importer: str | None) -> Cause:
    # The statement may name a module within it, which tells more than a name as short as `rl`.
    imported = re.search(rf"\b{re.escape(module)}\.\w+", event.statement)
    names = distributions_for(context.catalog, imported[0] if imported else module)
    if not names and (surveyed := context.surveyed_modules.get(module)):
        names = (surveyed,)
    provider = context.package_of(imported[0] if imported else module)
    culprits = filter(None, [provider, importer])
    which = Fix("Check that this is the Python that you installed into.", 'python -c "import sys; print(sys.prefix)"')
    if names:
        install = install_fix(f"Install {names[0]}.", names[:1], context.installer)
        message, fixes = f"`{module}` comes from {names[0]}, which is not installed.", [install, which]
    elif address := repository_for(context.catalog, module):
        message = f"`{module}` comes from the repository {address}, and not from the index's package of that name."
        newest = Fix("Or install its newest commit.", f"python -m pip install {quote(f'git+{address}')}")
        fixes = [Fix("Fetch it as it was when the code was written.", "compatkit revive"), newest, which]
    elif provider:
        message = f"`{module}` comes with {provider}, and is not on Python's path."
        fixes = [
            Fix(f"Install {provider} as its instructions say, or put the folder that holds it on PYTHONPATH."),
            which,
        ]
    else:
        # The index may hold something unrelated, or hostile, under an import's name.
        message = f"`{module}` is not on Python's path, and compatkit does not know which package provides it."
        on_path = Fix("If it is part of the project, run from the project's root or put its folder on PYTHONPATH.")
        fixes = [on_path, Fix("Otherwise install the package that the project's instructions name for it."), which]
    if importer:
        message += f" {importer} imports it."
    elif names:
        message += " No version is at fault."
    severity: Severity = "error" if importer or (names and context.environment is not None) else "info"
    finding = event.finding("module-not-installed", severity, culprits, message, fixes)
    return Cause(event, finding, Certainty.INFERRED)


def _mismatch(context: LogContext, event: Event, missing: Missing, suspects: Sequence[str], user: str | None) -> Cause:
    expectant = user if user and user != suspects[0] else "the code"
    others = listing([name for name in suspects if name != expectant], last="or")
    message = (
        f"No rule knows this error. Most likely {expectant} was written for another release of {others}, "
        "and the log does not say whether an older or a newer one."
    )
    fixes = [*either_way(context, suspects), versions_fix(suspects, "See which of them is the older.")]
    if suspects[0] != "python" and context.package_of(missing.owner or missing.name) and "." in missing.dotted:
        fixes.insert(0, Fix("See which releases have it.", f"compatkit history {quote(missing.dotted)}"))
    finding = event.finding("api-mismatch", "warning", suspects, message, fixes)
    return Cause(event, finding, Certainty.INFERRED, is_vague=True)
