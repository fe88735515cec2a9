"""Functions that left the standard library."""

import collections
import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


ArgSpec = collections.namedtuple("ArgSpec", "args varargs keywords defaults")
clock = time.perf_counter if os.name == "nt" else time.process_time


def gcd(a: "Any", b: "Any") -> "Any":
    """Unlike `math.gcd`, it takes fractions and floats, and its sign follows `b`."""
    while b:
        a, b = b, a % b
    return a


def getargspec(func: "Any") -> ArgSpec:
    import inspect

    full = inspect.getfullargspec(func)
    if full.kwonlyargs or full.annotations:
        raise ValueError("Function has keyword-only parameters or annotations, use inspect.signature()")
    return ArgSpec(full.args, full.varargs, full.varkw, full.defaults)


def readfp(parser: "Any", fp: "Any", filename: "str | None" = None) -> None:
    parser.read_file(fp, source=filename)
