"""Changing classes in place, so that `isinstance`, pickles and `type(env)` stay as they were."""

import functools
import inspect
import sys
from types import FunctionType, ModuleType
from typing import Any, Callable, Dict, FrozenSet, NamedTuple, Set, Tuple

_done: Set[Tuple[int, str]] = set()
_made: Dict[Tuple[str, str], Any] = {}


class Parameters(NamedTuple):
    names: FrozenSet[str]
    any_keyword: bool


def parameters(method: Any) -> Parameters:
    found = list(inspect.signature(method).parameters.values())[1:]
    named = [one.name for one in found if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)]
    return Parameters(frozenset(named), any(one.kind is one.VAR_KEYWORD for one in found))


def first_time(target: object, job: str) -> bool:
    """Where `gym` is gymnasium a module is announced under both names, and some shims include others."""
    fresh = (id(target), job) not in _done
    _done.add((id(target), job))
    return fresh


def root_of(module: Any) -> Any:
    return sys.modules[module.__name__.partition(".")[0]]


def on_subclasses(base: Any, prepare: Callable[[Any], None]) -> None:
    """Call `prepare` on every subclass of `base`, present and future."""
    earlier = vars(base).get("__init_subclass__")

    def __init_subclass__(cls: Any, **options: Any) -> None:
        (earlier.__get__(None, cls) if earlier else super(base, cls).__init_subclass__)(**options)
        prepare(cls)

    base.__init_subclass__ = classmethod(__init_subclass__)  # type: ignore[arg-type]
    pending = base.__subclasses__()
    while pending:
        cls = pending.pop(0)
        prepare(cls)
        pending += type.__subclasses__(cls)


def definer(cls: Any, name: str) -> Any:
    return next((parent for parent in cls.__mro__ if name in vars(parent)), None)


def adapt(cls: Any, base: Any, name: str, adapter: Callable[[Any], Any]) -> None:
    """Put `adapter(method)` around a method that `cls` defines, or gets from a mixin that is no `base`."""
    owner = definer(cls, name)
    if owner is None or (owner is not cls and issubclass(owner, base)):
        return
    method = vars(owner)[name]
    if isinstance(method, FunctionType) and getattr(method, "_compatkit_adapter", None) is not method:
        adapted: Any = functools.wraps(method)(adapter(method))
        # Itself, not a flag: `functools.wraps` would copy a flag to a function that needs adapting.
        adapted._compatkit_adapter = adapted
        setattr(cls, name, adapted)


def mixed(mixin: type, base: type, home: str) -> Any:
    """`mixin` on gym's or gymnasium's `base`, as a class that pickle finds in the module `home`."""
    key = (home, mixin.__name__)
    if key not in _made:
        _made[key] = type(mixin.__name__, (mixin, base), {"__module__": home, "__doc__": mixin.__doc__})
    return _made[key]


def package_under(instance: object, mixin: type) -> Any:
    """The package on whose base class `mixed` put `mixin`."""
    made = next(cls for cls in type(instance).__mro__ if mixin in cls.__bases__)
    return sys.modules[made.__module__.partition(".")[0]]


def module_of(name: str, **members: Any) -> ModuleType:
    """A module for a supplier to hand out; the same one each time."""
    if (name, "") not in _made:
        module = _made[name, ""] = ModuleType(name)
        vars(module).update(members)
    made: ModuleType = _made[name, ""]
    return made


def real_name(name: str) -> str:
    """`name` under gymnasium, if that is what `gym` stands for."""
    root, dot, rest = name.partition(".")
    return sys.modules[root].__name__ + dot + rest
