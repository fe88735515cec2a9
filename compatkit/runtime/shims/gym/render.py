"""`render(mode)`: the mode used to be chosen at each call, and is now fixed when the environment is made."""

import sys
from typing import Any, Callable, Dict

from ...shim import Shim
from .callers import is_old
from .patching import parameters

_METADATA_KEYS = (("render.modes", "render_modes"), ("video.frames_per_second", "render_fps"))
# Where environments keep the surface that they draw on.
_SURFACES = ("screen", "window", "window_surface")


def alias_metadata(cls: Any) -> None:
    metadata = vars(cls).get("metadata")
    if isinstance(metadata, dict):
        for old, new in _METADATA_KEYS:
            if old in metadata or new in metadata:
                metadata.setdefault(new, metadata.get(old))
                metadata.setdefault(old, metadata[new])


def adapter(shim: Shim, forwards: bool, inner: Any) -> Any:
    """`forwards` is for the base of all wrappers, which passes on whatever it is given."""
    takes = parameters(inner).names

    def render(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if takes:
            if "mode" in takes and not arguments and "mode" not in keywords and not is_old(sys._getframe(1)):
                chosen = getattr(self.unwrapped, "render_mode", None)
                keywords = dict(keywords, mode=chosen) if chosen else keywords
            return inner(self, *arguments, **keywords)
        if not arguments and not keywords:
            if getattr(self.unwrapped, "render_mode", None) or not is_old(sys._getframe(1)):
                return inner(self)
        elif forwards:
            return self.env.render(*arguments, **keywords)
        if keywords.get("close"):
            return None
        shim.fire()
        mode = arguments[0] if arguments else keywords.get("mode", "human")
        return _render_as(self.unwrapped, mode, lambda: inner(self))

    return render


def _render_as(env: Any, mode: str, draw: Callable[[], Any]) -> Any:
    # Text environments used to print where they now open a window.
    printed = mode == "human" and "ansi" in getattr(env, "metadata", {}).get("render_modes", ())
    mode = "ansi" if printed else mode
    fields, before = vars(env), getattr(env, "render_mode", None)
    _prepare_surfaces(fields, mode)
    fields["render_mode"] = mode
    try:
        frame = draw()
    finally:
        fields["render_mode"] = before
    if printed and isinstance(frame, str):
        sys.stdout.write(frame)
        return None
    return frame


def _prepare_surfaces(fields: Dict[str, Any], mode: str) -> None:
    """Old environments could change mode, and render again after `close`."""
    present = {name: fields[name] for name in _SURFACES if name in fields}
    first = fields.setdefault("_compatkit_surfaces", present)
    changed = fields.get("_compatkit_render_mode", mode) != mode
    fields["_compatkit_render_mode"] = mode
    for name, surface in first.items():
        # None where the environment makes it when needed; otherwise the one that it made in `__init__`.
        if (changed and surface is None) or fields.get(name) is None:
            fields[name] = surface
