"""The loaders behind `hooks`, kept out of interpreter start-up."""

import os
import sys

from . import hooks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any, Callable

# Not from importlib, which may be the very module that is being imported.
_Spec = type(sys.modules[__name__].__spec__)  # type: Any


def find_elsewhere(name: str, path: "Any", target: "Any", own_finder: object) -> "ModuleSpec | None":
    for finder in list(sys.meta_path):
        if finder is not own_finder and hasattr(finder, "find_spec"):
            spec = finder.find_spec(name, path, target)
            if spec is not None:
                return spec
    return None


def is_empty_namespace(spec: "ModuleSpec") -> bool:
    """Whether `spec` is only folders with no Python file in them."""
    if spec.has_location or not spec.submodule_search_locations:
        return False
    folders = filter(os.path.isdir, spec.submodule_search_locations)
    return not any(file.endswith(".py") for folder in folders for file in os.listdir(folder))


def supplied_spec(name: str, load: "Callable[[], Any]") -> "Any":
    return _Spec(name, _Supplied(load), origin="compatkit shim")


def watched(spec: "Any") -> "Any":
    """`spec`, with a loader that runs the hooks on its name."""
    if spec.loader is not None:
        spec.loader = (_Watcher if hasattr(spec.loader, "exec_module") else _LegacyWatcher)(spec)
    return spec


class _Supplied:
    def __init__(self, load: "Callable[[], Any]") -> None:
        self._load = load

    def create_module(self, spec: "ModuleSpec") -> None:
        return None

    def exec_module(self, placeholder: "Any") -> None:
        # The import system hands out whatever is in sys.modules, so the real module keeps its name and spec.
        sys.modules[placeholder.__name__] = self._load()


class _Proxy:
    def __init__(self, spec: "Any") -> None:
        self._spec = spec
        self._loader = spec.loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(object.__getattribute__(self, "_loader"), name)


class _Watcher(_Proxy):
    def create_module(self, spec: "ModuleSpec") -> "Any":
        hooks.run_before(spec.name)
        return self._loader.create_module(spec)

    def exec_module(self, module: "Any") -> None:
        # Resource readers choose their code by the loader's type, so the module must see the real one.
        self._spec.loader = self._loader
        if getattr(module, "__loader__", None) is self:
            module.__loader__ = self._loader
        try:
            self._loader.exec_module(module)
        except Exception:
            if not hooks.run_rescuers(self._spec.name, module):
                raise
        hooks.run_after(self._spec.name, module)


class _LegacyWatcher(_Proxy):
    """For zipped eggs, whose importer has only `load_module` before Python 3.10."""

    def load_module(self, name: str) -> "Any":
        self._spec.loader = self._loader
        hooks.run_before(name)
        module = self._loader.load_module(name)
        hooks.run_after(name, module)
        return module
