"""A wrapper's missing attributes come from the environment inside it, as they did before gymnasium 1.0."""

import sys
from typing import Any

from ...shim import Shim
from .patching import first_time


def install(shim: Shim, core: Any) -> None:
    if forward_attributes(shim, core.Wrapper) and not hasattr(core.Env, "reward_range"):
        core.Env.reward_range = (-float("inf"), float("inf"))
        core.Wrapper.reward_range = _WrappedRewardRange()


def install_on_vectors(shim: Shim, vector: Any) -> None:
    if hasattr(vector, "VectorWrapper"):
        forward_attributes(shim, vector.VectorWrapper)


def forward_attributes(shim: Shim, wrapper: Any) -> bool:
    if hasattr(wrapper, "__getattr__") or not first_time(wrapper, "forwarding"):
        return False

    def __getattr__(self: Any, name: str) -> Any:
        # `set_wrapper_attr` looks for the layer that owns a name, and must not be told that the outermost does.
        asker = sys._getframe(1).f_code.co_name
        if name.startswith("_") or name == "env" or asker in ("set_wrapper_attr", "get_wrapper_attr"):
            raise AttributeError("{!r} object has no attribute {!r}".format(type(self).__name__, name))
        value = getattr(self.env, name)
        shim.fire()
        return value

    wrapper.__getattr__ = __getattr__
    return True


class _WrappedRewardRange:
    def __get__(self, wrapper: Any, owner: Any = None) -> Any:
        return self if wrapper is None else wrapper.env.reward_range
