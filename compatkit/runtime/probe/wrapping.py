"""Counting the calls of a method, in a class and in all its subclasses to come."""

import functools
import threading
import types

from . import counters

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Optional

    # Asked after a call has returned, with the call's arguments: does it count?
    Judge = Optional[Callable[..., object]]

_inside, _counted = threading.local(), threading.local()


def count_calls(cls: "Any", name: str, counter: int, judge: "Judge" = None) -> None:
    original = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
    if not isinstance(original, types.FunctionType) or _is_counted(original):
        return

    # cloudpickle copies this closure with a class defined in __main__, so it refers to importable things only.
    @functools.wraps(original)
    def counted(*arguments: "Any", **options: "Any") -> "Any":
        return call_and_count(original, counter, judge, arguments, options)

    setattr(cls, name, counted)


def _is_counted(function: "Any") -> bool:
    # Not a flag on the function: other decorators would copy that to their own wrappers.
    return call_and_count.__name__ in function.__code__.co_names


def call_and_count(function: "Any", counter: int, judge: "Judge", arguments: "Any", options: "Any") -> "Any":
    """Wrappers and super() nest calls; only the outermost that returns is counted."""
    active = vars(_inside)
    if active.get(str(counter)):
        return function(*arguments, **options)
    active[str(counter)] = True
    try:
        result = function(*arguments, **options)
    finally:
        active[str(counter)] = False
    count_if(counter, judge, arguments, options)
    return result


def count_if(counter: int, judge: "Judge", arguments: "Any", options: "Any") -> None:
    try:
        if judge is None or judge(*arguments, **options):
            counters.add(counter)
            vars(_counted)[str(counter)] = counted_here(counter) + 1
    except Exception:
        pass  # The program must run the same whether or not it can be measured.


def counted_here(counter: int) -> int:
    """By this thread."""
    return int(vars(_counted).get(str(counter), 0))


def is_inside(counter: int) -> bool:
    return bool(vars(_inside).get(str(counter)))


def count_in_subclasses(base: "Any", name: str, counter: int, judge: "Judge" = None) -> None:
    own_hook = vars(base).get("__init_subclass__")

    def on_subclass(cls: "Any", **options: "Any") -> None:
        if own_hook is None:
            super(base, cls).__init_subclass__(**options)
        else:
            own_hook.__func__(cls, **options)
        count_calls(cls, name, counter, judge)

    base.__init_subclass__ = classmethod(on_subclass)  # type: ignore[arg-type]
    existing = type.__subclasses__(base)
    for cls in existing:
        count_calls(cls, name, counter, judge)
        existing += type.__subclasses__(cls)
