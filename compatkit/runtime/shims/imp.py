"""The `imp` module, on top of importlib."""

import _imp
import importlib
import os
import sys
import tokenize
from importlib import machinery, util

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


SEARCH_ERROR, PY_SOURCE, PY_COMPILED, C_EXTENSION, PY_RESOURCE, PKG_DIRECTORY, C_BUILTIN, PY_FROZEN = range(8)

reload = importlib.reload
new_module = type(sys)
cache_from_source = util.cache_from_source
source_from_cache = util.source_from_cache
acquire_lock, release_lock, lock_held = _imp.acquire_lock, _imp.release_lock, _imp.lock_held
is_builtin, is_frozen = _imp.is_builtin, _imp.is_frozen


def get_magic() -> bytes:
    return util.MAGIC_NUMBER


def get_tag() -> str:
    return sys.implementation.cache_tag


def get_suffixes() -> "list[tuple[str, str, int]]":
    kinds = (
        (machinery.EXTENSION_SUFFIXES, "rb", C_EXTENSION),
        (machinery.SOURCE_SUFFIXES, "r", PY_SOURCE),
        (machinery.BYTECODE_SUFFIXES, "rb", PY_COMPILED),
    )
    return [(suffix, mode, kind) for suffixes, mode, kind in kinds for suffix in suffixes]


def _load(loader: "Any") -> "Any":
    """A module that is already loaded under this name is run again in place."""
    spec = util.spec_from_file_location(loader.name, loader.path, loader=loader)  # type: Any
    earlier = sys.modules.get(loader.name)
    module = sys.modules[loader.name] = earlier or util.module_from_spec(spec)
    module.__spec__, module.__loader__, module.__file__ = spec, loader, spec.origin
    try:
        loader.exec_module(module)
    except BaseException:
        if earlier is None:
            sys.modules.pop(loader.name, None)
        raise
    return sys.modules[loader.name]


def load_source(name: str, pathname: str, file: object = None) -> "Any":
    return _load(machinery.SourceFileLoader(name, os.fspath(pathname)))


def load_compiled(name: str, pathname: str, file: object = None) -> "Any":
    return _load(machinery.SourcelessFileLoader(name, pathname))


def load_dynamic(name: str, path: str, file: object = None) -> "Any":
    return _load(machinery.ExtensionFileLoader(name, path))


def load_package(name: str, path: str) -> "Any":
    return load_source(name, os.path.join(path, "__init__.py"))


def load_module(name: str, file: object, filename: str, details: "tuple[str, str, int]") -> "Any":
    if details[2] in (C_BUILTIN, PY_FROZEN):
        return importlib.import_module(name)
    loaders = {
        PY_SOURCE: load_source,
        PY_COMPILED: load_compiled,
        C_EXTENSION: load_dynamic,
        PKG_DIRECTORY: load_package,
    }  # type: dict[int, Any]
    if details[2] not in loaders:
        raise ImportError("Don't know how to import {} (type code {})".format(name, details[2]), name=name)
    return loaders[details[2]](name, filename)


def find_module(name: str, path: "list[str] | None" = None) -> "tuple[Any, str | None, tuple[str, str, int]]":
    if path is None and is_builtin(name):
        return None, None, ("", "", C_BUILTIN)
    for folder in sys.path if path is None else path:
        stem = os.path.join(folder, name)
        if os.path.isfile(os.path.join(stem, "__init__.py")):
            return None, stem, ("", "", PKG_DIRECTORY)
        for suffix, mode, kind in get_suffixes():
            if os.path.isfile(stem + suffix):
                # The caller closes it.
                file = tokenize.open(stem + suffix) if kind == PY_SOURCE else open(stem + suffix, mode)  # noqa: SIM115
                return file, stem + suffix, (suffix, mode, kind)
    raise ImportError("No module named {!r}".format(name), name=name)
