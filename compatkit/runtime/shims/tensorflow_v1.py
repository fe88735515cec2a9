"""TensorFlow 1 programs on TensorFlow 2."""

import os
import sys

from ..shim import Shim, follow

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def serve_v1(shim: Shim, tensorflow: "Any") -> None:
    """Do what the migration guide asks for: graph mode, and `tf` meaning `tf.compat.v1` in the old code.

    Adding the missing names would not be enough. Some that remain changed meaning: the second argument of
    `tf.nn.dropout` was the share to keep, and is now the share to drop.
    """
    if "Session" in vars(tensorflow) or tensorflow.__version__.startswith(("0.", "1.")):
        return
    v1 = tensorflow.compat.v1
    libraries = os.path.dirname(os.path.dirname(tensorflow.__file__))

    def graph_mode() -> None:
        if not shim.fired:
            shim.fire()
            v1.disable_v2_behavior()
            # Old code tells a placeholder by `type(x) is tf.Tensor`, and a graph's tensors have become a subclass.
            v1.Tensor = getattr(sys.modules["tensorflow.python.framework.ops"], "SymbolicTensor", v1.Tensor)

    def rebind(caller: "dict[str, Any]") -> None:
        """In the caller's whole package or project, where a helper module may use only names that remain."""
        package = _package(caller)
        installed = str(caller.get("__file__")).startswith(libraries)
        for names in [caller, *(vars(module) for module in list(sys.modules.values()) if type(module) is type(sys))]:
            if _package(names) == package if installed else not str(names.get("__file__")).startswith(libraries):
                names.update({name: v1 for name, value in list(names.items()) if value is tensorflow})

    def watch(path: str) -> None:
        module, old = follow(tensorflow, path), follow(v1, path)
        own = vars(module).get("__getattr__")

        def __getattr__(name: str) -> "Any":
            frame = sys._getframe(1)
            # A name that is only text to the caller comes from hasattr: a library asking which TensorFlow this is.
            if name in frame.f_code.co_names and not name.startswith("_") and hasattr(old, name):
                graph_mode()
                rebind(frame.f_globals)
                return getattr(old, name)
            if own is None:
                raise AttributeError("module {!r} has no attribute {!r}".format(module.__name__, name))
            return own(name)

        module.__getattr__ = __getattr__

    for path in ("", *shim.data["namespaces"]):
        watch(path)
    # A variable that is made before the first old name is reached must not be eager.
    mentioned = _names_in(_importer().f_code)
    if "compat" not in mentioned and not mentioned.isdisjoint(shim.data["graph-mode"]):
        graph_mode()


def _package(names: "dict[str, Any]") -> str:
    return str(names.get("__name__")).partition(".")[0]


def _importer() -> "Any":
    frame = sys._getframe()
    while frame.f_back and _package(frame.f_globals) in (_package(globals()), "importlib", "_frozen_importlib"):
        frame = frame.f_back
    return frame


def _names_in(code: "Any") -> "set[str]":
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if isinstance(inner, type(code))))
