"""`entry_points()` as the dictionary of groups that it once was."""

from ..aliases import restore
from ..shim import Shim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _by_group(entry_points: "Any") -> "dict[str, Any]":
    return {group: entry_points.select(group=group) for group in sorted(entry_points.groups)}


def _dictionary_method(name: str) -> "Any":
    return lambda: lambda self, *arguments: getattr(_by_group(self), name)(*arguments)


def restore_groups(shim: Shim, metadata: "Any") -> None:
    if hasattr(metadata, "SelectableGroups") or not hasattr(metadata, "EntryPoints"):
        return
    kind = metadata.EntryPoints
    by_name, has_entry = kind.__getitem__, kind.__contains__

    def __getitem__(self: "Any", name: "Any") -> "Any":
        try:
            return by_name(self, name)
        except KeyError:
            if name not in self.groups:
                raise
        shim.fire()
        return self.select(group=name)

    def __contains__(self: "Any", item: object) -> "Any":
        # Left alone, `group in entry_points()` would be quietly false.
        if isinstance(item, str) and item in self.groups:
            shim.fire()
            return True
        return has_entry(self, item)

    kind.__getitem__, kind.__contains__ = __getitem__, __contains__
    restore(shim, kind, {name: _dictionary_method(name) for name in ("get", "keys", "values", "items")})
