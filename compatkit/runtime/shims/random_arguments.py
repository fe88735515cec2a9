"""Arguments that the `random` module no longer takes. The numbers drawn are those of the old Python."""

import functools
import sys
from collections.abc import Sequence, Set

from ..shim import Shim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _replace(module: "Any", method: "Any") -> None:
    original = getattr(module.Random, method.__name__)
    setattr(module.Random, method.__name__, functools.wraps(original)(method))
    # The module's functions are methods that were bound at import.
    setattr(module, method.__name__, getattr(module._inst, method.__name__))


def restore_shuffle(shim: Shim, module: "Any") -> None:
    new_shuffle = module.Random.shuffle

    def shuffle(self: object, x: "Any", random: "Any" = None) -> None:
        if random is None:
            new_shuffle(self, x)
            return
        shim.fire()
        for last in range(len(x) - 1, 0, -1):
            other = int(random() * (last + 1))
            x[last], x[other] = x[other], x[last]

    _replace(module, shuffle)


def restore_arguments(shim: Shim, module: "Any") -> None:
    new_sample, new_seed, new_randrange, new_randint = (
        getattr(module.Random, name) for name in ("sample", "seed", "randrange", "randint")
    )

    def sample(self: object, population: "Any", *arguments: object, **options: object) -> "Any":
        if isinstance(population, Set) and not isinstance(population, Sequence):
            shim.fire()
            population = tuple(population)
        return new_sample(self, population, *arguments, **options)

    def seed(self: object, a: object = None, version: int = 2) -> None:
        if not isinstance(a, (type(None), int, float, str, bytes, bytearray)):
            a = hash(a) % (2 * (sys.maxsize + 1))
            shim.fire()
        new_seed(self, a, version)

    def whole(value: "Any") -> "Any":
        if hasattr(value, "__int__") and not hasattr(value, "__index__") and int(value) == value:
            shim.fire()
            return int(value)
        return value

    def randrange(self: object, start: "Any", stop: "Any" = None, step: "Any" = 1) -> "Any":
        try:
            return new_randrange(self, start, stop, step)
        except TypeError:
            return new_randrange(self, whole(start), whole(stop), whole(step))

    def randint(self: object, a: "Any", b: "Any") -> "Any":
        try:
            return new_randint(self, a, b)
        except TypeError:
            return new_randint(self, whole(a), whole(b))

    for method in (sample, seed, randrange, randint):
        _replace(module, method)
