"""Asking a package's releases about a missing name that no rule knows."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from compatkit.core import progress
from compatkit.core.errors import CompatkitError
from compatkit.diagnose.finding import Finding, Fix, Upgrade
from compatkit.diagnose.fixes import offer, quote
from compatkit.diagnose.logs.boundaries import bounded, bounds
from compatkit.diagnose.logs.context import Cause, LogContext
from compatkit.diagnose.logs.details import Missing
from compatkit.diagnose.logs.lines import is_installed
from compatkit.index.client import Index
from compatkit.index.history.lookup import ApiName
from compatkit.index.history.search import ApiHistory, ReleaseSpan, find_history, release_has
from compatkit.matrix.ranges import Holds, within

_SECONDS = 20
_MOST_READS = 48


def with_history(context: LogContext, index: Index, cause: Cause, missing: Missing) -> Finding:
    """A finding with the boundary and the direction; the one it was given, if the releases do not settle them."""
    finding = cause.finding
    deadline = time.monotonic() + _SECONDS
    for package, name, is_certain in _places(context, cause, missing):
        seconds = deadline - time.monotonic()
        progress.report(f"Looking for {name} in the releases of {package} (--offline skips this)")
        try:
            history = find_history(index, package, name, most_reads=_MOST_READS if is_certain else 0, seconds=seconds)
        except CompatkitError as error:
            if error.code != "unknown-package":
                note = f" The releases of {package} were not read. {error.message}"
                return replace(finding, message=finding.message + note)
            continue
        states = {span.state for span in history.spans}
        if "present" in states and (len(states) > 1 or is_certain):
            if unimported := _not_imported(context, index, cause, history, name):
                return unimported
            return bounded(context, cause, history, _side(context, index, history, missing))
        # An object may get a member from elsewhere, so only a module's files can show that a name never existed.
        if states == {"absent"} and is_certain and missing.module:
            return _never_there(cause, history)
    return finding


def _places(context: LogContext, cause: Cause, missing: Missing) -> Iterator[tuple[str, ApiName, bool]]:
    """Where to look, and whether the log leaves no doubt that this is the place."""
    keyword = missing.name if missing.kind == "keyword" else None
    parts = tuple((missing.owner if keyword else missing.dotted).split("."))
    if missing.kind in ("arguments", "results") or not all(part.isidentifier() for part in parts):
        return
    package = context.package_of(".".join(parts)) or context.package_at(missing.path)
    paths = [frame.path for frame in cause.event.frames]
    if len(parts) > 1 and package:
        if package != "python":
            yield package, ApiName(parts, keyword, missing.kind == "module"), True
        return
    # An error may give a class or function without its module. The package in the traceback often exports it.
    for library in context.libraries(cause.event)[:1] if not missing.module else ():
        top = next(path for path in reversed(paths) if context.package_at(path) == library)
        module = top.rpartition("-packages/")[2].partition("/")[0].removesuffix(".py")
        if module.isidentifier() and module != parts[0]:
            yield library, ApiName((module, *parts), keyword), False
    # Or it is defined or imported in a file of the traceback.
    files = [path for path in dict.fromkeys(reversed(paths)) if is_installed(path) and path.endswith(".py")]
    for path in files[:2] if missing.kind == "member" and parts[0][:1].isupper() else ():
        inner = path.rpartition("-packages/")[2].removesuffix(".py").removesuffix("/__init__").split("/")
        if (library := context.package_at(path) or "") and inner[1:] and all(map(str.isidentifier, inner)):
            yield library, ApiName((*inner, *parts)), False
    is_local = any(
        f"/{parts[0]}/" in f"/{path.removesuffix('.py')}/" for path in (missing.path, *paths) if not is_installed(path)
    )
    if len(parts) > 1 and parts[0].islower() and parts[0].isascii() and parts[0] != "self" and not is_local:
        yield canonicalize_name(parts[0].strip("_")), ApiName(parts, keyword), False


def _not_imported(
    context: LogContext, index: Index, cause: Cause, history: ApiHistory, name: ApiName
) -> Finding | None:
    """A module's file is no attribute of its package until it is imported, or after the package has deleted it."""
    version = context.versions.get(history.package)
    files = index.releases(history.package).get(version) if version and "no attribute" in cause.event.text else None
    if not files or release_has(index, files, replace(name, is_module=True)) != "present":
        return None
    users = [each for each in context.libraries(cause.event) if each != history.package][:1]
    fixes = [offer(f"Upgrade {user}, which asks for it.", Upgrade(user), context.installer) for user in users]
    fixes.append(Fix(f"Import from `{name}` by name, or upgrade the package whose line this is."))
    message = f"{history.package} {version} has the module `{name}`, but does not offer it as an attribute."
    return cause.event.finding("api-history", "warning", (history.package, *users), message, fixes)


def _side(context: LogContext, index: Index, history: ApiHistory, missing: Missing) -> ReleaseSpan | None:
    """The releases without the name among which the installed one lies, if the log leaves only one such span."""
    lacking = [span for span in history.spans if span.state != "present"]
    if (shown := context.ranges.get(history.package)) is not None:
        lacking = [span for span in lacking if within(shown, SpecifierSet(bounds(span, history))) is not Holds.NEVER]
    parent = tuple(missing.dotted.split(".")[:-1])
    if len(lacking) > 1 and missing.module and parent[1:]:
        # The error shows that the module above the name is there. It is asked of the span's ends.
        releases, module = index.releases(history.package), ApiName(parent, is_module=True)
        with suppress(CompatkitError, OSError):
            lacking = [
                span
                for span in lacking
                if any(release_has(index, releases[end], module) != "absent" for end in (span.first, span.last))
            ]
    return lacking[0] if len(lacking) == 1 else None


def _never_there(cause: Cause, history: ApiHistory) -> Finding:
    everything = history.read == history.releases
    which = "No release" if everything else f"None of the {history.read} releases that were read"
    message = f"{which} of {history.package} has `{history.name}`. It is misspelt, or comes from a fork or a plug-in."
    fixes = [Fix("Check the spelling, and whether the project asks for its own copy of the package.")]
    if not everything:
        fixes.append(Fix("Read the other releases too.", f"compatkit history {quote(history.name)}"))
    finding = replace(cause.finding, rule="api-history", severity="info", fixes=tuple(fixes))
    finding = replace(finding, source=None, proven=None, fix_proven=None, proof_limits=())
    return replace(finding, message=cause.event.quote + message, culprits=() if everything else finding.culprits)
