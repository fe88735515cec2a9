"""`simps`, whose successor treats an even number of samples differently."""

import numpy as np
from scipy.integrate import simpson, trapezoid

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def simps(y: "Any", x: "Any" = None, dx: float = 1.0, axis: int = -1, even: str = "avg") -> "Any":
    y = np.moveaxis(np.asarray(y), axis, -1)
    if x is not None:
        x = np.moveaxis(x, axis, -1) if np.ndim(x) > 1 else np.asarray(x)

    def over(rule: "Any", start: "int | None" = None, stop: "int | None" = None) -> "Any":
        return rule(y[..., start:stop], x=None if x is None else x[..., start:stop], dx=dx)

    if y.shape[-1] % 2:
        return over(simpson)
    first = over(simpson, stop=-1) + over(trapezoid, start=-2)
    last = over(trapezoid, stop=2) + over(simpson, start=1)
    return {"avg": (first + last) / 2, "first": first, "last": last}[even]
