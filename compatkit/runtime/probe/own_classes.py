"""Steps of a project's environments that extend no library's base class."""

import builtins
import functools
import re
import sys
import types

from . import counters, wrapping
from .environments import bases, is_step

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_build_class = builtins.__build_class__
_LIBRARIES = ("<frozen", sys.base_prefix + "/lib/python", sys.base_prefix + "\\Lib")
# A `step` that uses one of these passes the action to another process, which counts it.
_SENDS = {"step_async", "recv", "remote"}


class _Builder:
    @property
    def __call__(self) -> "Any":
        """A property, so that libraries' metaclasses, which look up the stack, find no frame of ours on it."""
        code = sys._getframe(1).f_code
        if "site-packages" in code.co_filename or code.co_filename.startswith(_LIBRARIES):
            return _build_class
        has_step = any("step" in body.co_names for body in code.co_consts if isinstance(body, types.CodeType))
        return _build_and_watch if has_step else _build_class

    def __getattr__(self, name: str) -> "Any":
        return getattr(_build_class, name)


def arm() -> None:
    builtins.__build_class__ = _Builder()


def _build_and_watch(*arguments: "Any", **options: "Any") -> "Any":
    cls = _build_class(*arguments, **options)
    step = vars(cls).get("step") if isinstance(cls, type) else None
    is_candidate = isinstance(step, types.FunctionType) and hasattr(cls, "reset")
    if is_candidate and _SENDS.isdisjoint(step.__code__.co_names) and not any(base in bases for base in cls.__mro__):  # type: ignore[union-attr]
        cls.step = _counted(step)
    return cls


def _counted(original: "Any") -> "Any":
    # cloudpickle copies this closure with a class defined in __main__, so it refers to importable things only.
    @functools.wraps(original)
    def step(*arguments: "Any", **options: "Any") -> "Any":
        return step_and_count(original, arguments, options)

    return step


def step_and_count(function: "Any", arguments: "Any", options: "Any") -> "Any":
    """Here the innermost call counts: the outer one may be an agent's, or may step many environments."""
    before = wrapping.counted_here(counters.STEPS)
    result = function(*arguments, **options)
    if wrapping.counted_here(counters.STEPS) == before and not wrapping.is_inside(counters.STEPS):
        wrapping.count_if(counters.STEPS, _is_transition, (arguments[0] if arguments else None, result), {})
    return result


def _is_transition(owner: "Any", result: "Any") -> bool:
    """Agents, noise and schedules have `step` and `reset` too. An environment says whether its episode is over."""
    if isinstance(result, (tuple, list)) and 2 <= len(result) <= 8:
        has_info = len(result) >= 4 and isinstance(result[-1], dict)
        if has_info or any(map(_is_flag, result[1:])):
            return is_step(owner)
    return result is not None and bool(re.search(r"Env(ironment)?$", type(owner).__name__)) and is_step(owner)


def _is_flag(value: "Any") -> bool:
    if isinstance(value, (dict, list, tuple)):
        return any(map(_is_flag, list(value.values() if isinstance(value, dict) else value)[:1]))
    return isinstance(value, bool) or "bool" in str(getattr(value, "dtype", ""))
