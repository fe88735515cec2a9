"""The cells, one after another, as the program `__main__`."""

import ast
import contextlib
import importlib.machinery
import inspect
import os
import sys
import traceback
import types
from typing import Any, Dict, List

from ..hooks import say_once
from . import hosts
from .cells import FLAGS, Cell, NotANotebook, parse, read_cells
from .folders import Folders
from .shell import Shell

PATH_VARIABLE = "COMPATKIT_NOTEBOOK"
_HERE = os.path.dirname(__file__)
# Replacing a module in sys.modules must not free the globals of its running code.
_launcher = sys.modules["__main__"]


def main(notebook: str, arguments: List[str]) -> None:
    path = os.path.abspath(notebook)
    try:
        cells = read_cells(path)
    except NotANotebook as error:
        say_once(str(error))
        sys.exit(2)
    folder = os.path.dirname(path)
    folders = Folders(folder)
    os.chdir(folder)
    if any("chdir" in cell.source for cell in cells):
        os.chdir = folders.chdir  # type: ignore[assignment]
    sys.argv, os.environ[PATH_VARIABLE] = [path, *arguments], path
    sys.path[:1] = ["", folder]
    hosts.use_text_progress_bars()
    namespace = _new_main(folders)
    try:
        for cell in cells:
            _run_cell(cell, namespace)
    except Exception as error:
        _print_traceback(error)
        sys.exit(1)


def _new_main(folders: Folders) -> Dict[str, Any]:
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    # multiprocessing runs this module in each process that it spawns.
    module.__spec__ = importlib.machinery.ModuleSpec(__name__.rpartition(".")[0] + ".definitions", None)
    shell = Shell(vars(module), folders)
    vars(module).update(_shell=shell, get_ipython=lambda: shell, display=hosts.display)
    return vars(module)


def _run_cell(cell: Cell, namespace: Dict[str, Any]) -> None:
    tree = parse(cell)
    hosts.stand_in_for_imports(tree)
    last = tree.body.pop().value if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    _evaluate(compile(tree, cell.name, "exec", FLAGS), namespace)
    value = _evaluate(compile(ast.Expression(last), cell.name, "eval", FLAGS), namespace) if last else None
    if value is not None and not cell.source.rstrip().endswith(";"):
        with contextlib.suppress(Exception):  # Jupyter too goes on when a value cannot be shown.
            hosts.display(value)


def _evaluate(code: types.CodeType, namespace: Dict[str, Any]) -> Any:
    value = eval(code, namespace)
    if code.co_flags & inspect.CO_COROUTINE:
        import asyncio

        return asyncio.run(value)
    return value


def _print_traceback(error: Exception) -> None:
    """Without the runner's own frames. Python's default hook would look for the cells' lines on disk."""
    frames = error.__traceback__
    while frames and os.path.dirname(frames.tb_frame.f_code.co_filename) == _HERE:
        frames = frames.tb_next
    sys.stdout.flush()
    traceback.print_exception(type(error), error, frames)
