"""`render` of gym, gymnasium and PettingZoo environments."""

import functools
import inspect
import re
import sys
from types import FunctionType
from typing import Any, Dict, Set

from ...shim import Shim
from ..gym.patching import first_time, on_subclasses
from . import brief, has_display, opengl, report

_ABOUT_THE_DISPLAY = re.compile(r"display|window|opengl|glfw|\b(?:e?gl|glu|glad\w*|osmesa)\b", re.I)
# Height, width and colours of classic control's frames.
_BLANK = (400, 600, 3)
_failed: Set[type] = set()


def install(shim: Shim, module: Any) -> None:
    opengl.stand_by(shim)
    for base in filter(None, (vars(module).get(name) for name in ("Env", "AECEnv", "ParallelEnv"))):
        if first_time(base, "headless"):
            on_subclasses(base, lambda cls: shim.guarded(_guard_class, shim, cls))


def _guard_class(shim: Shim, cls: Any) -> None:
    # gym drew in `_render` up to 0.9, and again in 0.25.
    for name in ("render", "_render"):
        method = vars(cls).get(name)
        if isinstance(method, FunctionType):
            mode = inspect.signature(method).parameters.get("mode")
            if mode or name == "render":
                setattr(cls, name, _guarded(shim, method, mode and str(mode.default)))


def _guarded(shim: Shim, method: Any, default: Any) -> Any:
    # cloudpickle copies this closure with a class defined in __main__, so it refers to importable things only.
    @functools.wraps(method)
    def render(self: Any, *arguments: Any, **keywords: Any) -> Any:
        return call_render(shim, method, default, self, arguments, keywords)

    return render


def call_render(shim: Shim, method: Any, default: Any, env: Any, arguments: Any, keywords: Dict[str, Any]) -> Any:
    if "env" in vars(env) and hasattr(type(env), "unwrapped") and env.unwrapped is not env:
        return method(env, *arguments, **keywords)  # A wrapper; the environment inside answers for itself.
    chosen = getattr(env, "render_mode", None)
    mode = arguments[0] if arguments and isinstance(arguments[0], str) else keywords.get("mode") or chosen or default
    closing = keywords.get("close") or (len(arguments) == 2 and arguments[1] is True)
    if mode not in ("human", "rgb_array", None) or closing:
        return method(env, *arguments, **keywords)
    # The old interface says whether the window is still open.
    skipped = True if default and not chosen else None
    if mode != "rgb_array" and type(env) in _failed:
        return skipped
    if mode == "human" and _only_draws(env, method) and not has_display():
        report(shim, "there is no display, so render() draws nothing.")
        return skipped
    calls = opengl.Inert.calls
    try:
        return method(env, *arguments, **keywords)
    except Exception as error:
        needs_display = opengl.Inert.calls != calls or _ABOUT_THE_DISPLAY.search(brief(error))
        if mode == "rgb_array" and needs_display:
            report(shim, "{} needs OpenGL for rgb_array, so its frames are black.".format(type(env).__name__))
            return sys.modules["numpy"].zeros(_BLANK, "uint8")
        # A `render` without a mode may be a frame that the program needs.
        if mode == "rgb_array" or (mode is None and not needs_display):
            raise
        _failed.add(type(env))
        report(shim, "render() of {} failed and is left out ({}).".format(type(env).__name__, brief(error)))
        return skipped


def _only_draws(env: Any, method: Any) -> bool:
    """Text environments print, and a project's own `render` may log or save. Those are tried."""
    metadata = getattr(env, "metadata", None) or {}
    modes = metadata.get("render_modes") or metadata.get("render.modes") or ()
    return "rgb_array" in modes and "site-packages" in inspect.unwrap(method).__code__.co_filename
