"""Shims and the progress probe, copied into target environments as `compatkit_runtime`.

Every interpreter of such an environment runs `start`, so this file and `hooks` import only what `site` already has.
"""

import os
import sys

from . import hooks

FOLDER = os.path.dirname(__file__)
_started = False


def start() -> None:
    """Arm the hooks. `site` can process a .pth file twice."""
    global _started
    if _started:
        return
    _started = True
    probe_folder = os.environ.get("COMPATKIT_PROBE")
    for folder in (probe_folder, os.environ.get("COMPATKIT_FIRED")):
        if folder:
            hooks.records.append(os.path.join(os.path.abspath(folder), "shims"))
    if probe_folder and os.path.isdir(os.path.join(probe_folder, "data")):
        hooks.homes.append(os.path.abspath(probe_folder))
    hooks.homes.append(FOLDER)
    for home in hooks.homes:
        hooks.guarded("start-up", _arm, home, os.environ.get("COMPATKIT_NO_SHIMS", "") in ("", "0"))
    if probe_folder:
        hooks.guarded("the progress probe", _start_probe, probe_folder)


def _arm(home: str, with_shims: bool) -> None:
    with open(os.path.join(home, "triggers.txt"), "rb") as stream:
        lines = os.fsdecode(stream.read()).split("\n")
    for line in filter(None, lines):
        kind, module, subject = line.split("\t", 2)
        if kind == "path":
            if subject not in sys.path:
                sys.path.append(subject)
        elif kind == "built":
            from . import built

            built.add(module, subject)
        elif kind == "preload":
            hooks.before_import(module, _preloader(os.path.join(sys.prefix, subject)))
        elif with_shims and kind == "after" and module.partition(".")[0] == "builtins":
            hooks.before_builtin(module.partition(".")[2] or "input", _shim_caller(subject, kind, module))
        elif with_shims:
            _SHIM_HOOKS[kind](module, _shim_caller(subject, kind, module))


_SHIM_HOOKS = {
    "before": hooks.before_import,
    "after": hooks.after_import,
    "names": hooks.before_missing_name,
    "supply": hooks.supply,
    "rescue": hooks.rescue,
}


def _shim_caller(shim_id: str, kind: str, name: str) -> "hooks.Callback":
    def call(argument: object) -> object:
        from .aliases import apply
        from .shim import ActiveShim

        return apply(ActiveShim.named(shim_id), kind, name, argument)

    return call


def _preloader(library: str) -> "hooks.Callback":
    def preload(_name: str) -> None:
        from .loaders import preload_library

        preload_library(library)

    return preload


def _start_probe(folder: str) -> None:
    from . import probe

    probe.start(folder)
