"""Telling code that copes with several versions from code that needs one."""

from __future__ import annotations

import ast
import re
from collections.abc import Container

_BREAKS = {
    *("ImportError", "ModuleNotFoundError", "AttributeError", "TypeError", "ValueError", "NameError"),
    *("Exception", "BaseException", "Error", "DeprecatedEnv", "NameNotFound", "IndexError"),
}
_ABOUT_COMPATIBILITY = re.compile(
    r"(?i:(?<!con)(?<!in)version|(?:^|_)(?:ver|api|compat|legacy|available|installed)(?:_|$))"
    r"|^(?:hasattr|getattr|find_spec|TYPE_CHECKING|platform|PY[23]\w*|(?:IS|HAS|HAVE)_\w+)$"
)


def last_name(node: ast.AST) -> str:
    """`env` for both `env` and `self.env`."""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def catches_breaks(caught: ast.expr | None) -> bool:
    """Whether an `except` clause catches what a missing or changed API raises."""
    return caught is None or any(last_name(node) in _BREAKS for node in ast.walk(caught))


def gives_up(handler: list[ast.stmt]) -> bool:
    """Whether an `except` clause only words the error anew, and the program still ends."""
    last = handler[-1]
    exits = isinstance(last, ast.Expr) and isinstance(last.value, ast.Call) and last_name(last.value.func) == "exit"
    return exits or isinstance(last, ast.Raise)


def is_compatibility_test(test: ast.expr, flags: Container[str]) -> bool:
    """Whether a condition asks about a version, a platform or an attribute, or reads one of `flags` that did."""
    names = filter(None, map(last_name, ast.walk(test)))
    return any(name in flags or _ABOUT_COMPATIBILITY.search(name) for name in names)


def is_flag(value: ast.expr, flags: Container[str]) -> bool:
    """Whether `value` is the answer to such a test, as in `new = gym.__version__ >= "0.26"`."""
    asks = isinstance(value, ast.Call) and last_name(value.func) in ("hasattr", "startswith", "find_spec")
    return (asks or isinstance(value, ast.Compare)) and is_compatibility_test(value, flags)
