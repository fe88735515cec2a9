"""Environments and wrappers that define `_step`, `_reset` and so on, which gym's base classes once called."""

import functools
from typing import Any

from ...shim import Shim
from .callers import is_own
from .patching import first_time, on_subclasses, parameters

_CORE = ("step", "reset")
_TRANSFORMS = ("observation", "reward", "action", "reverse_action")
_OTHERS = ("seed", "render", "close")


def install(shim: Shim, core: Any) -> None:
    if "_step" not in vars(core.Env) and first_time(core, "underscore"):
        on_subclasses(core.Env, lambda cls: shim.guarded(_publish, shim, core, cls))


def _publish(shim: Shim, core: Any, cls: Any) -> None:
    if is_own(cls):
        return
    wraps = issubclass(cls, core.Wrapper)
    # In a class that has the public methods, `_seed` and `_render` are only its helpers.
    if any(not is_own(getattr(cls, name)) and not _is_published(cls, name) for name in _CORE):
        return
    names = [name for name in _CORE + _OTHERS if _lacks_public(cls, name)]
    names += [name for name in _TRANSFORMS if wraps and hasattr(cls, name) and _lacks_public(cls, name)]
    if not set(names).isdisjoint(_CORE + _TRANSFORMS) or _is_published(cls, "step"):
        for name in names:
            setattr(cls, name, _forwarder(shim, name, getattr(cls, "_" + name)))
        if "render" in names and "close" not in names and "close" in parameters(cls._render).names:
            cls.close = _close_window


def _lacks_public(cls: Any, name: str) -> bool:
    private, public = getattr(cls, "_" + name, None), getattr(cls, name, None)
    if not callable(private) or is_own(private):
        return False
    return public is None or is_own(public)


def _is_published(cls: Any, name: str) -> bool:
    return hasattr(getattr(cls, name), "_compatkit_underscore")


def _forwarder(shim: Shim, name: str, private: Any) -> Any:
    @functools.wraps(private, assigned=("__doc__", "__module__"))
    def public(self: Any, *arguments: Any, **keywords: Any) -> Any:
        shim.fire()
        return getattr(self, "_" + name)(*arguments, **keywords)

    public.__name__ = name
    vars(public)["_compatkit_underscore"] = True
    return public


def _close_window(env: Any) -> None:
    env._render(mode="human", close=True)
