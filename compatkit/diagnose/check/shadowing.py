"""A project's own file that Python finds before the package of the same name."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from compatkit.diagnose.check.chosen import Chosen
from compatkit.diagnose.finding import Finding, Fix
from compatkit.diagnose.wording import at, shown
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.imports import distributions_for
from compatkit.project.source.facts import SourceFile

# Folder, then module name, to the file that importing that name from there runs.
LocalModules = dict[Path, dict[str, SourceFile]]


def local_modules(root: Path, files: Sequence[SourceFile]) -> LocalModules:
    """The modules of each folder that a script may be started from: the top one, and any that is not a package."""
    packages = {file.path.parent for file in files if file.path.name == "__init__.py"}
    # A folder that imports go through is a package even without an __init__.py.
    dotted = {
        part for file in files for each in file.imports for part in each.module.split(".")[: None if each.names else -1]
    }
    packages |= {file.path.parent for file in files if file.path.parent.name in dotted}
    modules: LocalModules = {}
    for file in files:
        stem = file.path.parent if file.path.name == "__init__.py" else file.path.with_suffix("")
        if file.path.suffix == ".py" and stem != root and (stem.parent == root or stem.parent not in packages):
            modules.setdefault(stem.parent, {})[stem.name] = file
    return modules


def shadow_findings(
    catalog: Catalog, root: Path, modules: LocalModules, files: Sequence[SourceFile], chosen: Chosen
) -> Iterator[Finding]:
    for folder, named in modules.items():
        for name, module in named.items():
            distributions = distributions_for(catalog, name)
            # Modules that the interpreter loads as it starts cannot be shadowed.
            standard = name in sys.stdlib_module_names and name not in sys.builtin_module_names
            if not distributions and not standard:
                continue
            hidden = f"the {'standard' if standard else 'installed'} `{name}`"
            culprits = distributions[:1] or ("python",)
            fix = Fix(f"Rename {shown(module.path if module.path.stem == name else module.path.parent)}.")
            neighbours = (file for file in files if file.path.parent == folder)
            if wanted := next((use for file in neighbours for use in _not_supplied(file, name, module)), None):
                message = f"This file is imported in place of {hidden}, and lacks {wanted}."
                yield Finding("module-shadowed", "error", culprits, message, (fix,), at(module.path, 1))
            elif folder == root and module.path.stem == name and (standard or chosen.choices.keys() & distributions):
                message = f"Any library that imports {hidden} gets this file instead, if Python starts here."
                yield Finding("module-shadowed", "warning", culprits, message, (fix,), at(module.path, 1))


def _not_supplied(file: SourceFile, name: str, module: SourceFile) -> Iterator[str]:
    """What `file` takes from `name` that the local module does not have, so that the package must be meant."""
    if module.syntax == "broken" or module.names & {"*", "__getattr__"}:
        return
    for use in file.uses:
        top, _, rest = use.name.partition(".")
        attribute = rest.partition(".")[0].removesuffix("()")
        if top != name or not attribute or use.guarded or attribute in module.names or attribute.startswith("__"):
            continue
        if module.path.stem == name or not any(module.path.parent.glob(f"{attribute}*")):
            yield f"`{name}.{attribute}`, which {shown(file.path)} uses on line {use.line}"
