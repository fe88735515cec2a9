"""Calls that torch refuses or whose defaults it changed."""

import functools
import inspect

from ..shim import Shim, resolve

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def restore_linear_algebra(shim: Shim, torch: "Any") -> None:
    def restored(name: str) -> "Any":
        def function(*arguments: object, **options: object) -> "Any":
            shim.fire()
            return resolve(".torch_linalg:" + name)(*arguments, **options)

        function.__name__ = name
        return function

    for name in ("solve", "symeig", "lstsq", "matrix_rank"):
        # The real ones were native. What is left in Python only raises.
        if not inspect.isbuiltin(getattr(torch, name, None)):
            setattr(torch, name, restored(name))
            if name != "matrix_rank":
                setattr(torch.Tensor, name, restored(name))


def accept_verbose(shim: Shim, schedulers: "Any") -> None:
    def lenient(initialise: "Any") -> "Any":
        limit = len(inspect.signature(initialise).parameters)

        @functools.wraps(initialise)
        def __init__(*arguments: object, **options: object) -> None:
            # It came last, and subclasses pass it on by position.
            if "verbose" in options or len(arguments) == limit + 1:
                shim.fire()
                options.pop("verbose", None)
                arguments = arguments[:limit]
            initialise(*arguments, **options)

        return __init__

    base = getattr(schedulers, "LRScheduler", None)  # type: Any
    if base is None or "verbose" in inspect.signature(base.__init__).parameters:
        return
    kinds = {found for found in vars(schedulers).values() if isinstance(found, type) and issubclass(found, base)}  # type: Any
    for kind in kinds:
        if "__init__" in vars(kind):
            kind.__init__ = lenient(kind.__init__)


def load_any_pickle(shim: Shim, torch: "Any") -> None:
    if not hasattr(torch.serialization, "_default_to_weights_only"):
        return
    real_load = torch.load

    @functools.wraps(real_load)
    def load(*arguments: object, **options: object) -> "Any":
        if options.get("weights_only") is None:
            shim.fire()
            options["weights_only"] = False
        return real_load(*arguments, **options)

    torch.load = torch.serialization.load = load
