"""Keras's old optimizer arguments and generator methods."""

import functools

from ..aliases import exists, restore
from ..shim import Shim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def restore_optimizer_arguments(shim: Shim, keras: "Any") -> None:
    def lenient(initialise: "Any") -> "Any":
        @functools.wraps(initialise)
        def __init__(self: object, *arguments: "Any", **options: "Any") -> None:
            if "lr" in options or "decay" in options:
                shim.fire()
                given = options.pop("learning_rate", arguments[0] if arguments else initialise.__defaults__[0])
                rate, decay = options.pop("lr", given), options.pop("decay", 0)
                if decay:
                    rate = keras.optimizers.schedules.InverseTimeDecay(rate, 1, decay)
                arguments = (rate, *arguments[1:])
            initialise(self, *arguments, **options)

        return __init__

    kinds = {found for found in vars(keras.optimizers).values() if isinstance(found, type)}  # type: Any
    for kind in kinds:
        # Optimizers without update_step are the old ones, which still take these.
        if hasattr(kind, "update_step") and kind.__init__.__code__.co_varnames[1:2] == ("learning_rate",):
            kind.__init__ = lenient(kind.__init__)


def restore_backend_functions(shim: Shim, backend: "Any") -> None:
    """Keras 3 still has them, and exports them only as `tf.keras.backend`."""
    home = "keras.src.legacy.backend"
    if exists(home):
        restore(shim, backend, {name: home + ":" + name for name in shim.data["functions"]["names"].split()})


def _without_workers(options: "dict[str, Any]") -> "dict[str, Any]":
    dropped = ("max_queue_size", "workers", "use_multiprocessing")
    return {name: value for name, value in options.items() if name not in dropped}


def fit_generator(
    model: "Any", generator: "Any", steps_per_epoch: "Any" = None, epochs: int = 1, **options: "Any"
) -> "Any":
    return model.fit(generator, steps_per_epoch=steps_per_epoch, epochs=epochs, **_without_workers(options))


def evaluate_generator(model: "Any", generator: "Any", steps: "Any" = None, **options: "Any") -> "Any":
    return model.evaluate(generator, steps=steps, **{"verbose": 0, **_without_workers(options)})


def predict_generator(model: "Any", generator: "Any", steps: "Any" = None, **options: "Any") -> "Any":
    return model.predict(generator, steps=steps, **{"verbose": 0, **_without_workers(options)})
