"""The video recorder behind `Monitor`. It pipes frames to ffmpeg, as gym's did."""

import json
import os
import shutil
import subprocess
import tempfile
from typing import Any, Dict, Optional

from ...aliases import exists
from ...hooks import say_once
from ...shim import resolve


class VideoRecorder:
    def __init__(
        self,
        env: Any,
        path: Optional[str] = None,
        metadata: Optional[Dict[str, Any]] = None,
        enabled: bool = True,
        base_path: Optional[str] = None,
        disable_logger: bool = False,
    ) -> None:
        if path is not None and base_path is not None:
            raise ValueError("You can pass at most one of `path` or `base_path`.")
        modes = env.metadata.get("render_modes") or env.metadata.get("render.modes") or ()
        self.env = env
        self.enabled = bool(enabled) and "rgb_array" in modes
        self.broken = False
        self.metadata = dict(metadata or {})
        self.frames_per_sec = env.metadata.get("render_fps") or env.metadata.get("video.frames_per_second") or 30
        self._encoder: Any = None
        if self.enabled:
            self.path = str(path or (base_path or os.path.join(tempfile.mkdtemp(), "video")) + ".mp4")
            self.metadata_path = os.path.splitext(self.path)[0] + ".meta.json"

    @property
    def functional(self) -> bool:
        return self.enabled and not self.broken

    def capture_frame(self) -> None:
        if not self.functional:
            return
        program = _ffmpeg() if self._encoder is None else None
        if self._encoder is None and program is None:
            self._give_up("ffmpeg was not found; install it, or imageio-ffmpeg")
            return
        chosen = getattr(self.env, "render_mode", None) == "rgb_array"
        frame = self.env.render() if chosen else self.env.render(mode="rgb_array")
        if frame is None:
            self._give_up("the environment rendered nothing")
            return
        if program:
            self._encoder = self._start(program, *frame.shape)
        try:
            self._encoder.stdin.write(frame.astype("uint8").tobytes())
        except BrokenPipeError:
            self._give_up("ffmpeg stopped")

    def close(self) -> None:
        encoder, self._encoder = self._encoder, None
        if encoder is None:
            self.broken = True
            return
        encoder.communicate()
        if encoder.returncode:
            self._give_up("ffmpeg failed")
        with open(self.metadata_path, "w") as stream:
            json.dump(dict(self.metadata, content_type="video/mp4"), stream)

    def _start(self, program: str, height: int, width: int, channels: int) -> Any:
        source = ["-f", "rawvideo", "-s:v", "{}x{}".format(width, height), "-framerate", str(self.frames_per_sec)]
        source += ["-pix_fmt", "rgba" if channels == 4 else "rgb24", "-i", "-"]
        # The usual pixel format needs even sides.
        target = ["-vf", "scale=trunc(iw/2)*2:trunc(ih/2)*2", "-pix_fmt", "yuv420p", os.path.abspath(self.path)]
        return subprocess.Popen([program, "-loglevel", "error", "-y", *source, *target], stdin=subprocess.PIPE)

    def _give_up(self, reason: str) -> None:
        self.broken = True
        say_once("no video is recorded: " + reason)


def _ffmpeg() -> Optional[str]:
    found = shutil.which("ffmpeg")
    return resolve("imageio_ffmpeg:get_ffmpeg_exe")() if not found and exists("imageio_ffmpeg") else found
