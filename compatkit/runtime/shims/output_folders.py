"""Git keeps no empty folder, so a fresh clone lacks those that its authors saved their results in."""

import functools
import os
import sys
from typing import Any

from ..shim import ActiveShim


def for_open(shim: ActiveShim, builtins: Any) -> None:
    builtins.open = _before_writing(shim, builtins.open)


def for_pathlib(shim: ActiveShim, pathlib: Any) -> None:
    pathlib.Path.open = _before_writing(shim, pathlib.Path.open)


def for_h5py(shim: ActiveShim, files: Any) -> None:
    files.make_fid = _before_writing(shim, files.make_fid)


def for_torch(shim: ActiveShim, serialization: Any) -> None:
    _prepare(shim, serialization, "save", 1, "f")


def for_pandas(shim: ActiveShim, common: Any) -> None:
    if hasattr(common, "check_parent_directory"):
        _prepare(shim, common, "check_parent_directory", 0, "path")


def for_saver(shim: ActiveShim, saver: Any) -> None:
    _prepare(shim, saver.Saver, "save", 2, "save_path")


def _before_writing(shim: ActiveShim, real: Any) -> Any:
    @functools.wraps(real)
    def opener(file: Any, mode: Any = "r", *arguments: Any, **options: Any) -> Any:
        if isinstance(mode, str) and set(mode) & set("wax"):
            _make_folder(shim, file)
        return real(file, mode, *arguments, **options)

    return opener


def _prepare(shim: ActiveShim, owner: Any, name: str, position: int, keyword: str) -> None:
    real = getattr(owner, name)

    @functools.wraps(real)
    def save(*arguments: Any, **options: Any) -> Any:
        _make_folder(shim, arguments[position] if len(arguments) > position else options.get(keyword))
        return real(*arguments, **options)

    setattr(owner, name, save)


def _make_folder(shim: ActiveShim, file: Any) -> None:
    """A path from the authors' own machine is left to fail."""
    if not (isinstance(file, (str, bytes)) or hasattr(file, "__fspath__")):
        return
    folder = os.path.dirname(os.fsdecode(file))
    if not folder or os.path.lexists(folder) or "://" in folder or folder.startswith("~"):
        return
    homes = tuple(os.path.join(os.path.abspath(home), "") for home in (os.curdir, sys.path[0]))
    if not os.path.isabs(folder) or folder.startswith(homes):
        os.makedirs(folder, exist_ok=True)
        shim.report("a folder that the program saves into was missing, and was made.")
