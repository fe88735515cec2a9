"""An environment that compatkit built, and the record inside it of what it was built from."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from compatkit.core.errors import InputError
from compatkit.core.files import write_text
from compatkit.matrix import schema
from compatkit.matrix.evidence import Client

STAMP_NAME = "compatkit.json"


@dataclass(frozen=True)
class Stamp:
    # The lock's digest without its shims, which can change without a reinstall.
    packages: str
    python: str
    installed: tuple[str, ...] = ()
    client: Client | None = None
    client_file: str = ""
    # conda prefixes, and module to the libraries in them that it needs.
    native: tuple[str, ...] = ()
    preload: dict[str, tuple[str, ...]] = field(default_factory=dict)
    runtime: str = ""
    # The digest of the project's scripts and set-up commands.
    additions: str = ""
    # True until the set-up commands have succeeded.
    unfinished: bool = False


@dataclass(frozen=True)
class Environment:
    folder: Path
    stamp: Stamp

    @property
    def scripts(self) -> Path:
        return self.folder / ("Scripts" if os.name == "nt" else "bin")

    @property
    def interpreter(self) -> Path:
        return self.scripts / ("python.exe" if os.name == "nt" else "python")

    @property
    def site_packages(self) -> Path:
        minor = ".".join(self.stamp.python.split(".")[:2])
        return self.folder / ("Lib" if os.name == "nt" else f"lib/python{minor}") / "site-packages"

    @property
    def is_whole(self) -> bool:
        """False until its set-up is done, and once its interpreter or its native libraries have been deleted."""
        return not self.stamp.unfinished and self.interpreter.exists() and all(map(os.path.isdir, self.stamp.native))

    def distributions(self) -> tuple[str, ...]:
        return tuple(sorted(path.name for path in self.site_packages.glob("*.*-info")))

    def packages(self) -> dict[str, Version]:
        """What is there now, which differs from the lock if someone installed by hand."""
        packages: dict[str, Version] = {}
        for folder in self.distributions():
            name, _, rest = folder.rpartition(".")[0].partition("-")
            with suppress(InvalidVersion):
                packages[canonicalize_name(name)] = Version(rest.partition("-")[0])
        return dict(sorted(packages.items()))

    def variables(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """`inherited`, as activating the environment would leave it."""
        tools = [os.path.join(prefix, "bin") for prefix in self.stamp.native]
        path = os.pathsep.join([str(self.scripts), inherited.get("PATH", os.defpath), *tools])
        kept = {name: value for name, value in inherited.items() if name != "PYTHONHOME"}
        return kept | {"PATH": path, "VIRTUAL_ENV": str(self.folder)}

    def save(self) -> None:
        write_text(self.folder / STAMP_NAME, json.dumps({"format": schema.FORMAT, **schema.encode(self.stamp)}))


def read_environment(folder: Path) -> Environment | None:
    """None if compatkit did not build it, or its record is damaged."""
    try:
        return Environment(folder, schema.load_json(Stamp, folder / STAMP_NAME))
    except InputError:
        return None
