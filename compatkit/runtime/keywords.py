"""Keyword arguments that a function has renamed or dropped."""

import functools
import inspect

from .shim import Shim, follow

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def translate(shim: Shim, module: "Any", path: str, renames: "dict[str, list[str]]") -> None:
    """Pass each old keyword of the function at `path` under the first of its new names that exists, or drop it."""
    parent, _, name = path.rpartition(".")
    try:
        owner = follow(module, parent)
        function = getattr(owner, name)
    except AttributeError:
        return
    parameters = inspect.signature(function).parameters
    # Options that are taken out of **kwargs show only as text in the function's code.
    hidden = inspect.unwrap(function).__code__.co_consts
    changes = {
        old: next((new for new in candidates if new in parameters or new in hidden), None)
        for old, candidates in renames.items()
        if old not in parameters
    }
    if not changes:
        return

    @functools.wraps(function)
    def translated(*arguments: object, **options: object) -> "Any":
        for old in [keyword for keyword in options if keyword in changes]:
            shim.fire()
            value, new = options.pop(old), changes[old]
            if new:
                options.setdefault(new, value)
            else:
                shim.notice("{}({}=) has no equivalent in this release and is ignored.".format(name, old))
        return function(*arguments, **options)

    setattr(owner, name, translated)
