"""The environments in which a rule's probe runs, and a fix carried out in one of them."""

from __future__ import annotations

import os
import shlex
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from compatkit.core import process
from compatkit.core.errors import CompatkitError
from compatkit.core.files import write_text
from compatkit.environment.installed import inspect_environment
from compatkit.index.client import Index
from compatkit.matrix.carla import DEFAULT_PORT
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.imports import rule_versions
from compatkit.matrix.request import name_of
from compatkit.matrix.rules import Proof
from compatkit.matrix.versions import is_old_python
from compatkit.resolve.repairs import find_repair, repaired_wheel
from compatkit.simulators.carla.launch import stand_in_command
from compatkit.smoke.contain import contain, scratch_folder, scratch_variables
from compatkit.smoke.job import Helper, Job
from compatkit.toolchain import conda
from compatkit.toolchain.interpreters import conda_spec, find_interpreter
from compatkit.toolchain.layout import conda_python, environment_python
from compatkit.toolchain.uv import Uv
from compatkit.verify.shell import run_in_shell

# A proof must stay cheap, so a package that would have to be compiled fails at once.
_NO_COMPILER = {"CC": "false", "CXX": "false"}
_BUILD_TOOLS = ("setuptools", "wheel")
_STEP_SECONDS = 900


@dataclass(frozen=True)
class ProbeSetting:
    """A release of the boundary's package, and the command of a fix that is then run among it."""

    release: str
    command: str | None = None
    # A fix that is pasted into the proof's shell instead, and leaves no trace.
    pasted: str = ""


@dataclass(frozen=True)
class ProbeRun:
    passed: bool
    output: str
    versions: dict[str, Version]


@dataclass(frozen=True)
class Boundary:
    """Rules with an equal boundary share its environments."""

    # Empty where the proof compares no releases.
    package: str
    proof: Proof

    @property
    def python(self) -> str:
        return self.proof.python or "{}.{}".format(*sys.version_info)


class CannotRunError(CompatkitError):
    def __init__(self, step: str) -> None:
        super().__init__("fix-not-run", f"A proof cannot run `{step}`.", "Give the proof a shell, with `before`.")


@dataclass
class ProbeEnvironments:
    """The environments of one boundary, made under `folder` when they are first needed."""

    boundary: Boundary
    folder: Path
    catalog: Catalog
    index: Index
    timeout: float
    # uv stands in for pip where a command only names requirements, unless this is set.
    always_pip: bool = False

    def __post_init__(self) -> None:
        self._interpreters: dict[ProbeSetting, Path] = {}
        self._uv = Uv(self.index.settings)
        self._made = 0

    def run(self, probe: str, setting: ProbeSetting, files: Path, *, saves: bool = False) -> ProbeRun:
        """Run `probe` contained, in the folder `files`. One that `saves` gets no shell, which would keep nothing."""
        write_text(script := files / "probe.py", probe)
        pasted, setting, proof = setting.pasted, replace(setting, pasted=""), self.boundary.proof
        if setting not in self._interpreters:
            self._interpreters[setting] = self._create(setting, probe)
        python = self._interpreters[setting]
        environment = inspect_environment(python)
        versions = {**environment.packages, "python": environment.python}
        bytecode = f"-Xpycache_prefix={self.folder.with_name('bytecode')}"
        options = ("-E", "-s") if environment.python.major == 2 else ("-I", bytecode)
        with scratch_folder() as scratch:
            job = Job(
                (str(python), *options, str(script)),
                str(files),
                scratch_variables(os.environ, scratch),
                self._stand_in(versions) if proof.stand_in else (),
                own_network=not proof.online,
            )
            if proof.before is None or saves:
                outcome = contain(job, scratch, self.timeout)
            else:
                outcome = run_in_shell(job, proof, pasted, scratch, self.timeout, self.index.settings)
        if outcome.report.failure:
            raise CompatkitError(*outcome.report.failure, "Try again.")
        if outcome.timed_out:
            message = f"The probe ran for over {self.timeout:g} s on {setting.release or 'its environment'}."
            raise CompatkitError("timed-out", message, "Make it lighter.")
        return ProbeRun(outcome.report.status == 0, outcome.log, versions)

    def _stand_in(self, versions: dict[str, Version]) -> tuple[Helper]:
        """A server of the client's own release."""
        if (client := rule_versions(self.catalog, versions).get("carla")) is None:
            raise CompatkitError("no-carla-client", "The stand-in needs a client.", "Add carla to `with`.")
        return (Helper("stand-in", tuple(stand_in_command(self.catalog, client, DEFAULT_PORT)), port=DEFAULT_PORT),)

    def _create(self, setting: ProbeSetting, probe: str) -> Path:
        if setting.command:
            # The broken environment itself is repaired. It is built anew if another rule needs it later.
            broken = replace(setting, command=None)
            python = self._interpreters.pop(broken, None) or self._create(broken, probe)
            for step in setting.command.split(" && "):
                python = self._carry_out(step, python, probe)
            return python
        name, release = self.boundary.package, setting.release
        wanted = {name_of(other): other for other in self.boundary.proof.with_}
        if name not in ("", "python"):
            extras = ",".join(wanted[name].extras if name in wanted else ())
            wanted[name] = Requirement(f"{name}[{extras}]=={release}")
        proof, minor = self.boundary.proof, release if name == "python" else self.boundary.python
        self._made += 1
        (project := self.folder / str(self._made)).mkdir()
        if proof.simulator or name == "carla":
            return self._resolved(project, minor, wanted)
        if proof.conda or is_old_python(minor):
            specs = [conda_spec(minor), *proof.conda]
            python = conda_python(conda.install(str(project / "env"), specs, " ".join(specs), self.index.settings))
        else:
            interpreter = find_interpreter(minor, self.index.settings)
            python = self._uv.create_environment(project / "env", interpreter, "--clear")
        if wanted:
            self._install(python, list(wanted.values()))
        return python

    def _resolved(self, project: Path, minor: str, wanted: dict[str, Requirement]) -> Path:
        """An environment for what pip alone cannot install: most CARLA clients, and a simulator's binaries."""
        proof, words = self.boundary.proof, ["--no-stack", "--no-shims", "--force", f"--python={minor}"]
        words += [f"--carla={each.specifier}" if name == "carla" else f"--with={each}" for name, each in wanted.items()]
        words += [f"--simulator={proof.simulator}"] if proof.simulator else []
        words += [f"--as-of={proof.as_of}"] if proof.as_of else []
        return self._synced(project, words)

    def _synced(self, project: Path, words: list[str]) -> Path:
        self._compatkit(shlex.join(["compatkit", "resolve", *words]), project, "resolve", *words)
        self._compatkit("compatkit sync", project, "sync")
        return environment_python(project / ".venv")

    def _carry_out(self, step: str, python: Path, probe: str) -> Path:
        """One command of a fix, as a user would paste it. Gives the interpreter to go on with."""
        project = python.parents[2]
        match shlex.split(step):
            case ["python", "-m", "pip", "install", *words] if self._uv_installs(python, words):
                pass
            case ["python", "-m", "pip", *words]:
                if "pip" not in inspect_environment(python).packages:
                    self._uv.check("pip", "install", "--python", python, "pip", doing="install pip")
                self._run_step(step, [python, "-m", "pip", *words], project, _NO_COMPILER)
            case ["compatkit", "shims", *words]:
                self._compatkit(step, project, "shims", *words, "--env", str(python.parents[1]))
            case ["compatkit", "resolve", *words]:
                (project := project / "project").mkdir()
                write_text(project / "main.py", probe)
                write_text(project / "requirements.txt", "".join(f"{each}\n" for each in self.boundary.proof.with_))
                return self._synced(project, words)
            case _:
                raise CannotRunError(step)
        return python

    def _uv_installs(self, python: Path, words: list[str]) -> bool:
        """Whether uv, which is far quicker, did it. If not, pip has the last word."""
        if self.always_pip or any(word.startswith("-") for word in words):
            return False
        return self._uv.run("pip", "install", "--python", python, *words, env=_NO_COMPILER).ok

    def _compatkit(self, step: str, folder: Path, *words: str) -> None:
        matrices = [f"--matrices={source.matrices}" for source in self.catalog.sources[1:]]
        self._run_step(step, [sys.executable, "-m", "compatkit", *words, *matrices], folder, {})

    def _run_step(self, step: str, command: list[str | Path], folder: Path, variables: dict[str, str]) -> None:
        done = process.run(command, cwd=folder, env=os.environ | variables, timeout=_STEP_SECONDS)
        if not done.ok:
            ending = "\n".join(done.stderr.strip().splitlines()[-8:])
            raise CompatkitError("install-failed", f"`{step}` failed:\n{ending}", "Correct the rule's fix.")

    def _install(self, python: Path, wanted: list[Requirement]) -> None:
        lines = {requirement: self._installable(requirement) for requirement in wanted}
        pinned = [requirement for requirement in wanted if requirement.specifier]
        # Overrides, because many breaks lie outside what the other packages declare.
        write_text(overrides := self.folder / "overrides.txt", "".join(f"{lines[pin]}\n" for pin in pinned))
        dates = []
        if as_of := self.boundary.proof.as_of:
            exempt = dict.fromkeys([*_BUILD_TOOLS, *(pin.name for pin in pinned)])
            dates = [f"--exclude-newer={as_of}T23:59:59Z", *(f"--exclude-newer-package={it}=false" for it in exempt)]
        self._uv.check(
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
