"""Narrowing Python by the code's syntax and by the standard modules that it imports."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from itertools import pairwise

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatkit.infer.draft import Draft, Limit
from compatkit.infer.reach import Level
from compatkit.infer.reason import Reason
from compatkit.infer.sources import text_of
from compatkit.infer.survey import Survey

# Only a file that shows one of these is parsed again, to learn which Python its syntax needs.
_TELLING = re.compile(r":=|, */ *[,)]|\n *match .+:\n|except\*|async *[=,):]")


def by_language(survey: Survey, draft: Draft) -> Draft:
    for specifier, reason in (*_from_syntax(survey), *_from_imports(survey)):
        if survey.has_room(draft, "python", SpecifierSet(specifier)):
            draft = draft.limited("python", Limit(SpecifierSet(specifier), "code", reason))
    return draft


def _from_imports(survey: Survey) -> Iterator[tuple[str, Reason]]:
    for found in (each for each in survey.reach.standard if each.level == Level.CERTAIN):
        for name, since in survey.knowledge.standard_since.items():
            if found.includes(name):
                yield f">={since}", Reason(f"`{name}` came with Python {since}.", found.path, found.line)


def _from_syntax(survey: Survey) -> Iterator[tuple[str, Reason]]:
    for file in survey.reach.files(Level.CERTAIN):
        if file.path.suffix != ".py" or file.syntax != "valid" or not _TELLING.search(text := text_of(file.path)):
            continue
        if error := _syntax_error(text, None):
            # The scan could read it only by renaming `async`.
            yield "<3.7", Reason("`async` is a name here, and a keyword from Python 3.7.", file.path, error.lineno)
            continue
        for python, following in pairwise(list(survey.facts.pythons)[1:]):
            if not (error := _syntax_error(text, (3, Version(python).minor))):
                break
            yield f">={following}", Reason(f"This syntax came with Python {following}.", file.path, error.lineno)


def _syntax_error(text: str, python: tuple[int, int] | None) -> SyntaxError | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse(text, feature_version=python)
    except SyntaxError as error:
        return error
    return None
