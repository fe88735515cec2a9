"""Import hooks. Nothing here imports a module before the program does, and no failing callback stops an import."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any, Callable

    Callback = Callable[[Any], Any]

# Where shims and their triggers are. A contained run brings some of its own.
homes = []  # type: list[str]
# Where each shim that fires leaves a file. Read once, because a program may clear its environment.
records = []  # type: list[str]

_before = {}  # type: dict[str, list[Callback]]
_after = {}  # type: dict[str, list[Callback]]
_suppliers = {}  # type: dict[str, list[Callback]]
_rescuers = {}  # type: dict[str, list[Callback]]
_supplied = {}  # type: dict[str, Callback]
_searching = set()  # type: set[str]
_said = set()  # type: set[str]


def after_import(name: str, callback: "Callback") -> None:
    """Call `callback(module)` once, when `name` has been imported; at once if it already has."""
    module = sys.modules.get(name)
    if module is None:
        _register(_after, name, callback)
    else:
        guarded("a hook on " + name, callback, module)


def before_missing_name(name: str, callback: "Callback") -> None:
    """As `after_import`, but a loaded module waits until a name is missed, which keeps start-up short."""
    module = sys.modules.get(name)  # type: Any
    if module is None or "__getattr__" in vars(module) or sys.hexversion < 0x03070000:
        after_import(name, callback)
        return
    waiting = [callback]

    def __getattr__(attribute: str) -> "Any":
        if not waiting:  # The callback may have chained its own __getattr__ to this one.
            raise AttributeError("module {!r} has no attribute {!r}".format(name, attribute))
        guarded("a hook on " + name, waiting.pop(), module)
        return getattr(module, attribute)

    module.__getattr__ = __getattr__


def before_builtin(name: str, callback: "Callback") -> None:
    """As `after_import` of `builtins`, but it waits for the first call of one function, which keeps start-up short."""
    setattr(sys.modules["builtins"], name, _Builtin(name, callback))


class _Builtin:
    """Like the function that it replaces, it is pickled by name, and is no method when a class keeps it."""

    def __init__(self, name: str, callback: "Callback") -> None:
        self.__name__, self.__module__, self._waiting = name, "builtins", [callback]
        # The callback gets a copy, because by then the program may have wrapped the function in its turn.
        self._copy = type(sys)("builtins")
        setattr(self._copy, name, getattr(sys.modules["builtins"], name))

    def __call__(self, *arguments: object, **options: object) -> "Any":
        if self._waiting and sys._getframe(1).f_globals.get("__name__") != "site":
            guarded("a hook on " + self.__name__, self._waiting.pop(), self._copy)
        return getattr(self._copy, self.__name__)(*arguments, **options)

    def __reduce__(self) -> str:
        return self.__name__


def before_import(name: str, callback: "Callback") -> None:
    """Call `callback(name)` once, when `name` has been found and is about to be loaded."""
    _register(_before, name, callback)


def supply(name: str, supplier: "Callback") -> None:
    """Stand in for the module `name` if nothing else provides it.

    `supplier(full_name)` gives None to decline, or a function of no arguments that returns the module: looking for a
    module is not yet importing it. The supplier of a package is asked first for each of its submodules too.
    """
    _register(_suppliers, name, supplier)


def rescue(suffix: str, callback: "Callback") -> None:
    """When a module whose name ends in `suffix` raises as it is imported, call `callback(module)` as that is handled.

    If the callback returns true it has finished the module, and the import succeeds.
    """
    _register(_rescuers, suffix, callback)


def say_once(message: str) -> None:
    """Not `warnings.warn`: programs silence that, or turn it into an error."""
    if message not in _said and sys.stderr is not None:
        _said.add(message)
        sys.stderr.write("compatkit: " + message + "\n")


def guarded(what: str, function: "Callable[..., Any]", *arguments: object) -> "Any":
    try:
        return function(*arguments)
    except Exception as error:
        say_once("{} failed and was skipped ({}: {})".format(what, type(error).__name__, error))
        return None


def _register(table: "dict[str, list[Callback]]", name: str, callback: "Callback") -> None:
    table.setdefault(name, []).append(callback)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def _run_before(name: str) -> None:
    for callback in _before.pop(name, ()):
        guarded("a hook on " + name, callback, name)


def _run_after(name: str, module: object) -> None:
    # Some modules put another object in their place.
    module = sys.modules.get(name, module)
    for callback in _after.pop(name, ()):
        guarded("a hook on " + name, callback, module)


def _run_rescuers(name: str, module: object) -> bool:
    callbacks = [callback for suffix in _rescuers if name.endswith(suffix) for callback in _rescuers[suffix]]
    return any(guarded("a hook on " + name, callback, module) for callback in callbacks)


class _HookFinder:
    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        inherited = _supplied.get(name.rpartition(".")[0]) if _supplied else None
        hooked = name in _after or name in _before or name in _suppliers or name.endswith(tuple(_rescuers))
        if not (inherited or hooked) or name in _searching:
            return None
        from . import loaders

        _searching.add(name)  # Other hooks search sys.meta_path too, and would come back here.
        try:
            # A search of a supplied package's path would load a second copy of a module under the old name.
            spec = None if inherited else loaders.find_elsewhere(name, path, target, self)
            # A bare folder of the same name, such as one that holds a project's configs, is not the module.
            if spec is None or (name in _suppliers and loaders.is_empty_namespace(spec)):
                for supplier in _suppliers.get(name, []) + ([inherited] if inherited else []):
                    load = guarded("a hook on " + name, supplier, name)
                    if load:
                        _supplied[name] = supplier
                        spec = loaders.supplied_spec(name, load)
                        break
        finally:
            _searching.discard(name)
        return loaders.watched(spec, _run_before, _run_after, _run_rescuers) if spec else None


_FINDER = _HookFinder()
