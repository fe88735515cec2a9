"""The names that came or went in a package's releases, as `compatkit matrix names` recorded them from its wheels.

A record is a gzipped table. Its first line is JSON: the releases that were read, each with its oldest Python and its
day. Each other line is a name, its kind, its owners, and a run-length code of the releases: `+` serves it, `-` has the
owner and fails, `.` lacks the owner. Names that never failed are left out, since no error can be about them.
"""

from __future__ import annotations

import gzip
import json
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, field
from datetime import date
from functools import cache, cached_property
from itertools import groupby
from pathlib import Path
from typing import Literal

from packaging.utils import canonicalize_name
from packaging.version import Version

from compatkit.core.errors import InputError
from compatkit.matrix.catalog import Catalog

# A `required` parameter is served by the releases that do without it. A `base` has a class as its name, and the
# classes that it inherits from as its owners. A `message` is a phrase of an error, with `+` where it can be raised.
NameKind = Literal["module", "name", "member", "keyword", "required", "id", "base", "message"]

# The owner of what is found in a compiled module, whose classes cannot be told apart.
COMPILED = "*"
# The owner of the keys of a trainer's configuration.
SETTINGS = "config"
_PHRASE = 5

_SUFFIX = ".tsv.gz"


@dataclass(frozen=True)
class Surveyed:
    """A package whose releases are read."""

    # Of these modules and those below them, the source is read. Of the package's others, only the file names.
    modules: tuple[str, ...]
    since: Version = field(default_factory=lambda: Version("0"))
    # Read only the last release of each minor series, where wheels are large and patches change no names.
    minors: bool = False
    # Its classes are in these compiled modules.
    compiled: tuple[str, ...] = ()
    # It refuses keys that its configuration lacks, so those are recorded too.
    settings: bool = False

    def __post_init__(self) -> None:
        if not self.modules or not all(part.isidentifier() for each in self.modules for part in each.split(".")):
            raise ValueError('modules: expected names of modules, such as "ray.rllib".')


@dataclass(frozen=True)
class _SurveyFile:
    packages: dict[str, Surveyed] = field(default_factory=dict)


@dataclass(frozen=True)
class RecordedRelease:
    version: Version
    oldest_python: Version
    day: date | None


@dataclass(frozen=True)
class Lifetime:
    package: str
    kind: NameKind
    owner: str
    name: str
    # One of `+`, `-` and `.` for each release of the record.
    states: str


class NameRecord:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.package = path.name.removesuffix(_SUFFIX)

    @cached_property
    def releases(self) -> list[RecordedRelease]:
        try:
            rows = json.loads(self._table[: self._table.index(b"\n")])["releases"]
            return [
                RecordedRelease(Version(version), Version(python), date.fromisoformat(day) if day else None)
                for version, python, day in rows
            ]
        except (ValueError, KeyError, TypeError) as error:
            raise self._damaged() from error

    @cached_property
    def messages(self) -> set[str]:
        # Rows are sorted by their kind.
        first, last = self._table.find(b"\tmessage\t"), self._table.rfind(b"\tmessage\t")
        rows = self._table[self._table.rfind(b"\n", 0, first) + 1 : last].decode().split("\n") if first > 0 else []
        return {row.partition("\t")[0] for row in rows}

    def named(self, name: str, kind: NameKind) -> list[Lifetime]:
        found: list[Lifetime] = []
        start, key = 0, f"\n{name}\t{kind}\t".encode()
        while (start := self._table.find(key, start)) >= 0:
            start += len(key)
            owners, _, code = self._table[start : self._table.index(b"\n", start)].decode().partition("\t")
            states = "".join(state * int(count) for count, state in re.findall(r"(\d{1,4})([-+.])", code))
            if kind != "base" and len(states) != len(self.releases):
                raise self._damaged()
            found += (Lifetime(self.package, kind, owner, name, states) for owner in owners.split(","))
        return found

    def ids(self, stem: str) -> list[Lifetime]:
        """Every version of an environment's id."""
        names = re.findall(re.escape(f"\n{stem}".encode()) + rb"(-v\d+|)\tid\t", self._table)
        return [each for version in dict.fromkeys(names) for each in self.named(stem + version.decode(), "id")]

    def mentions(self, word: str) -> bool:
        """Whether it is any name or owner here. One that many packages have says nothing of whose it is."""
        forms = (f"{before}{word}{after}" for before, after in ("\n\t", "\t\t", "\t,", ",\t", ",,"))
        return word.encode() in self._table and any(form.encode() in self._table for form in forms)

    def lineage(self, class_name: str) -> list[str]:
        """A class, then all that it has inherited from in any release, nearest first."""
        classes = [class_name]
        for each in classes:
            classes += (base.owner for base in self.named(each, "base") if base.owner not in classes)
        return classes

    @cached_property
    def _table(self) -> bytes:
        try:
            table = gzip.decompress(self.path.read_bytes())
        except (OSError, EOFError, zlib.error) as error:
            raise self._damaged() from error
        if not table.startswith(b"{"):
            raise self._damaged()
        return table + b"\n"

    def _damaged(self) -> InputError:
        advice = f"Write it again with `compatkit matrix names {self.package}`."
        return InputError("malformed-file", f"{self.path} is not a record of names.", advice)


def phrases(text: str) -> list[str]:
    """Each run of a few words, without the case and punctuation that pasting loses."""
    words = re.findall(r"[a-z]+", text.lower())
    return [" ".join(words[start : start + _PHRASE]) for start in range(len(words) - _PHRASE + 1)]


def surveyed_packages(catalog: Catalog) -> dict[str, tuple[Surveyed, Path]]:
    """Each with the place of its record, which is beside the locks of the folder that lists it."""
    return {
        canonicalize_name(name): (package, document.source.lockfiles / "names" / f"{canonicalize_name(name)}{_SUFFIX}")
        for document, file in catalog.documents("names.toml", _SurveyFile)
        for name, package in file.packages.items()
    }


def name_records(catalog: Catalog) -> dict[str, NameRecord]:
    places = ((name, path) for name, (_, path) in surveyed_packages(catalog).items())
    return {name: _record(path, path.stat().st_mtime_ns) for name, path in places if path.is_file()}


@cache
def _record(path: Path, _modified: int) -> NameRecord:
    return NameRecord(path)


def encode_record(releases: Sequence[RecordedRelease], lifetimes: Iterable[Lifetime]) -> bytes:
    """The same releases always give the same bytes."""
    header = json.dumps({"releases": [astuple(release) for release in releases]}, default=str)
    return gzip.compress("\n".join([header, *_rows(lifetimes)]).encode(), mtime=0)


def _rows(lifetimes: Iterable[Lifetime]) -> Iterator[str]:
    def row(each: Lifetime) -> tuple[str, str, str]:
        return each.kind, each.name, each.states

    for (kind, name, states), alike in groupby(sorted(lifetimes, key=row), key=row):
        code = "".join(f"{len(list(run))}{state}" for state, run in groupby(states))
        yield "\t".join([name, kind, ",".join(sorted(each.owner for each in alike)), code])
