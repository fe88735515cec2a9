"""What NumPy removed and has no new name for."""

import numpy as np

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def asscalar(a: "Any") -> "Any":
    return a.item()


def alen(a: "Any") -> int:
    try:
        return len(a)
    except TypeError:
        return len(np.array(a, ndmin=1))


def asfarray(a: "Any", dtype: "Any" = np.float64) -> "Any":
    return np.asarray(a, dtype=dtype if np.issubdtype(dtype, np.inexact) else np.float64)


def msort(a: "Any") -> "Any":
    return np.sort(a, axis=0)


def in1d(ar1: "Any", ar2: "Any", assume_unique: bool = False, invert: bool = False, **options: "Any") -> "Any":
    return np.isin(ar1, ar2, assume_unique=assume_unique, invert=invert, **options).ravel()


def issubclass_(arg1: "Any", arg2: "Any") -> bool:
    try:
        return issubclass(arg1, arg2)
    except TypeError:
        return False


def obj2sctype(rep: "Any", default: "Any" = None) -> "Any":
    if isinstance(rep, type) and issubclass(rep, np.generic):
        return rep
    try:
        return (rep.dtype if isinstance(rep, np.ndarray) else np.dtype(rep)).type
    except (TypeError, ValueError):
        return default


def issubsctype(arg1: "Any", arg2: "Any") -> bool:
    return issubclass(obj2sctype(arg1), obj2sctype(arg2))


class _Casts:
    def __getitem__(self, kind: "Any") -> "Any":
        return lambda value: np.asarray(value).astype(obj2sctype(kind))


cast = _Casts()
NINF = -np.inf
PZERO = 0.0
NZERO = -0.0
sctypes = {
    "int": [np.int8, np.int16, np.int32, np.int64],
    "uint": [np.uint8, np.uint16, np.uint32, np.uint64],
    "float": [np.float16, np.float32, np.float64, np.longdouble],
    "complex": [np.complex64, np.complex128, np.clongdouble],
    "others": [bool, object, bytes, str, np.void],
}
