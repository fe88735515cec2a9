"""Array constructors that NumPy made stricter. Only a call that has already failed is treated differently."""

import functools
import sys
import warnings

from ..shim import Shim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Lenient:
    """Stands for a built-in function, so it is not a Python function: those turn into methods inside a class."""

    def __init__(self, name: str, function: "Any") -> None:
        functools.update_wrapper(self, function)
        self.__module__ = "numpy"
        self.name = name
        self.function = function
        self.retries = []  # type: list[tuple[Shim, str, Any]]

    def __reduce__(self) -> str:
        return self.name

    def __call__(self, *arguments: "Any", **options: "Any") -> "Any":
        try:
            return self.function(*arguments, **options)
        except ValueError as error:
            caller = sys._getframe(1).f_globals.get("__name__", "").partition(".")[0]
            for shim, complaint, retry in self.retries:
                if complaint in str(error) and caller not in shim.data.get("expect-the-error", {}):
                    result = retry(self, *arguments, **options)
                    shim.fire()
                    return result
            raise


def _retry_on(shim: Shim, numpy: "Any", name: str, complaint: str, retry: "Any") -> None:
    if not isinstance(getattr(numpy, name), _Lenient):
        setattr(numpy, name, _Lenient(name, getattr(numpy, name)))
    getattr(numpy, name).retries.append((shim, complaint, retry))


def _refuses(function: "Any", *arguments: object, **options: object) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            function(*arguments, **options)
        except ValueError:
            return True
    return False


def copy_when_needed(shim: Shim, numpy: "Any") -> None:
    def retry(array: _Lenient, *arguments: "Any", **options: "Any") -> "Any":
        return array(*arguments, **dict(options, copy=None))

    if _refuses(numpy.array, [0], copy=False):
        _retry_on(shim, numpy, "array", "Unable to avoid copy", retry)


def allow_ragged(shim: Shim, numpy: "Any") -> None:
    def retry(array: _Lenient, object: "Any", dtype: "Any" = None, *arguments: "Any", **options: "Any") -> "Any":
        if dtype is not None:  # This was always an error, and so it stays.
            return array.function(object, dtype, *arguments, **options)
        return array(object, "O", *arguments, **options)

    if _refuses(numpy.array, [[0], []]):
        for name in ("array", "asarray", "asanyarray"):
            _retry_on(shim, numpy, name, "inhomogeneous shape", retry)


def read_binary_strings(shim: Shim, numpy: "Any") -> None:
    def retry(_failed: _Lenient, string: "Any", dtype: "Any" = float, count: int = -1, sep: str = "") -> "Any":
        # frombuffer alone would give a read-only view.
        return numpy.frombuffer(string.encode() if isinstance(string, str) else string, dtype, count).copy()

    if _refuses(numpy.fromstring, b"0", "u1"):
        _retry_on(shim, numpy, "fromstring", "binary mode", retry)
