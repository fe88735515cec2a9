"""Judging a project's source files, each against the versions that apply to its folder."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from compatkit.diagnose.check.carla_source import carla_source_findings
from compatkit.diagnose.check.chosen import Chosen
from compatkit.diagnose.check.shadowing import local_modules, shadow_findings
from compatkit.diagnose.check.usage import Usage
from compatkit.diagnose.finding import Finding, Fix
from compatkit.diagnose.wording import at
from compatkit.matrix.catalog import Catalog
from compatkit.project.source.facts import SourceFile


def source_findings(
    catalog: Catalog, root: Path, files: Sequence[SourceFile], chosen_for: Callable[[Path], Chosen]
) -> Iterator[Finding]:
    usage, modules = Usage(catalog, files), local_modules(root, files)
    yield from shadow_findings(catalog, root, modules, files, chosen_for(root))
    for file in files:
        chosen = chosen_for(file.path.parent)
        local = {*modules.get(root, ()), *modules.get(file.path.parent, ())}
        by_rules = list(usage.findings(file, chosen, local))
        yield from _merged(by_rules, list(dict.fromkeys(carla_source_findings(catalog, file, chosen))))
        if file.syntax == "python2":
            message = "This file is Python 2, which no environment of compatkit's can run."
            yield Finding("python-2", "warning", ("python",), message, (Fix("Port it to Python 3."),), at(file.path))
        elif file.syntax == "broken" and file.path.suffix in (".py", ".ipynb"):
            message = "This file has a syntax error or cannot be read, so it was checked only as far as possible."
            yield Finding("unread-file", "info", (), message, location=at(file.path))


def _merged(by_rules: list[Finding], by_release: list[Finding]) -> Iterator[Finding]:
    """Where a rule and CARLA's release data both know a break, the rule has the source and the data the spelling."""
    for finding in by_rules:
        same = [
            each for each in by_release if each.location == finding.location and {*each.culprits} & {*finding.culprits}
        ]
        by_release = [each for each in by_release if each not in same]
        fixes = [fix for each in same for fix in each.fixes if finding.fixes]
        yield replace(finding, fixes=(*fixes, *finding.fixes))
    yield from by_release
