"""Judging source files: the names, keywords and strings that rules know, and modules that hide a package."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from compatkit.diagnose.check.versions import KnownPackage, KnownVersions, broken_rule_finding
from compatkit.diagnose.finding import Finding, Fix
from compatkit.diagnose.simulators import simulator_findings
from compatkit.diagnose.wording import at, shown
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.imports import distributions_for, own_registries, stand_ins
from compatkit.matrix.request import name_of
from compatkit.matrix.rules import CLIENT_OF, Rule, load_rules
from compatkit.project.source.facts import SourceFile, Text, Use

_PATTERN = re.compile(r"(?P<name>.+?)(?:\((?P<keyword>\w+)\))?(?:\[(?P<values>\d+)\])?")
# What people call the result of a factory such as `gym.make`, once it has been passed around.
_ENVIRONMENT = re.compile(r"_?(?:\w+_)?env(?:ironment)?")


# Folder, then module name, to the file that importing that name from there runs.
_LocalModules = dict[Path, dict[str, SourceFile]]


class RuleUse(NamedTuple):
    """A line of source that fails in the releases that have a rule's break."""

    rule: Rule
    line: int
    # What stands there, in words and by name.
    sentence: str
    subject: str
    # It may be something else of the same name.
    doubtful: bool


def source_findings(
    catalog: Catalog, root: Path, files: Sequence[SourceFile], versions_for: Callable[[Path], KnownVersions]
) -> Iterator[Finding]:
    usage, modules = Usage(catalog, files), _local_modules(root, files)
    yield from _shadow_findings(catalog, root, modules, files, versions_for(root))
    for file in files:
        known = versions_for(file.path.parent)
        local = {*modules.get(root, ()), *modules.get(file.path.parent, ())}
        by_rules = list(usage.findings(file, known, local))
        yield from _merged(by_rules, simulator_findings(catalog, file, known))
        if file.syntax == "python2":
            message = "This file is Python 2, which no environment of compatkit's can run."
            yield Finding("python-2", "warning", ("python",), message, (Fix("Port it to Python 3."),), at(file.path))
        elif file.syntax == "broken" and file.path.suffix in (".py", ".ipynb"):
            message = "This file has a syntax error or cannot be read, so it was checked only as far as possible."
            yield Finding("unread-file", "info", (), message, location=at(file.path))


def _merged(by_rules: list[Finding], by_release: list[Finding]) -> Iterator[Finding]:
    """Where a rule and a simulator's data both know a break, the rule has the source and the data the spelling."""
    for finding in by_rules:
        same = [
            each for each in by_release if each.location == finding.location and {*each.culprits} & {*finding.culprits}
        ]
        by_release = [each for each in by_release if each not in same]
        fixes = [fix for each in same for fix in each.fixes if finding.fixes]
        yield replace(finding, fixes=(*fixes, *finding.fixes))
    yield from by_release


def unconcerned_rules(catalog: Catalog, files: Sequence[SourceFile]) -> set[str]:
    """Rules that bite only through something which the code never uses.

    An error stands unless the code uses the package directly, since a library may be using that part for it.
    """
    used = [({each.module for each in file.imports} | {use.name for use in file.uses}, file) for file in files]
    everywhere = {name for names, _ in used for name in names}
    tops = {name.partition(".")[0] for name in everywhere}

    def is_used(part: str, rule: Rule) -> bool:
        if part.startswith("*."):
            return any(name.removesuffix("()").endswith(part[1:]) for name in everywhere)
        if part.partition(".")[0] not in sys.stdlib_module_names:
            return _is_among(part, everywhere)
        # Nearly every project copies or pickles something, so it must be beside the package's objects.
        beside = (file for names, file in used if _is_among(part, names))
        return any(imported_distributions(catalog, [file]) & set(map(name_of, rule.when)) for file in beside)

    return {
        rule.id
        for rule in load_rules(catalog).values()
        if rule.concerns
        and (rule.severity != "error" or tops & {part.partition(".")[0] for part in rule.concerns})
        and not any(is_used(part, rule) for part in rule.concerns)
    }


def _is_among(part: str, names: Collection[str]) -> bool:
    return any(name == part or name.startswith((f"{part}.", f"{part}(")) for name in names)


@dataclass(frozen=True)
class _UsePattern:
    """One of a rule's `uses`."""

    rule: Rule
    name: str
    keyword: str | None
    values: int | None

    def fits(self, use: Use) -> bool:
        return (self.keyword is None or self.keyword in use.keywords) and self.values in (None, use.values)

    @property
    def method(self) -> str:
        return f"*.{self.name.rpartition('.')[2]}"

    @property
    def subject(self) -> str:
        return self.keyword or self.name.rpartition("()")[2].lstrip("*")

    @property
    def sentence(self) -> str:
        name = self.name.rpartition("()")[2].lstrip("*")
        if self.values and "()" not in self.name and not self.name.startswith("*"):
            return f"This `{name}` returns {self.values} values."
        if self.values:
            return f"This line takes {self.values} values from `{name}()`."
        return f"This line passes `{self.keyword}` to `{name}`." if self.keyword else f"This line uses `{name}`."


def imported_distributions(catalog: Catalog, files: Sequence[SourceFile]) -> set[str]:
    """By the names that rules use."""
    others = stand_ins(catalog)
    modules = {each.module for file in files for each in file.imports if not each.module.startswith(".")}
    return {others.get(name, name) for module in modules for name in distributions_for(catalog, module)[:1]}


class Usage:
    """Judges each file of a project, knowing what the others import and supply."""

    def __init__(self, catalog: Catalog, files: Sequence[SourceFile]) -> None:
        self._catalog = catalog
        self._imported = imported_distributions(catalog, files)
        self._provided = {name for file in files for name in file.provides}
        self._called = {use.name for file in files for use in file.uses}
        self._by_name: dict[str, list[_UsePattern]] = {}
        self._by_method: dict[str, list[_UsePattern]] = {}
        self._by_string: dict[str, list[Rule]] = {}
        # A package and its fork register different ids under the same names.
        self._relatives: dict[str, set[str]] = {}
        rules = load_rules(catalog).values()
        listed = {use for rule in rules for use in rule.uses}
        for rule in rules:
            self._index(rule, rule.uses)
            if rule.breaks and (fork := rule.inherited_by):
                original = rule.breaks.name
                renamed = [re.sub(rf"^{re.escape(original)}\.", f"{fork}.", use) for use in rule.uses]
                self._index(rule.as_inherited([fork]), [use for use in renamed if use not in listed])
                self._relatives[original] = self._relatives[fork] = {original, fork}

    def _index(self, rule: Rule, uses: Sequence[str]) -> None:
        for text in rule.strings:
            self._by_string.setdefault(text, []).append(rule)
        for found in filter(None, map(_PATTERN.fullmatch, uses)):
            pattern = _UsePattern(rule, found["name"], found["keyword"], int(found["values"] or 0) or None)
            self._by_name.setdefault(pattern.name, []).append(pattern)
            if "()." in pattern.name:
                self._by_method.setdefault(pattern.method, []).append(pattern)

    def findings(self, file: SourceFile, known: KnownVersions, local: Collection[str]) -> Iterator[Finding]:
        """`local` are the project's own modules that this file would import in place of a package."""
        # What is imported and not declared gets installed by name, at its newest.
        assumed = ("python", *(() if known.complete else self._imported))
        known = known.overridden(
            {name: KnownPackage(name, SpecifierSet()) for name in assumed if name not in known.packages}
        )

        def is_broken(rule: Rule) -> bool:
            # The source says whether it means a package or its fork, and the fork has patterns of its own.
            return not rule.is_inherited(known.packages) and known.breaks(rule)

        reported: set[tuple[str, int]] = set()
        for rule, line, sentence, subject, doubtful in (*self._uses(file, local), *self._strings(file, is_broken)):
            if (rule.id, line) not in reported and is_broken(rule):
                reported.add((rule.id, line))
                place = at(file.path, line)
                finding = broken_rule_finding(rule, self._catalog, known, place, sentence, doubtful=doubtful)
                yield replace(finding, subject=subject)

    def matches(self, file: SourceFile) -> list[RuleUse]:
        """Whatever the versions."""
        return [*self._uses(file, ()), *self._strings(file, lambda _rule: True)]

    def _uses(self, file: SourceFile, local: Collection[str]) -> Iterator[RuleUse]:
        for use in file.uses:
            if not use.guarded and use.name.partition(".")[0] not in local:
                for pattern, doubtful in self._patterns(use, file):
                    if pattern.fits(use):
                        yield RuleUse(pattern.rule, use.line, pattern.sentence, pattern.subject, doubtful)

    def _strings(self, file: SourceFile, is_broken: Callable[[Rule], object]) -> Iterator[RuleUse]:
        for text in file.strings:
            rules = () if text.guarded or text.value in self._provided else self._by_string.get(text.value, ())
            if rules and self._is_provided_for(text, file):
                continue
            broken = {rule.breaks.name for rule in rules if rule.breaks and is_broken(rule)}
            for rule in rules:
                readers = self._readers(rule.breaks.name, file) if rule.breaks else set()
                # It has to be wrong for each package that it may be given to.
                if rule.breaks and rule.breaks.name in readers and readers <= broken:
                    yield RuleUse(rule, text.line, f"This line names `{text.value}`.", text.value, text.listed)

    def _is_provided_for(self, text: Text, file: SourceFile) -> bool:
        """An id in a table of a file that also has another version of it, or one for a registry that is not gym's."""
        task, dash, number = text.value.rpartition("-v")
        if not (dash and number.isdigit()):
            return False
        others = {each.value for each in file.strings if each.value.startswith(f"{task}-v")} - {text.value}
        registries = own_registries(self._catalog)
        is_in_table = any(each.listed for each in file.strings if each.value == text.value)
        return bool(is_in_table and others) or any(each.module in registries for each in file.imports)

    def _readers(self, package: str, file: SourceFile) -> set[str]:
        """Which of a package and its relatives a string in `file` may be meant for."""
        family = self._relatives.get(package, set())
        return family & imported_distributions(self._catalog, [file]) or family & self._imported or {package}

    def _patterns(self, use: Use, file: SourceFile) -> Iterator[tuple[_UsePattern, bool]]:
        """The patterns that name this use, each with whether the object may be of another kind."""
        name = use.name
        while name and name not in self._provided and not name.startswith("*"):
            for pattern in self._by_name.get(name, ()):
                if name == use.name or not (pattern.keyword or pattern.values):
                    yield pattern, self._has_own(pattern, use)
            name = name[:-2] if name.endswith("()") else name.rpartition(".")[0]
        method = f"*.{use.name.rpartition('.')[2]}"
        if method in self._provided or not (use.name.startswith("*") or "()." in use.name):
            return
        for pattern in self._by_name.get(method, ()):
            if _packages(pattern.rule) & {"python", *self._imported}:
                yield pattern, not _packages(pattern.rule) & imported_distributions(self._catalog, [file])
        if _ENVIRONMENT.fullmatch(use.owner) or (".wrappers." in use.name and use.name.endswith(f"(){method[1:]}")):
            for pattern in self._by_method.get(method, ()):
                if self._only_factory(pattern):
                    yield pattern, True

    def _has_own(self, pattern: _UsePattern, use: Use) -> bool:
        """Whether a factory may have returned one of the project's own classes, which has what is asked."""
        return (
            "()." in pattern.name and pattern.method + (f"[{use.values}]" if pattern.values else "") in self._provided
        )

    def _only_factory(self, pattern: _UsePattern) -> bool:
        """Whether the project calls this pattern's factory, and none of those that compete with it."""
        factories = {each.name.partition("()")[0] for each in self._by_method[pattern.method]}
        return factories & self._called == {pattern.name.partition("()")[0]}


def _packages(rule: Rule) -> set[str]:
    return {CLIENT_OF.get(name, name) for name in rule.packages}


def _local_modules(root: Path, files: Sequence[SourceFile]) -> _LocalModules:
    """The modules of each folder that a script may be started from: the top one, and any that is not a package."""
    packages = {file.path.parent for file in files if file.path.name == "__init__.py"}
    # A folder that imports go through is a package even without an __init__.py.
    dotted = {
        part for file in files for each in file.imports for part in each.module.split(".")[: None if each.names else -1]
    }
    packages |= {file.path.parent for file in files if file.path.parent.name in dotted}
    modules: _LocalModules = {}
    for file in files:
        stem = file.path.parent if file.path.name == "__init__.py" else file.path.with_suffix("")
        if file.path.suffix == ".py" and stem != root and (stem.parent == root or stem.parent not in packages):
            modules.setdefault(stem.parent, {})[stem.name] = file
    return modules


def _shadow_findings(
    catalog: Catalog, root: Path, modules: _LocalModules, files: Sequence[SourceFile], known: KnownVersions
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
            elif folder == root and module.path.stem == name and (standard or known.packages.keys() & distributions):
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
