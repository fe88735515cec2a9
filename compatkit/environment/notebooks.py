"""A notebook as a command."""

from __future__ import annotations

import re
from collections.abc import Sequence


def runnable(command: Sequence[str]) -> tuple[str, ...]:
    """`command`, or if it is `x.ipynb` or `python x.ipynb`, one that runs the notebook in a compatkit environment."""
    words = command[1:] if command and re.fullmatch(r"i?python[\d.]*", command[0]) else command
    if words and words[0].lower().endswith(".ipynb"):
        return ("python", "-m", "compatkit_runtime.notebook", *words)
    return tuple(command)
