"""Running probes in the environments on either side of a boundary."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from compatkit.core.errors import CompatkitError
from compatkit.core.files import write_text
from compatkit.environment.installed import inspect_environment
from compatkit.index.client import Index
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.rules import Proof
from compatkit.resolve.repairs import find_repair, repaired_wheel
from compatkit.smoke.contain import run_contained
from compatkit.toolchain.interpreters import find_interpreter
from compatkit.toolchain.uv import Uv

# A proof must stay cheap, so a package that would have to be compiled fails at once.
_NO_COMPILER = {"CC": "false", "CXX": "false"}
_BUILD_TOOLS = ("setuptools", "wheel")


@dataclass(frozen=True)
class ProbeRun:
    passed: bool
    output: str
    versions: dict[str, Version]


@dataclass(frozen=True)
class Boundary:
    """Rules with an equal boundary share its two environments."""

    package: str
    proof: Proof

    @property
    def python(self) -> str:
        return self.proof.python or "{}.{}".format(*sys.version_info)


class Bench:
    """The environments of one boundary, made under `folder` when they are first needed."""

    def __init__(self, boundary: Boundary, folder: Path, catalog: Catalog, index: Index, timeout: float) -> None:
        self.boundary, self.folder, self.catalog, self.index, self.timeout = boundary, folder, catalog, index, timeout
        self._interpreters: dict[str, Path] = {}

    def run(self, probe: str, release: str) -> ProbeRun:
        if release not in self._interpreters:
            self._interpreters[release] = self._create(release)
        python = self._interpreters[release]
        write_text(script := self.folder / "probe.py", probe)
        outcome = run_contained([python, "-I", script], self.timeout)
        if outcome.report.failure:
            raise CompatkitError(*outcome.report.failure, "Try again.")
        if outcome.timed_out:
            message = f"The probe ran for over {self.timeout:g} s on {release}."
            raise CompatkitError("timed-out", message, "Make it lighter.")
        environment = inspect_environment(python)
        return ProbeRun(outcome.report.status == 0, outcome.log, {**environment.packages, "python": environment.python})

    def _create(self, release: str) -> Path:
        name, uv = self.boundary.package, Uv(self.index.settings)
        wanted: dict[str, Requirement] = {canonicalize_name(other.name): other for other in self.boundary.proof.with_}
        if name != "python":
            extras = ",".join(wanted[name].extras if name in wanted else ())
            wanted[name] = Requirement(f"{name}[{extras}]=={release}")
        interpreter = find_interpreter(release if name == "python" else self.boundary.python, self.index.settings)
        python = uv.create_environment(self.folder / str(Version(release)), interpreter, "--clear")
        if wanted:
            self._install(uv, python, list(wanted.values()))
        return python

    def _install(self, uv: Uv, python: Path, wanted: list[Requirement]) -> None:
        lines = {requirement: self._installable(requirement) for requirement in wanted}
        pinned = [requirement for requirement in wanted if requirement.specifier]
        # Overrides, because many breaks lie outside what the other packages declare.
        write_text(overrides := self.folder / "overrides.txt", "".join(f"{lines[pin]}\n" for pin in pinned))
        dates = []
        if as_of := self.boundary.proof.as_of:
            exempt = dict.fromkeys([*_BUILD_TOOLS, *(pin.name for pin in pinned)])
            dates = [f"--exclude-newer={as_of}T23:59:59Z", *(f"--exclude-newer-package={it}=false" for it in exempt)]
        uv.check(
            *("pip", "install", "--python", python, "--overrides", overrides.as_uri()),
            *dates,
            *lines.values(),
            doing=f"install {' '.join(map(str, wanted))}",
            env=_NO_COMPILER,
        )

    def _installable(self, requirement: Requirement) -> str:
        """The requirement, or the repaired wheel of a release that cannot be installed as published."""
        for clause in requirement.specifier:
            if clause.operator == "==" and not clause.version.endswith("*"):
                version = Version(clause.version)
                if repair := find_repair(self.catalog, canonicalize_name(requirement.name), version):
                    wheel = repaired_wheel(repair, version, self.index)
                    return f"{requirement.name}[{','.join(requirement.extras)}] @ {wheel.as_uri()}"
        return str(requirement)
