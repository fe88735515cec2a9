"""Blueprint ids that CARLA renamed. The id that was asked for always goes first."""

import functools
from fnmatch import fnmatchcase

from ..shim import Shim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Matches(list):  # type: ignore[type-arg]
    """Several filters' results in one: the client cannot build a library or an actor list of its own."""

    def __init__(self, parts: "list[Any]") -> None:
        super().__init__(item for part in parts for item in part)
        self._parts = parts

    def filter(self, wildcard_pattern: str) -> "_Matches":
        return _Matches([part.filter(wildcard_pattern) for part in self._parts])

    def find(self, id: "Any") -> "Any":
        holders = (part for part in self._parts if any(item.id == id for item in part))
        return next(holders, self._parts[0]).find(id)


def translate_blueprints(shim: Shim, carla: "Any") -> None:
    if not hasattr(carla, "BlueprintLibrary"):  # CARLA 0.8, or a project's own package.
        return
    equivalents = {name: others.split("\n") for name, others in shim.data["blueprint-equivalents"].items()}
    library, actors = carla.BlueprintLibrary, carla.ActorList
    real_find, real_filter = library.find, library.filter

    @functools.wraps(real_find)
    def find(self: "Any", id: str) -> "Any":
        try:
            return real_find(self, id)
        except IndexError:
            for other in equivalents.get(id, ()):
                if len(real_filter(self, other)):
                    shim.fire()
                    return real_find(self, other)
            raise

    def lenient(real: "Any", by_tag: bool) -> "Any":
        @functools.wraps(real)
        def filter(self: "Any", wildcard_pattern: str) -> "Any":
            found = real(self, wildcard_pattern)
            if len(found):
                return found
            others = {
                other
                for name in equivalents
                # A blueprint's tags are the parts of its id.
                if any(fnmatchcase(text, wildcard_pattern) for text in [name, *(name.split(".") if by_tag else ())])
                for other in equivalents[name]
            }
            parts = [part for part in (real(self, other) for other in sorted(others)) if len(part)]
            if not parts:
                return found
            shim.fire()
            return parts[0] if len(parts) == 1 else _Matches(parts)

        return filter

    library.find, library.filter = find, lenient(real_filter, True)
    actors.filter = lenient(actors.filter, False)
