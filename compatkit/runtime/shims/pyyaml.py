"""`yaml.load` with no loader."""

import functools
import inspect

from ..shim import Shim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _default_to(shim: Shim, yaml: "Any", loader: "Any") -> None:
    def with_default(real: "Any") -> "Any":
        @functools.wraps(real)
        def load(stream: "Any", Loader: "Any" = None) -> "Any":
            if Loader is None:
                shim.fire()
            return real(stream, Loader or loader)

        return load

    yaml.load, yaml.load_all = with_default(yaml.load), with_default(yaml.load_all)


def default_to_full_loader(shim: Shim, yaml: "Any") -> None:
    if inspect.signature(yaml.load).parameters["Loader"].default is inspect.Parameter.empty:
        _default_to(shim, yaml, yaml.FullLoader)


def default_to_unsafe_loader(shim: Shim, yaml: "Any") -> None:
    # Before this class was added, the default loader was the unsafe one.
    if hasattr(yaml, "UnsafeLoader"):
        _default_to(shim, yaml, yaml.UnsafeLoader)
