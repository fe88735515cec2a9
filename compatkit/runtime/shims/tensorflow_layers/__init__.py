"""The layer functions of TensorFlow 1, built from variables and operations that `tf.compat.v1` still has."""

import sys

from ...aliases import restore
from ...shim import Shim, resolve

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def install(shim: Shim, module: "Any") -> None:
    if sys.modules["tensorflow"].__version__.startswith(("0.", "1.")):
        return
    v1 = module.compat.v1 if module.__name__ == "tensorflow" else module
    if module is not v1:
        restore(shim, module, {"contrib": ".tensorflow_layers.contrib"})
    # It is a wrapper, which ignores a module's `__getattr__`.
    v1.contrib = _Completed(shim, type(sys)("tensorflow.contrib"), ".tensorflow_layers.contrib")
    # From 2.16 these two are loaded from Keras when first used, and Keras 3 does not have them.
    for owner, name, source in ((v1, "layers", "functions"), (v1.nn, "rnn_cell", "cells")):
        if type(vars(owner).get(name)).__name__ == "KerasLazyLoader":
            setattr(owner, name, _Completed(shim, vars(owner)[name], ".tensorflow_layers." + source))


def supply_part(_shim: Shim, name: str) -> "Any":
    return lambda: resolve(".tensorflow_layers.contrib:" + name.rpartition(".")[2])


class _Completed:
    def __init__(self, shim: Shim, real: "Any", source: str) -> None:
        self._shim, self._real, self._source = shim, real, source

    def __getattr__(self, name: str) -> "Any":
        try:
            return getattr(object.__getattribute__(self, "_real"), name)
        except (AttributeError, ImportError):
            if name.startswith("_") or name not in resolve(self._source).__all__:
                raise
        self._shim.fire()
        return getattr(resolve(self._source), name)
