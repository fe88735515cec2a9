"""`__main__` of a process that a notebook spawns.

A notebook has no `if __name__ == "__main__"`, so only its imports, functions, classes and constants are run again.
"""

import ast
import contextlib
import os
from typing import Any, Dict

from . import hosts
from .cells import parse, read_cells
from .running import PATH_VARIABLE

_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# Calls that only make a type or name a device.
_PLAIN_CALLS = ("namedtuple", "device", "is_available", "int", "float", "dict")


def _defines(statement: ast.AST) -> bool:
    if isinstance(statement, (ast.Assign, ast.AnnAssign)):
        called = (node.func for node in ast.walk(statement) if isinstance(node, ast.Call))
        return all(getattr(each, "attr", getattr(each, "id", "")) in _PLAIN_CALLS for each in called)
    return isinstance(statement, _DEFINITIONS)


def _define(path: str) -> Dict[str, Any]:
    namespace: Dict[str, Any] = {"__name__": __name__, "display": hosts.display}
    for cell in read_cells(path):
        with contextlib.suppress(SyntaxError):
            tree = parse(cell)
            for statement in list(filter(_defines, tree.body)):
                tree.body = [statement]
                with contextlib.suppress(Exception):  # It may need what was left out, and may never be used.
                    exec(compile(tree, cell.name, "exec"), namespace)
    return namespace


if __name__ == "__mp_main__":
    globals().update(_define(os.environ[PATH_VARIABLE]))
