"""A shim inside the target interpreter: its data, its entry points and the record that it fired."""

import os
import sys

from . import homes, hooks, records

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

_loaded = {}  # type: dict[str, Shim]


def resolve(reference: str) -> "Any":
    """The object that `module` or `module:attribute.path` names. A leading dot stands for the `shims` package."""
    name, _, path = reference.partition(":")
    if name.startswith("."):
        name = __name__.rpartition(".")[0] + ".shims" + name
    __import__(name)
    return follow(sys.modules[name], path)


def follow(found: "Any", path: str) -> "Any":
    for part in filter(None, path.split(".")):
        found = getattr(found, part)
    return found


class Shim:
    """What every entry point gets as its first argument. `data` holds the shim's `[shim.data.*]` tables."""

    def __init__(self, shim_id: str) -> None:
        files = [os.path.join(home, "data", shim_id + ".json") for home in homes]
        with open(next(filter(os.path.exists, files), files[-1]), "rb") as stream:
            # The file is also a Python literal. `json` cannot be used: it imports modules that shims hook.
            self._table = eval(stream.read(), {"__builtins__": {}})
        self.id = shim_id
        self.data = self._table["data"]  # type: dict[str, dict[str, str]]
        self.fired = False

    @staticmethod
    def named(shim_id: str) -> "Shim":
        if shim_id not in _loaded:
            _loaded[shim_id] = Shim(shim_id)
        return _loaded[shim_id]

    def __reduce__(self) -> "Any":
        # Ray pickles closures by value, and each process keeps its own record.
        return _named, (self.id,)

    def fire(self) -> None:
        """Record that the program needed this shim. Cheap after the first call."""
        if self.fired:
            return
        self.fired = True
        if self._table["changes_results"]:
            self.notice(self._table["changes_results"])
        for folder in records:
            hooks.guarded("recording shim " + self.id, _touch, folder, self.id)

    def notice(self, message: str) -> None:
        """Tell the user, once in each process, of something that can change results."""
        hooks.say_once("shim {}: {}".format(self.id, message))

    def guarded(self, function: "Callable[..., Any]", *arguments: object) -> "Any":
        return hooks.guarded("shim " + self.id, function, *arguments)

    def trigger(self, kind: str, name: str, argument: "Any") -> "Any":
        """Do what the data asks for when the hook `kind` on the module `name` goes off."""
        from . import aliases

        if kind == "supply" and name in self._table["modules"]:
            return self.guarded(aliases.moved_module, self, name, self._table["modules"][name], argument)
        if kind in ("after", "names"):
            for table, apply in (("names", aliases.restore_at), ("keywords", _translate_keywords)):
                for owner, entries in self._table[table].items():
                    module, _, path = owner.partition(":")
                    if module == name:
                        self.guarded(apply, self, argument, path, entries)
        entry = self._table["after" if kind == "names" else kind].get(name)
        return self.guarded(lambda: resolve(entry)(self, argument)) if entry else None


def _named(shim_id: str) -> Shim:
    return Shim.named(shim_id)


def _translate_keywords(shim: Shim, module: "Any", path: str, renames: "dict[str, list[str]]") -> None:
    from . import keywords

    keywords.translate(shim, module, path, renames)


def _touch(folder: str, name: str) -> None:
    os.makedirs(folder, exist_ok=True)
    os.close(os.open(os.path.join(folder, name), os.O_CREAT | os.O_WRONLY, 0o666))
