"""Telling that a regular expression cannot match, without the cost of compiling it."""

from __future__ import annotations

import re

_TOKEN = re.compile(
    r"(?P<text>(?:(?:[^\\\[()|.^$*+?{]|\\[^\w])(?![*+?{]))+)"  # Plain characters, none of them repeated.
    r"|\\[xuUN0-9]\w*|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{[^}]*\}|.",
    re.DOTALL,
)
_CHANGES_MEANING = re.compile(r"\(\?[a-z]*[ix]|\(\?#")


def may_match(expression: str, text: str) -> bool:
    """False only if each alternative of `expression` has plain words, outside any group, that `text` lacks."""
    if _CHANGES_MEANING.search(expression):
        return True
    depth, possible = 0, True
    for token in _TOKEN.finditer(expression):
        if token[0] in "()":
            depth += 1 if token[0] == "(" else -1
        elif not depth and token[0] == "|":
            if possible:
                return True
            possible = True
        elif not depth and possible and token["text"]:
            possible = (re.sub(r"\\(.)", r"\1", token[0]) if "\\" in token[0] else token[0]) in text
    return possible or depth != 0
