"""What a whole module shows of the API that it was written for."""

import sys
from types import CodeType, FrameType, FunctionType
from typing import Any, Dict, Iterable, Iterator, List, Optional

from .bytecode import METHODS, Call, Function, nested

# By id, because equal code objects can come from different files. Each value keeps its key's object alive.
_functions: Dict[int, Function] = {}
_files: Dict[str, Optional[CodeType]] = {}


def function(code: CodeType) -> Function:
    if id(code) not in _functions:
        _functions[id(code)] = Function(code)
    return _functions[id(code)]


def package_of(namespace: Dict[str, Any]) -> str:
    return str(namespace.get("__name__")).partition(".")[0]


def is_installed(namespace: Dict[str, Any]) -> bool:
    return "-packages" in str(namespace.get("__file__"))


class Module:
    """The code of the module in which a frame runs."""

    def __init__(self, frame: FrameType) -> None:
        self._namespace = frame.f_globals
        whole = _file_code(frame.f_globals)
        tops = [whole, frame.f_code] if whole else [*_running(frame), *_defined(frame.f_globals)]
        self._codes = [code for top in tops for code in nested(top)]

    def calls(self) -> List[Call]:
        relevant = (code for code in self._codes if METHODS.intersection(code.co_names))
        return [call for code in relevant for call in function(code).calls]

    def step_sizes(self) -> List[int]:
        """How many values the module's own `step` functions return."""
        return [size for code in self._codes if code.co_name == "step" for size in function(code).returned_sizes()]

    def mentions(self, text: str) -> bool:
        return any(text in code.co_consts for code in self._codes)

    def imports(self, package: str) -> bool:
        if _names(self._codes, package):
            return True
        # An earlier notebook cell leaves only the binding, which says nothing once `gym` is the same module.
        module = sys.modules.get(package)
        aliased = sys.modules.get("gym") is module
        return module is not None and not aliased and any(value is module for value in list(self._namespace.values()))

    def package_imports(self, package: str) -> bool:
        """Whether any loaded module of the same library does."""
        prefix = package_of(self._namespace) + "."
        siblings = [module for name, module in list(sys.modules.items()) if (name + ".").startswith(prefix)]
        codes = (_file_code(getattr(module, "__dict__", {})) for module in siblings)
        return _names(filter(None, codes), package)


def _names(codes: Iterable[CodeType], package: str) -> bool:
    return any(name.partition(".")[0] == package for code in codes for name in code.co_names)


def _file_code(namespace: Dict[str, Any]) -> Optional[CodeType]:
    path = namespace.get("__file__")
    if not isinstance(path, str):
        return None
    if path not in _files:
        _files[path] = _load(path, namespace.get("__spec__"))
    return _files[path]


def _load(path: str, spec: Any) -> Optional[CodeType]:
    try:
        if hasattr(getattr(spec, "loader", None), "get_code"):
            loaded: Optional[CodeType] = spec.loader.get_code(spec.name)
            return loaded
        with open(path, "rb") as stream:
            return compile(stream.read(), path, "exec", dont_inherit=True)
    except (ImportError, OSError, SyntaxError, ValueError):  # Gone, or edited since it was started.
        return None


def _running(frame: FrameType) -> Iterator[CodeType]:
    outer: Optional[FrameType] = frame
    while outer:
        if outer.f_globals is frame.f_globals:
            yield outer.f_code
        outer = outer.f_back


def _defined(namespace: Dict[str, Any]) -> Iterator[CodeType]:
    for value in list(namespace.values()):
        for member in list(vars(value).values()) if issubclass(type(value), type) else [value]:
            while type(member) is FunctionType:
                if member.__globals__ is namespace:
                    yield member.__code__
                member = vars(member).get("__wrapped__")
