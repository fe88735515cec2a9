"""A GitHub Actions matrix for a selection of stacks."""

from __future__ import annotations

from collections.abc import Sequence

from compatkit.core.errors import InputError
from compatkit.matrix.platforms import Platform
from compatkit.matrix.stacks import Stack

MOST_JOBS = 256  # GitHub's limit for one workflow run.

_RUNNERS: dict[Platform, str] = {
    "linux-x86_64": "ubuntu-latest",
    "linux-aarch64": "ubuntu-24.04-arm",
    "windows-x86_64": "windows-latest",
    "macos-arm64": "macos-latest",
}


def github_matrix(stacks: Sequence[Stack], platform: Platform) -> dict[str, list[dict[str, str]]]:
    if len(stacks) > MOST_JOBS:
        raise InputError(
            "too-many-jobs",
            f"{len(stacks)} stacks are selected, and GitHub runs {MOST_JOBS} jobs at most.",
            "Select fewer.",
        )
    jobs = [
        {"stack": stack.name, "os": _RUNNERS[platform], "platform": platform, "python": stack.recipe.python}
        for stack in stacks
    ]
    return {"include": jobs}
