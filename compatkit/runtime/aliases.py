"""Removed names and moved modules, brought back only when a program asks for them."""

import sys

from .shim import Shim, follow, resolve

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

_MISSING = object()


def restore(shim: Shim, owner: "Any", names: "dict[str, Any]") -> None:
    """Give a module or class those of `names` that it lacks; the shim fires when one is used.

    A value is a reference for `resolve`, or a function of no arguments that returns the object. A class gets only
    methods, and there a bare word names another method of the same object.
    """
    if isinstance(owner, type):
        for name, source in names.items():
            if not hasattr(owner, name) and (not _is_sibling(source) or hasattr(owner, source)):
                setattr(owner, name, _method(shim, name, source))
    else:
        absent = {name: source for name, source in names.items() if name not in vars(owner)}
        if absent:
            _module_aliases(owner).names.update({name: (shim, source) for name, source in absent.items()})


def restore_at(shim: Shim, module: "Any", path: str, names: "dict[str, Any]") -> None:
    try:
        owner = follow(module, path)
    except AttributeError:  # This release has no such class, so there is nothing to add to.
        return
    restore(shim, owner, names)


def moved_module(shim: Shim, old: str, new: str, wanted: str) -> "Callable[[], Any] | None":
    """A supplier's answer for `wanted`, which is `old` or lies inside it, now that `old` is called `new`."""
    target = new + wanted[len(old) :]
    if not exists(target):
        return None

    def load() -> "Any":
        module = resolve(target)
        shim.fire()
        return module

    return load


def exists(name: str) -> bool:
    """Whether the module can be imported. This imports its parents, but not the module."""
    if name.startswith("."):
        name = __name__.rpartition(".")[0] + ".shims" + name
    if sys.modules.get(name) is not None:
        return True
    from importlib.util import find_spec

    try:
        return find_spec(name) is not None
    except (ImportError, AttributeError):
        return False


def _fetch(shim: Shim, source: "Any") -> "Any":
    """The replacement, or `_MISSING` where this release has none."""

    def attempt() -> "Any":
        try:
            return [resolve(source) if isinstance(source, str) else source()]
        except (ImportError, AttributeError):
            return None

    found = shim.guarded(attempt)
    if not found:
        return _MISSING
    shim.fire()
    return found[0]


def _method(shim: Shim, name: str, source: "Any") -> "Any":
    """Fires when called, not when looked up: many libraries list a class's members."""

    def method(self: object, *arguments: object, **options: object) -> "Any":
        shim.fire()
        if _is_sibling(source):
            return getattr(self, source)(*arguments, **options)
        return (resolve(source) if isinstance(source, str) else source())(self, *arguments, **options)

    method.__name__ = name
    return method


def _is_sibling(source: "Any") -> bool:
    return isinstance(source, str) and source.isidentifier()


class _ModuleAliases:
    """A module's `__getattr__`, which lets the one that the module had go first."""

    def __init__(self, module: "Any") -> None:
        self.module = module
        self.own = vars(module).get("__getattr__")
        self.names = {}  # type: dict[str, tuple[Shim, Any]]

    def __call__(self, name: str) -> "Any":
        if name in self.names:
            if self._still_served(name):
                self.names.pop(name, None)
            else:
                value = _fetch(*self.names[name])
                if value is not _MISSING:
                    setattr(self.module, name, value)
                    return value
        if self.own is None:
            raise AttributeError("module {!r} has no attribute {!r}".format(self.module.__name__, name))
        return self.own(name)

    def _still_served(self, name: str) -> bool:
        if self.own is None:
            return False
        import warnings

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                self.own(name)
            except (AttributeError, ImportError):
                return False
        return True


def _module_aliases(module: "Any") -> _ModuleAliases:
    present = vars(module).get("__getattr__")
    if isinstance(present, _ModuleAliases):
        return present
    aliases = vars(module)["__getattr__"] = _ModuleAliases(module)
    if sys.hexversion < 0x03070000:  # Python 3.6 ignores a module's own __getattr__.
        # cloudpickle, and so Ray and PARL, know a module only by its exact type.
        methods = {"__getattr__": lambda _, name: aliases(name), "__reduce__": lambda _: (resolve, (module.__name__,))}
        module.__class__ = type("module", (type(module),), methods)
    return aliases
