"""Solving with pip-tools, which has to run under the target interpreter."""

from __future__ import annotations

import dataclasses
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date
from pathlib import Path

from packaging.version import Version

from compatkit.core import process, progress
from compatkit.core.errors import InputError
from compatkit.core.files import remove_tree
from compatkit.core.folders import cache_folder
from compatkit.core.locks import exclusive
from compatkit.index.client import Index, unreachable
from compatkit.index.wheels import admits_python
from compatkit.matrix.platforms import host_platform
from compatkit.resolve.backend import Problem, Solution, Unsolvable, read_solution, write_inputs
from compatkit.resolve.releases import released, usable_releases
from compatkit.resolve.uv_backend import UvBackend
from compatkit.toolchain.interpreters import find_interpreter
from compatkit.toolchain.layout import environment_python
from compatkit.toolchain.uv import Uv


def date_bound(index: Index, name: str, cutoff: date) -> str:
    """A constraint that allows only the releases that were out on that day."""
    releases = index.releases(name)
    early = [version for version, files in releases.items() if (released(files) or cutoff) <= cutoff]
    # A bound that names a pre-release would invite pip to take one.
    newest = max(early, key=lambda version: (not version.is_prerelease, version), default=Version("0"))
    # A fix to an old series can be later than a newer release.
    late = (f",!={version}" for version in releases if version < newest and version not in early)
    return f"{name}<={newest.public}{''.join(late)}"


class PipToolsBackend:
    def __init__(self, index: Index) -> None:
        self._index = index

    def solve(self, problem: Problem) -> Solution:
        """pip-tools knows no dates, so each pin that is too new becomes an upper bound, until none is left."""
        if problem.platform != host_platform():
            raise InputError(
                "usage",
                f"pip-tools can solve only for this machine, not for {problem.platform}.",
                "Leave out --resolver.",
            )
        names = [*problem.preferences, *(requirement.name for requirement in problem.requirements)]
        # Each round takes pip minutes. Knowing which packages to bound, if not their versions, makes one enough.
        with suppress(Unsolvable):
            names += UvBackend(self._index.settings).solve(problem).versions if problem.as_of else ()
        bounds = self._date_bounds(problem, list(dict.fromkeys(names)))
        while True:
            solution = self._compile(dataclasses.replace(problem, constraints=(*problem.constraints, *bounds.values())))
            found = self._date_bounds(problem, [name for name in solution.versions if name not in bounds])
            if not found:
                return solution
            bounds |= found

    def _date_bounds(self, problem: Problem, names: list[str]) -> dict[str, str]:
        if problem.as_of is None:
            return {}
        with ThreadPoolExecutor(8) as pool:
            bounds = pool.map(lambda name: date_bound(self._index, name, problem.cutoff(name) or date.max), names)
            return dict(zip(names, bounds, strict=True))

    def _compile(self, problem: Problem) -> Solution:
        python = self._tool(problem.python)
        with tempfile.TemporaryDirectory(dir=cache_folder("work")) as scratch:
            requirements, constraints, build, pins = write_inputs(problem, Path(scratch))
            requirements.write_text(f"-c {constraints.name}\n{requirements.read_text('utf-8')}", encoding="utf-8")
            done = process.run(
                [
                    *(python, "-m", "piptools", "compile", requirements.name, "--output-file", pins.name),
                    *("--allow-unsafe", "--no-header", "--annotation-style=line", "--no-emit-index-url"),
                    *("--no-emit-find-links", "--cache-dir", cache_folder("pip-tools") / "cache"),
                ],
                env=self._variables(problem, build),
                cwd=Path(scratch),
            )
            if done.ok:
                return read_solution(pins)
        if "Failed to establish a new connection" in done.stderr:
            raise unreachable("pip got no connection.")
        said = done.stderr.partition("Traceback (most recent call last):")[0].strip() or done.stderr
        raise Unsolvable("\n".join(said.splitlines()[-20:]))

    def _variables(self, problem: Problem, build: Path) -> dict[str, str]:
        settings = self._index.settings
        links = [*settings.find_links, *(wheel.parent.as_uri() for wheel in problem.wheels)]
        chosen = {
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": settings.index_url,
            "PIP_EXTRA_INDEX_URL": " ".join(settings.extra_index_urls),
            "PIP_FIND_LINKS": " ".join(links),
            "PIP_NO_INDEX": "1" if settings.no_index or settings.offline else None,
            "PIP_CERT": settings.cert,
            "PIP_CLIENT_CERT": settings.client_cert,
            "PIP_PROXY": settings.proxy,
            "PIP_TRUSTED_HOST": " ".join(settings.trusted_hosts),
            "PIP_ONLY_BINARY": ",".join(problem.wheels_only),
            "PIP_BUILD_CONSTRAINT": build.as_uri(),
            "PIP_TOOLS_RESOLVER": "backtracking",
        }
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "PYTHON"))}
        return inherited | {name: value for name, value in chosen.items() if value}

    def _tool(self, python: str) -> Path:
        folder = cache_folder("pip-tools") / python
        with exclusive(folder):
            if not ((folder / "ready").exists() and environment_python(folder).exists()):
                progress.report(f"Installing pip-tools for Python {python}")
                remove_tree(folder)
                uv = Uv(self._index.settings)
                interpreter = uv.create_environment(folder, find_interpreter(python, uv.settings))
                # pip-tools uses pip's internals, so it needs a pip that is not newer than itself.
                releases = usable_releases(self._index, "pip-tools").values()
                days = [released(files) for files in releases if admits_python(files[0], python)]
                dated = [f"--exclude-newer={days[-1]}T23:59:59Z"] if days and days[-1] else []
                uv.check("pip", "install", "--python", interpreter, *dated, "pip-tools", doing="install pip-tools")
                (folder / "ready").touch()
        return environment_python(folder)
