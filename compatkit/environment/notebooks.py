"""A notebook as a command."""

from __future__ import annotations

from collections.abc import Sequence


def runnable(command: Sequence[str]) -> tuple[str, ...]:
    """`command`, or if it is `x.ipynb` or `python x.ipynb`, one that runs the notebook in a compatkit environment."""
    words = command[1:] if command and command[0].rstrip("0123456789.") in ("python", "ipython") else command
    if words and words[0].lower().endswith(".ipynb"):
        return ("python", "-m", "compatkit_runtime.notebook", *words)
    return tuple(command)
