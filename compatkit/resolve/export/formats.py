"""Each format as the files that make it up, the command that installs them, and what it cannot carry."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml

from compatkit.core.files import file_sha256
from compatkit.index.client import Index
from compatkit.matrix.lock import Lock
from compatkit.resolve.export.pylock import render_pylock
from compatkit.toolchain.conda import CHANNEL

WHEELS = "wheels"

_PIP_INSTALL = "python -m pip install --require-hashes -r requirements.txt"


@dataclass(frozen=True)
class Rendered:
    files: dict[str, str]
    install: str
    carries_python: bool = False
    carries_native: bool = False


def requirements(lock: Lock, wheels: Mapping[str, Path], _index: Index) -> Rendered:
    lines = [f"--find-links {WHEELS}"] * bool(wheels)
    for pin in lock.pins:
        hashes = (file_sha256(wheels[pin.name]),) if pin.name in wheels else pin.hashes
        lines.append(dataclasses.replace(pin, hashes=hashes).line.replace(" ", " \\\n    "))
    return Rendered({"requirements.txt": "\n".join(lines) + "\n"}, _PIP_INSTALL)


def pylock(lock: Lock, wheels: Mapping[str, Path], index: Index) -> Rendered:
    return Rendered({"pylock.toml": render_pylock(lock, wheels, WHEELS, index)}, "uv pip install -r pylock.toml")


def conda(lock: Lock, wheels: Mapping[str, Path], index: Index) -> Rendered:
    native = [f"{package.name}={package.version}={package.build}" for package in lock.header.native]
    environment = {
        "name": lock.header.base or "compatkit",
        "channels": [CHANNEL, "nodefaults"],
        "dependencies": [f"python={lock.header.python}", "pip", *native, {"pip": ["-r requirements.txt"]}],
    }
    files = {"environment.yml": yaml.safe_dump(environment, sort_keys=False), **requirements(lock, wheels, index).files}
    return Rendered(files, "conda env create -f environment.yml", carries_python=True, carries_native=True)


def dockerfile(lock: Lock, wheels: Mapping[str, Path], index: Index) -> Rendered:
    """Only the Python version, which the lock has validated, is written into it."""
    files = (conda if lock.header.native else requirements)(lock, wheels, index).files
    # By name, since the export may lie in a project's folder.
    copy = ["WORKDIR /opt/lock", f"COPY {' '.join(files)} ./", *[f"COPY {WHEELS} {WHEELS}"] * bool(wheels)]
    if lock.header.native:
        create = "RUN conda env create --prefix /opt/env -f environment.yml && conda clean --all --yes"
        compiler = "RUN apt-get update && apt-get install --yes --no-install-recommends build-essential"
        steps = ["FROM condaforge/miniforge3", *[compiler] * bool(lock.header.from_source), *copy, create]
        # The image's .bashrc activates `base`, whose Python would come first in a shell.
        steps += ['RUN echo "conda activate /opt/env" >> ~/.bashrc', "ENV PATH=/opt/env/bin:$PATH"]
    else:
        # The slim image has no compiler.
        image = f"python:{lock.header.python}" + ("" if lock.header.from_source else "-slim")
        steps = [f"FROM {image}", *copy, f"RUN {_PIP_INSTALL} --no-cache-dir"]
    machine = "arm64" if lock.header.platform.endswith("aarch64") else "amd64"
    files = {"Dockerfile": "\n".join([*steps, "WORKDIR /work"]) + "\n", **files}
    return Rendered(files, f"docker build --platform linux/{machine} .", carries_python=True, carries_native=True)


FORMATS: dict[str, Callable[[Lock, Mapping[str, Path], Index], Rendered]] = {
    "requirements": requirements,
    "pylock": pylock,
    "conda": conda,
    "dockerfile": dockerfile,
}
