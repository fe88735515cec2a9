"""The arguments of pip's and conda's install commands, as scripts, Dockerfiles and READMEs write them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Literal

Kind = Literal["pip", "conda", "editable", "requirements", "constraints"]

_INSTALL = re.compile(
    r"(?:^|[\s!%/\\('\"])"
    r"(?:(pip)[\d.]*(?:\.exe)?(?: +-\S+){0,5} +install|(?:conda|mamba|micromamba) +(?:install|create))\s(.*)"
)
# Quotes hold a command together, so that a marker's semicolon does not end it, unless they hold commands.
_QUOTED = r"""(?<=\s)(?:"(?:(?! install )[^"`]){0,500}"|'(?:(?! install )[^'`]){0,500}')"""
_COMMAND = re.compile(rf"(?:{_QUOTED}|[^&|;`]|(?<=\S)&(?=\w))+")
# A comment, a redirection or a place holder.
_REST = re.compile(r"[#<\[]|\d?>")
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
_PIP_OPTIONS: dict[str, Kind] = {
    **dict.fromkeys(("-r", "--requirement"), "requirements"),
    **dict.fromkeys(("-c", "--constraint"), "constraints"),
    **dict.fromkeys(("-e", "--editable"), "editable"),
}
_CONDA_OPTIONS: dict[str, Kind] = {"--file": "requirements"}
_TAKES_VALUE = re.compile(
    r"-[cCinpt]|--(?:(?:extra-)?index(?:-url|-strategy)?|find-links|trusted-host|target|prefix|root|src|name|channel"
    r"|(?:no|only)-binary|python(?:-version)?|platform|abi|implementation|(?:default-)?timeout|retries|proxy|cert|log"
    r"|cache-dir|upgrade-strategy|progress-bar|exists-action|root-user-action|use-(?:feature|deprecated)|clone|solver"
    r"|(?:install|global|build)-option|config-settings?|group|report)"
)
_SHORT_OPTIONS = re.compile(r"-[qUvIy]*([a-zA-Z])(.*)")
# A variable, a template's slot, or a line's continuation.
_NOT_LITERAL = re.compile(r"[${]|^%|^\\$|^\.\.\.")


def install_arguments(line: str) -> Iterator[tuple[Kind, str]]:
    if "install" not in line and "create" not in line:
        return
    for found in filter(None, map(_INSTALL.search, _COMMAND.findall(line))):
        words = map(_unescaped, takewhile(lambda word: not _REST.match(word), _WORD.findall(found[2])))
        for kind, word in _arguments(words, is_pip=bool(found[1])):
            if word and not _NOT_LITERAL.search(word):
                yield kind, word


def _arguments(words: Iterator[str], *, is_pip: bool) -> Iterator[tuple[Kind, str]]:
    options = _PIP_OPTIONS if is_pip else _CONDA_OPTIONS
    for word in words:
        if not word.startswith("-"):
            yield "pip" if is_pip else "conda", word
            continue
        short = _SHORT_OPTIONS.fullmatch(word)
        option, value = (f"-{short[1]}", short[2]) if short else word.partition("=")[::2]
        if option in options:
            yield options[option], value or next(words, "")
        elif not value and (_TAKES_VALUE.fullmatch(option) or (is_pip and option == "-f")):
            next(words, None)


def _unescaped(word: str) -> str:
    """Also without the quote or bracket that closes what the whole command stands in."""
    word = re.sub(r"\\(?=[\[\]<>])", "", word)
    word = re.sub(r""""([^"]*)"|'([^']*)'|["']""", lambda quoted: quoted[1] or quoted[2] or "", word)
    return word.rstrip(")") if "(" not in word else word
