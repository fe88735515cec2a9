"""Reading every release of a package, to record which of them have each name."""

from __future__ import annotations

import hashlib
import re
import tempfile
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from packaging.utils import canonicalize_name
from packaging.version import Version

from compatkit.core import progress
from compatkit.core.errors import CompatkitError, InputError
from compatkit.index.client import File, Index
from compatkit.index.history.archives import DAMAGED, modules_in
from compatkit.index.history.outline import Fact, FactKind, compiled_facts, source_facts
from compatkit.index.wheels import admits_python
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.names import (
    SETTINGS,
    Lifetime,
    NameKind,
    RecordedRelease,
    Surveyed,
    encode_record,
    surveyed_packages,
)

_AHEAD = 3
_LARGEST_SOURCE = 4 << 20
_LARGEST_BINARY = 100 << 20
_NOT_OFFERED = re.compile(r"(?:^|\.)(?:tests?|test_\w+|\w+_test|_?vendor\w*|third_?party\w*|__pycache__)(?:\.|$)")
# People import modules from here, but their classes only repeat the names of people's own.
_UNREAD = re.compile(r"\.(?:\w*examples?|benchmarks?|scripts|testing)\.")
_PYTHONS = ["2.7", *(f"3.{minor}" for minor in range(5, 20))]
_DEEPEST_STARS = 4

# Sets of releases are the bits of an integer, the oldest lowest.
_Masks = dict[Fact, int]


@dataclass(frozen=True)
class Survey:
    package: str
    releases: int
    names: int
    # Releases that the index lists but does not serve, or that do not hold the package.
    unread: tuple[Version, ...]


def survey_packages(index: Index, catalog: Catalog, packages: Sequence[str]) -> Iterator[Survey]:
    listed = surveyed_packages(catalog)
    wanted: list[str] = [canonicalize_name(name) for name in packages]
    if unlisted := [name for name in wanted if name not in listed]:
        raise InputError(
            "unknown-package",
            f"No names.toml lists {unlisted[0]}.",
            "Add it to the names.toml of your own matrices, and give that folder with --matrices.",
        )
    for name in wanted or [name for name, (_, path) in listed.items() if not path.is_file()]:
        progress.report(f"Reading the releases of {name}")
        yield survey(index, name, *listed[name])


def survey(index: Index, package: str, plan: Surveyed, target: Path) -> Survey:
    files = _chosen(index.releases(package), plan)
    read: list[File] = []
    # Most files stay the same from one release to the next, and are parsed once.
    facts: dict[tuple[str, bytes], list[Fact]] = {}
    found_in: dict[tuple[str, bytes], int] = defaultdict(int)
    for file, contents in _contents(index, files, plan):
        progress.detail(f"Reading {package} {file.version}")
        for path, content in contents.items():
            key = path, hashlib.sha256(content).digest()
            if key not in facts:
                facts[key] = [fact for fact in _facts(path, content) if plan.settings or fact.owner != SETTINGS]
            found_in[key] |= 1 << len(read)
        read += [file] if contents else []
    if not read:
        message = f"No release of {package} on the index has the module {plan.modules[0]}."
        raise InputError("unknown-package", message, "Correct its entry in names.toml.")
    masks: _Masks = defaultdict(int)
    for key, mask in found_in.items():
        for fact in facts[key]:
            masks[fact] |= mask
    lifetimes = list(_lifetimes(package, _with_starred(dict(masks)), len(read)))
    releases = [RecordedRelease(file.version, _oldest_python(file), file.uploaded) for file in read]
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.tmp")
    draft.write_bytes(encode_record(releases, lifetimes))
    draft.replace(target)
    return Survey(package, len(read), len(lifetimes), tuple(file.version for file in files if file not in read))


def _chosen(releases: dict[Version, list[File]], plan: Surveyed) -> list[File]:
    """Of each final release that is not yanked, the smallest wheel for Python 3; failing that, what there is."""

    def preference(file: File) -> tuple[bool, bool, int]:
        return not file.is_wheel, bool(re.search(r"-(?:cp|py)2\d*-", file.filename)), file.size or 0

    chosen: dict[object, File] = {}
    for version, files in releases.items():
        offered = [file for file in files if file.yanked is None]
        if offered and not version.is_prerelease and version >= plan.since:
            chosen[version.release[:2] if plan.minors else version] = min(offered, key=preference)
    return list(chosen.values())


def _contents(index: Index, files: Sequence[File], plan: Surveyed) -> Iterator[tuple[File, dict[str, bytes]]]:
    """A few releases are fetched while one is parsed."""
    with ThreadPoolExecutor(_AHEAD) as pool:
        coming: deque[Future[dict[str, bytes]]] = deque()
        for position, file in enumerate(files):
            while len(coming) <= _AHEAD and position + len(coming) < len(files):
                coming.append(pool.submit(_fetched, index, files[position + len(coming)], plan))
            yield file, coming.popleft().result()


def _fetched(index: Index, file: File, plan: Surveyed) -> dict[str, bytes]:
    """The package's files by their installed paths. Those whose name is enough come empty."""
    tops = "|".join(re.escape(module.partition(".")[0]) for module in plan.modules)
    root = r"(?:[^/]+\.data/\w+lib/)?" if file.is_wheel else r"[^/]+/(?:src/|lib/|lib3/|python/)?"
    installed = re.compile(rf"{root}((?:{tops})(?:/.*|\.py))")

    def size_to_read(member: str) -> int:
        module = ".".join(_module_of(found[1])) if (found := installed.fullmatch(member)) else ""
        if not member.endswith(".py"):
            return _LARGEST_BINARY if module in plan.compiled else 0
        is_wanted = module in tops.split("|") or any(f"{module}.".startswith(f"{each}.") for each in plan.modules)
        return _LARGEST_SOURCE if is_wanted and not (_UNREAD.search(module) or _NOT_OFFERED.search(module)) else 0

    with tempfile.TemporaryDirectory() as scratch:
        try:
            members = modules_in(index.download(file, Path(scratch, "release")), size_to_read)
            return {found[1]: content for member, content in members if (found := installed.fullmatch(member))}
        except DAMAGED:
            return {}
        except CompatkitError:
            if outage := index.outage():
                raise outage from None
            return {}


def _module_of(path: str) -> tuple[str, ...]:
    *folders, file = path.split("/")
    stem = file.partition(".")[0]
    return tuple(folders) if stem == "__init__" else (*folders, stem)


def _facts(path: str, content: bytes) -> Iterator[Fact]:
    module = _module_of(path)
    if _NOT_OFFERED.search(".".join(module)) or not all(part.isidentifier() for part in module):
        return
    yield Fact("module", "")
    for depth, part in enumerate(module):
        yield Fact("module", ".".join(module[:depth]))
        yield Fact("module", ".".join(module[:depth]), part)
    if path.endswith(".py"):
        text = content.decode("utf-8-sig", "replace")
        yield from source_facts(text, module, is_package=path.endswith("/__init__.py"))
    elif content:
        yield from compiled_facts(content)


def _with_starred(masks: _Masks) -> _Masks:
    """Adds what `from ... import *` brings."""
    stars = _edges(masks, "star")
    exports = _edges(masks, "export")
    for _ in range(_DEEPEST_STARS):
        for module, origins in stars.items():
            for origin, when in origins.items():
                for name, mask in list(exports.get(origin, {}).items()):
                    if brought := mask & when:
                        exports[module][name] = exports[module].get(name, 0) | brought
                        masks[Fact("name", module, name)] = masks.get(Fact("name", module, name), 0) | brought
    return masks


def _edges(masks: _Masks, kind: FactKind) -> dict[str, dict[str, int]]:
    edges: dict[str, dict[str, int]] = defaultdict(dict)
    for fact, mask in masks.items():
        if fact.kind == kind:
            edges[fact.owner][fact.name] = mask
    return edges


def _lifetimes(package: str, masks: _Masks, count: int) -> Iterator[Lifetime]:
    inherits: dict[FactKind, dict[str, dict[str, int]]] = {
        "member": _edges(masks, "base"),
        "keyword": _edges(masks, "passes"),
    }

    def having(fact: Fact, below: tuple[str, ...] = ()) -> int:
        mask = masks.get(fact, 0)
        for base, when in inherits.get(fact.kind, {}).get(fact.owner, {}).items():
            if base not in below and when & ~mask:
                mask |= when & having(fact._replace(owner=base), (*below, fact.owner))
        return mask

    kinds: dict[FactKind, NameKind] = {each: each for each in get_args(NameKind) if each != "base"}
    changed: set[str] = set()
    for fact in masks:
        if not fact.name or fact.kind not in kinds:
            continue
        there = (1 << count) - 1 if fact.kind in ("id", "message") else masks.get(fact._replace(name=""), 0)
        served = there & ~masks[fact] if fact.kind == "required" else having(fact)
        if fact.kind == "name":
            served |= masks.get(fact._replace(kind="module"), 0)
        # An id that every release has still says who registers it.
        if served and (there & ~served or fact.kind == "id"):
            states = "".join("+" if served >> n & 1 else "-" if there >> n & 1 else "." for n in range(count))
            changed.add(fact.owner.partition(".")[0])
            yield Lifetime(package, kinds[fact.kind], fact.owner, fact.name, states)
    yield from _bases(package, inherits["member"], changed)


def _bases(package: str, bases: dict[str, dict[str, int]], changed: Iterable[str]) -> Iterator[Lifetime]:
    """Only those through which a class inherits a change."""
    leading = set(changed)
    while more := {child for child, parents in bases.items() if not leading.isdisjoint(parents)} - leading:
        leading |= more
    for child, parents in bases.items():
        yield from (Lifetime(package, "base", parent, child, "") for parent in parents if parent in leading)


def _oldest_python(file: File) -> Version:
    return Version(next((python for python in _PYTHONS if admits_python(file, python)), _PYTHONS[0]))
