"""Solving with uv, and asking it which files belong to a set of pins."""

from __future__ import annotations

import dataclasses
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import tomli
from packaging.utils import canonicalize_name
from packaging.version import Version

from compatkit.core.folders import cache_folder
from compatkit.index.settings import IndexSettings
from compatkit.index.wheels import NEWEST_GLIBC
from compatkit.matrix.platforms import Platform
from compatkit.resolve.backend import Problem, Solution, Unsolvable, read_solution, write_inputs, write_lines
from compatkit.toolchain.interpreters import find_interpreter
from compatkit.toolchain.uv import Uv, failure_text

_MANYLINUX = f"manylinux_{NEWEST_GLIBC.major}_{NEWEST_GLIBC.minor}"
_TARGETS: dict[Platform, str] = {
    "linux-x86_64": f"x86_64-{_MANYLINUX}",
    "linux-aarch64": f"aarch64-{_MANYLINUX}",
    "windows-x86_64": "x86_64-pc-windows-msvc",
    "macos-arm64": "aarch64-apple-darwin",
}
_UNREADABLE = re.compile(r"^WARN `([\w.-]+)==([\w.!+]+)` has (?:invalid|inconsistent|an invalid)", re.MULTILINE)


@dataclass(frozen=True)
class Artifacts:
    """The files of one pin that the target can use, as file name to hash."""

    wheels: dict[str, str]
    sdist: str | None


class UvBackend:
    def __init__(self, settings: IndexSettings) -> None:
        self._uv = Uv(settings)
        self._interpreters: dict[str, Path] = {}
        self._artifacts: dict[tuple[str, Platform], dict[tuple[str, Version], Artifacts]] = {}

    def solve(self, problem: Problem) -> Solution:
        options = [f"--only-binary={name}" for name in problem.wheels_only]
        options += [f"--find-links={wheel.parent.as_uri()}" for wheel in problem.wheels]
        if problem.as_of:
            # A bare date would be read in the local time zone.
            options.append(f"--exclude-newer={problem.as_of}T23:59:59Z")
            options += [f"--exclude-newer-package={name}={problem.cutoff(name)}T23:59:59Z" for name in problem.later]
        with tempfile.TemporaryDirectory(dir=cache_folder("work")) as scratch:
            requirements, constraints, build, pins = write_inputs(problem, Path(scratch))
            options += [f"--constraints={constraints.as_uri()}", f"--build-constraints={build.as_uri()}"]
            stderr = self._compile(problem, requirements, pins, "--annotation-style=line", *options)
            unreadable = tuple((canonicalize_name(name), Version(v)) for name, v in _UNREADABLE.findall(stderr))
            return dataclasses.replace(read_solution(pins), unreadable=unreadable)

    def artifacts(self, problem: Problem, versions: Mapping[str, Version]) -> dict[str, Artifacts]:
        """Not limited by date: wheels are often added to a release long after it came out."""
        known = self._artifacts.setdefault((problem.python, problem.platform), {})
        if new := {name: version for name, version in versions.items() if (name, version) not in known}:
            known |= {(name, new[name]): files for name, files in self._listed(problem, new).items()}
        return {name: known[name, version] for name, version in versions.items() if (name, version) in known}

    def _listed(self, problem: Problem, versions: Mapping[str, Version]) -> dict[str, Artifacts]:
        with tempfile.TemporaryDirectory(dir=cache_folder("work")) as scratch:
            pins = write_lines(Path(scratch, "pins.in"), (f"{name}=={version}" for name, version in versions.items()))
            build = write_lines(Path(scratch, "build.txt"), problem.build_constraints)
            pylock = Path(scratch, "pylock.toml")
            self._compile(problem, pins, pylock, "--no-deps", f"--build-constraints={build.as_uri()}")
            packages = tomli.loads(pylock.read_text("utf-8")).get("packages", [])
        return {
            package["name"]: Artifacts(
                {
                    wheel.get("name") or (wheel.get("url") or wheel["path"]).rpartition("/")[2]: digest
                    for wheel in package.get("wheels", ())
                    if (digest := wheel.get("hashes", {}).get("sha256"))
                },
                package.get("sdist", {}).get("hashes", {}).get("sha256"),
            )
            for package in packages
        }

    def _compile(self, problem: Problem, source: Path, target: Path, *options: str) -> str:
        if problem.python not in self._interpreters:
            # uv runs it to learn the dependencies of source releases.
            self._interpreters[problem.python] = find_interpreter(problem.python, self._uv.settings)
        done = self._uv.run(
            *("pip", "compile", source, "--output-file", target, "--no-header", "--no-sources"),
            *("--python", self._interpreters[problem.python], "--python-platform", _TARGETS[problem.platform]),
            *options,
            # Only in this log does uv admit that it skipped a release.
            # The target is uv's default, which the user's shell must not change.
            env={"RUST_LOG": "uv_resolver=warn", "MACOSX_DEPLOYMENT_TARGET": "13.0"},
            config={
                "dependency-metadata": [
                    {"name": each.package, "version": str(version), "requires-dist": list(map(str, each.requires))}
                    for each in problem.metadata
                    for version in each.versions
                ]
            },
        )
        if not done.ok:
            raise Unsolvable(failure_text(done.stderr))
        return done.stderr
