"""The parts of `pkg_resources` that programs use as they run, on top of importlib.metadata."""

import functools
import importlib
import os
import re
import sys

from ..shim import follow, resolve

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class ResolutionError(Exception):
    pass


class DistributionNotFound(ResolutionError):
    pass


class VersionConflict(ResolutionError):
    pass


def _metadata() -> "Any":
    return resolve("importlib.metadata" if sys.hexversion >= 0x03080000 else "importlib_metadata")


_VERSION = re.compile(
    r"v?(?:(?P<epoch>\d+)!)?(?P<release>\d+(?:\.\d+)*)"
    r"(?:[-_.]?(?P<phase>a|b|c|rc|alpha|beta|pre|preview)[-_.]?(?P<pre>\d*))?"
    r"(?:(?:-(?=\d)|[-_.]?(?:post|rev|r)[-_.]?)(?P<post>\d*))?"
    r"(?:[-_.]?dev[-_.]?(?P<dev>\d*))?(?:\+(?P<local>[a-z0-9._-]+))?"
)


@functools.total_ordering
class _Version:
    """PEP 440 order, for an environment that lacks `packaging`."""

    def __init__(self, text: str) -> None:
        match = _VERSION.fullmatch(text.strip().lower())
        if not match:
            raise ValueError("Invalid version: {!r}".format(text))
        self._text = text.strip()
        self.release = tuple(map(int, match["release"].split(".")))
        self.base_version = match["release"]
        pre, post, dev = (None if match[part] is None else int(match[part] or 0) for part in ("pre", "post", "dev"))
        self.is_prerelease = pre is not None or dev is not None
        if pre is not None:
            phase = ({"a": 0, "b": 1}.get(match["phase"][0], 2), pre)
        else:
            phase = (-1 if post is None and dev is not None else 3, 0)
        local = re.findall(r"[a-z0-9]+", match["local"] or "")
        self._key = (
            int(match["epoch"] or 0),
            tuple(map(int, re.sub(r"(\.0+)+$", "", match["release"]).split("."))),
            phase,
            -1 if post is None else post,
            float("inf") if dev is None else dev,
            tuple((1, int(part), "") if part.isdigit() else (0, 0, part) for part in local),
        )

    def __eq__(self, other: object) -> bool:
        return self._key == other._key if isinstance(other, _Version) else NotImplemented

    def __lt__(self, other: object) -> bool:
        return self._key < other._key if isinstance(other, _Version) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key)

    def __str__(self) -> str:
        return self._text


def parse_version(version: str) -> "Any":
    try:
        return resolve("packaging.version:Version")(version)
    except ImportError:
        return _Version(version)


def __getattr__(name: str) -> "Any":
    if name == "packaging":
        resolve("packaging.requirements")  # Loads the submodules that callers expect to find on it.
        return resolve("packaging")
    if name == "working_set":
        return WorkingSet()
    raise AttributeError("the pkg_resources shim has no attribute {!r}; install setuptools<81".format(name))


def safe_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9.]+", "-", name)


class Distribution:
    def __init__(self, found: "Any") -> None:
        self._found = found
        self.project_name = safe_name(found.metadata["Name"])
        self.key = self.project_name.lower()
        self.version = found.version
        self.location = str(found.locate_file(""))

    @property
    def parsed_version(self) -> "Any":
        return parse_version(self.version)

    def __str__(self) -> str:
        return "{} {}".format(self.project_name, self.version)


class WorkingSet:
    def __init__(self) -> None:
        self.by_key = {}  # type: dict[str, Distribution]
        for found in _metadata().distributions():
            if found.metadata and found.metadata.get("Name"):
                distribution = Distribution(found)
                self.by_key.setdefault(distribution.key, distribution)

    def __iter__(self) -> "Any":
        return iter(self.by_key.values())


def get_distribution(dist: str) -> Distribution:
    """A version specifier after the name needs `packaging`."""
    plain = re.sub(r"\s|\[.*?\]", "", dist)
    name = re.split(r"[<>=!~]", plain)[0]
    specifier = plain[len(name) :]
    try:
        found = Distribution(_metadata().distribution(name))
    except _metadata().PackageNotFoundError:
        raise DistributionNotFound("The '{}' distribution was not found".format(dist)) from None
    if specifier and not resolve("packaging.specifiers:SpecifierSet")(specifier).contains(found.version, True):
        raise VersionConflict("{} is installed but {} is required".format(found, dist))
    return found


def require(*requirements: "Any") -> "list[Distribution]":
    """Checks these requirements, but not theirs in turn."""
    groups = (group.splitlines() if isinstance(group, str) else group for group in requirements)
    return [get_distribution(line) for group in groups for line in group if line.strip()]


class EntryPoint:
    def __init__(self, name: str, module_name: str, attrs: "Any" = (), dist: "Distribution | None" = None) -> None:
        self.name, self.module_name, self.attrs, self.dist = name, module_name, tuple(attrs), dist

    @classmethod
    def parse(cls, src: str, dist: "Distribution | None" = None) -> "EntryPoint":
        match = re.fullmatch(r"\s*(.+?)\s*=\s*([\w.]+)\s*(?::\s*([\w.]+))?\s*(?:\[.*\])?\s*", src)
        if not match:
            raise ValueError("EntryPoint must be in 'name=module:attrs [extras]' format", src)
        return cls(match[1], match[2], match[3].split(".") if match[3] else (), dist)

    def resolve(self) -> "Any":
        try:
            return follow(importlib.import_module(self.module_name), ".".join(self.attrs))
        except AttributeError as error:
            raise ImportError(str(error)) from error

    def load(self, require: bool = True) -> "Any":
        return self.resolve()


def _entry_points(dist: Distribution, group: str, name: "str | None") -> "list[EntryPoint]":
    wanted = (entry for entry in dist._found.entry_points if entry.group == group and name in (None, entry.name))
    return [EntryPoint.parse("{}={}".format(entry.name, entry.value), dist) for entry in wanted]


def iter_entry_points(group: str, name: "str | None" = None) -> "Any":
    return (entry for dist in WorkingSet() for entry in _entry_points(dist, group, name))


def load_entry_point(dist: str, group: str, name: str) -> "Any":
    for entry in _entry_points(get_distribution(dist), group, name):
        return entry.load()
    raise ImportError("Entry point {!r} not found".format((group, name)))


def resource_filename(package_or_requirement: str, resource_name: str) -> str:
    module = sys.modules.get(package_or_requirement) or importlib.import_module(package_or_requirement)
    folder = os.path.dirname(module.__file__) if module.__file__ else next(iter(module.__path__))
    return os.path.join(folder, *resource_name.split("/")) if resource_name else folder


def resource_stream(package_or_requirement: str, resource_name: str) -> "Any":
    return open(resource_filename(package_or_requirement, resource_name), "rb")


def resource_string(package_or_requirement: str, resource_name: str) -> "Any":
    with resource_stream(package_or_requirement, resource_name) as stream:
        return stream.read()


def resource_exists(package_or_requirement: str, resource_name: str) -> bool:
    return os.path.exists(resource_filename(package_or_requirement, resource_name))


def resource_isdir(package_or_requirement: str, resource_name: str) -> bool:
    return os.path.isdir(resource_filename(package_or_requirement, resource_name))


def resource_listdir(package_or_requirement: str, resource_name: str) -> "list[str]":
    return os.listdir(resource_filename(package_or_requirement, resource_name))


def declare_namespace(package_name: str) -> None:
    import pkgutil

    package = sys.modules[package_name]
    package.__path__ = pkgutil.extend_path(package.__path__, package_name)
