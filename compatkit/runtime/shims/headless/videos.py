"""Recording episodes where nothing can encode them."""

import functools
import inspect
import shutil
import sys
from types import ModuleType
from typing import Any

from ...aliases import exists
from ...shim import Shim
from ..gym.patching import first_time
from . import report
from .opengl import Inert

_MOVIEPY = ("moviepy", "moviepy.video.io.ImageSequenceClip")
_NO_VIDEO = "{} is not installed, so no video is recorded."


def disable_recorder(shim: Shim, module: Any) -> None:
    """Behind `Monitor`, and behind `RecordVideo` before gymnasium 1.0."""
    recorder = module.VideoRecorder
    if not first_time(recorder, "headless") or not recorder.__module__.startswith("gym"):
        return
    if hasattr(module, "ImageEncoder"):
        has_bundled = "imageio_ffmpeg" in module.ImageEncoder.__init__.__code__.co_names and exists("imageio_ffmpeg")
        lacking = None if shutil.which("ffmpeg") or shutil.which("avconv") or has_bundled else "ffmpeg"
    else:
        lacking = None if exists("moviepy") else "moviepy"
    real = recorder.__init__

    @functools.wraps(real)
    def __init__(self: Any, *arguments: Any, **keywords: Any) -> None:
        given = inspect.signature(real).bind(self, *arguments, **keywords).arguments
        if given.get("enabled", True) or lacking == "moviepy":
            report(shim, _NO_VIDEO.format(lacking))
        base = str(given.get("base_path") or "video")
        vars(self).update(env=given["env"], enabled=False, broken=False, _closed=True, metadata={}, frames_per_sec=30)
        vars(self).update(path=given.get("path") or base + ".mp4", metadata_path=base + ".meta.json")
        vars(self).update(recorded_frames=[], render_history=[], last_frame=None)

    if lacking:
        recorder.__init__ = __init__
        recorder.capture_frame = lambda self: None


def disable_wrapper(shim: Shim, module: Any) -> None:
    wrapper = vars(module).get("RecordVideo")
    if wrapper is None or exists("moviepy") or not first_time(wrapper, "headless"):
        return
    real = wrapper.__init__

    @functools.wraps(real)
    def __init__(self: Any, *arguments: Any, **keywords: Any) -> None:
        report(shim, _NO_VIDEO.format("moviepy"))
        stand_in: Any = ModuleType("moviepy")  # It only checks that these imports work.
        stand_in.ImageSequenceClip = Inert
        sys.modules.update(dict.fromkeys(_MOVIEPY, stand_in))
        try:
            real(self, *arguments, **keywords)
        finally:
            for name in _MOVIEPY:
                del sys.modules[name]

    wrapper.__init__ = __init__
    wrapper.start_recording = wrapper.stop_recording = lambda *_, **__: None
