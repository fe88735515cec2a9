"""Drawing into an array, and showing it in a window: what `rendering` used OpenGL for."""

from typing import Any, Sequence

from ...aliases import exists
from ...hooks import say_once


class Canvas:
    """Pixels with the origin at the bottom left. A pixel is painted if its centre is inside the shape."""

    def __init__(self, width: int, height: int) -> None:
        import numpy

        self.pixels = numpy.full((height, width, 3), 255, dtype="uint8")

    def polygon(self, points: Any, color: Sequence[float]) -> None:
        import numpy

        size = self.pixels.shape[1::-1]
        (left, bottom), (right, top) = numpy.clip([points.min(0), points.max(0) + 1], 0, size).astype(int)
        x, y = numpy.arange(left, right) + 0.5, numpy.arange(bottom, top)[:, None] + 0.5
        inside = numpy.zeros((len(y), len(x)), dtype=bool)
        for (x1, y1), (x2, y2) in zip(points, numpy.roll(points, 1, axis=0)):
            if y1 != y2:
                inside ^= ((y1 > y) != (y2 > y)) & (x < x1 + (y - y1) * (x2 - x1) / (y2 - y1))
        self._blend(self.pixels[bottom:top, left:right], inside, numpy.clip(color, 0, 1))

    def line(self, start: Any, end: Any, width: float, color: Sequence[float]) -> None:
        import numpy

        # OpenGL widens a line along its minor axis, and gives a line between two rows to the lower one.
        across = numpy.array([0, 1] if abs(end[0] - start[0]) >= abs(end[1] - start[1]) else [1, 0])
        half, nudge = across * max(round(width), 1) / 2, across * 1e-4
        self.polygon(numpy.array([start - half, end - half, end + half, start + half]) - nudge, color)

    def picture(self, rgba: Any, matrix: Any) -> None:
        """`matrix` takes the unit square to where the picture goes."""
        import numpy

        if not numpy.linalg.det(matrix):
            return
        y, x = numpy.indices(self.pixels.shape[:2]) + 0.5
        u, v, _ = numpy.tensordot(numpy.linalg.inv(matrix), [x, y, numpy.ones_like(x)], 1)
        inside = (u >= 0) & (u < 1) & (v >= 0) & (v < 1)
        rows, columns = (v[inside] * rgba.shape[0]).astype(int), (u[inside] * rgba.shape[1]).astype(int)
        self._blend(self.pixels, inside, rgba[rows, columns])

    @staticmethod
    def _blend(area: Any, where: Any, rgba: Any) -> None:
        alpha = rgba[..., 3:]
        area[where] = (rgba[..., :3] * 255 * alpha + area[where] * (1 - alpha)).round()


class Window:
    """Opens when it is first shown something. Without pygame or a display, frames are dropped."""

    def __init__(self) -> None:
        self.isopen = True
        self._pygame: Any = None

    def show(self, frame: Any) -> None:
        if not exists("pygame"):
            say_once("rendered frames are not shown; install pygame to see them")
            return
        import pygame

        size = frame.shape[1::-1]
        try:
            screen = pygame.display.get_surface()
            if screen is None or screen.get_size() != size:
                pygame.display.init()
                screen = pygame.display.set_mode(size)
        except pygame.error as error:
            say_once("rendered frames are not shown: {}".format(error))
            return
        self._pygame = pygame
        screen.blit(pygame.surfarray.make_surface(frame[..., :3].swapaxes(0, 1)), (0, 0))
        pygame.display.flip()
        if any(event.type == pygame.QUIT for event in pygame.event.get()):
            self.isopen = False

    def close(self) -> None:
        if self._pygame:
            self._pygame.display.quit()
        self._pygame, self.isopen = None, False
