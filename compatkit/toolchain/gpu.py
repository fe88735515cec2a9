"""The machine's NVIDIA GPUs, and whether a lock's frameworks are too old for them."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.version import Version

from compatkit.core import process
from compatkit.core.errors import CompatkitError
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.packages import GpuGeneration, load_facts
from compatkit.matrix.request import name_of


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: Version


def find_gpus() -> tuple[Gpu, ...]:
    """Each model once. There are none without a working driver, or where CUDA_VISIBLE_DEVICES hides them all."""
    program = shutil.which("nvidia-smi")
    if program is None or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return ()
    try:
        done = process.run([program, "--query-gpu=name,compute_cap", "--format=csv,noheader"], timeout=10)
    except CompatkitError:
        return ()
    rows = re.findall(r"^(.+), *(\d+\.\d+)\s*$", done.stdout, re.M)
    return tuple(dict.fromkeys(Gpu(name.strip(), Version(capability)) for name, capability in rows))


def gpu_warnings(catalog: Catalog, packages: Mapping[str, Version], gpus: Iterable[Gpu]) -> list[str]:
    warnings = []
    for gpu in gpus:
        reached = [each for each in load_facts(catalog).gpu if each.capability <= gpu.capability]
        if generation := max(reached, key=lambda each: each.capability, default=None):
            warnings += [
                f"{need.name} {version} predates this machine's {gpu.name} (compute capability {gpu.capability}), "
                f"and will fail, stall or fall back on the CPU. The GPU takes {need}; "
                "to do without it, set CUDA_VISIBLE_DEVICES=-1."
                for need in generation.needs
                if (version := packages.get(name_of(need))) and _predates(version, need, generation)
            ]
    return warnings


def _predates(version: Version, need: Requirement, generation: GpuGeneration) -> bool:
    # A build such as +cu113 names its own CUDA. One for the CPU or another maker's GPUs leaves this one alone.
    if cuda := re.match(r"cu(\d+)(\d)", version.local or ""):
        return Version(f"{cuda[1]}.{cuda[2]}") < generation.cuda
    return version.local is None and not need.specifier.contains(version, prereleases=True)
