"""`gym.envs.classic_control.rendering`, drawn in software: it needs neither pyglet nor a display."""

import math
from typing import Any, List, NamedTuple, Optional, Sequence

from ...hooks import say_once
from ...shim import exists, resolve
from .pictures import read_rgba

RAD2DEG = 180 / math.pi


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

    def switch_to(self) -> None:
        """Code calls this to go on and draw with OpenGL itself."""
        raise resolve(".headless.opengl:NeedsOpenGL")("pyglet")


class _Pen(NamedTuple):
    """What the attributes in force come to."""

    canvas: Canvas
    matrix: Any
    color: Sequence[float] = (0, 0, 0, 1)
    width: float = 1

    def place(self, points: Any) -> Any:
        import numpy

        return numpy.array([(point[0], point[1], 1) for point in points], dtype=float).dot(self.matrix.T)[:, :2]


class Attr:
    def apply(self, pen: _Pen) -> _Pen:
        return pen


class Transform(Attr):
    def __init__(self, translation: Any = (0.0, 0.0), rotation: float = 0.0, scale: Any = (1, 1)) -> None:
        self.set_translation(*translation)
        self.set_rotation(rotation)
        self.set_scale(*scale)

    def set_translation(self, newx: float, newy: float) -> None:
        self.translation = (float(newx), float(newy))

    def set_rotation(self, new: float) -> None:
        self.rotation = float(new)

    def set_scale(self, newx: float, newy: float) -> None:
        self.scale = (float(newx), float(newy))

    def apply(self, pen: _Pen) -> _Pen:
        (x, y), (wide, high) = self.translation, self.scale
        cos, sin = math.cos(self.rotation), math.sin(self.rotation)
        own = [[cos * wide, -sin * high, x], [sin * wide, cos * high, y], [0, 0, 1]]
        return pen._replace(matrix=pen.matrix.dot(own))


class Color(Attr):
    def __init__(self, vec4: Sequence[float]) -> None:
        self.vec4 = vec4

    def apply(self, pen: _Pen) -> _Pen:
        return pen._replace(color=self.vec4)


class LineWidth(Attr):
    def __init__(self, stroke: float) -> None:
        self.stroke = stroke

    def apply(self, pen: _Pen) -> _Pen:
        return pen._replace(width=self.stroke)


class LineStyle(Attr):
    """Dashed lines are drawn solid."""

    def __init__(self, style: int) -> None:
        self.style = style


class Geom:
    def __init__(self) -> None:
        self._color = Color((0, 0, 0, 1.0))
        self.attrs: List[Attr] = [self._color]

    def add_attr(self, attr: Attr) -> None:
        self.attrs.append(attr)

    def set_color(self, r: float, g: float, b: float) -> None:
        self._color.vec4 = (r, g, b, 1)

    def paint(self, pen: _Pen) -> None:
        for attr in reversed(self.attrs):
            pen = attr.apply(pen)
        self._paint(pen)

    def _paint(self, pen: _Pen) -> None:
        raise NotImplementedError("{} draws with OpenGL, which needs gym<=0.21.".format(type(self).__name__))


class Point(Geom):
    def _paint(self, pen: _Pen) -> None:
        centre = pen.place([(0, 0)])[0]
        pen.canvas.line(centre - (0.5, 0), centre - (-0.5, 0), 1, pen.color)


class FilledPolygon(Geom):
    def __init__(self, v: Any) -> None:
        super().__init__()
        self.v = v

    def _paint(self, pen: _Pen) -> None:
        if len(self.v) > 2:
            pen.canvas.polygon(pen.place(self.v), pen.color)


class PolyLine(Geom):
    def __init__(self, v: Any, close: bool) -> None:
        super().__init__()
        self.v, self.close, self.linewidth = v, close, LineWidth(1)
        self.add_attr(self.linewidth)

    def set_linewidth(self, x: float) -> None:
        self.linewidth.stroke = x

    def _paint(self, pen: _Pen) -> None:
        points = list(pen.place(self.v)) if len(self.v) else []
        for start, end in zip(points, points[1:] + points[: int(self.close)]):
            pen.canvas.line(start, end, pen.width, pen.color)


class Line(PolyLine):
    def __init__(self, start: Any = (0.0, 0.0), end: Any = (0.0, 0.0)) -> None:
        super().__init__([start, end], False)
        self.start, self.end = start, end

    def _paint(self, pen: _Pen) -> None:
        self.v = [self.start, self.end]
        super()._paint(pen)


class Compound(Geom):
    def __init__(self, gs: Sequence[Geom]) -> None:
        super().__init__()
        self.gs = gs
        for part in gs:
            part.attrs = [attr for attr in part.attrs if not isinstance(attr, Color)]

    def _paint(self, pen: _Pen) -> None:
        for part in self.gs:
            part.paint(pen)


class Image(Geom):
    def __init__(self, fname: str, width: float, height: float) -> None:
        super().__init__()
        self.set_color(1, 1, 1)
        self.width, self.height, self.flip = width, height, False
        self._rgba = read_rgba(fname)[::-1] / 255

    def _paint(self, pen: _Pen) -> None:
        square = Transform((-self.width / 2, -self.height / 2), scale=(self.width, self.height))
        pen.canvas.picture(self._rgba * pen.color, square.apply(pen).matrix)


def make_polygon(v: Any, filled: bool = True) -> Geom:
    return FilledPolygon(v) if filled else PolyLine(v, True)


def make_polyline(v: Any) -> Geom:
    return PolyLine(v, False)


def make_circle(radius: float = 10, res: int = 30, filled: bool = True) -> Geom:
    angles = [2 * math.pi * corner / res for corner in range(res)]
    return make_polygon([(radius * math.cos(angle), radius * math.sin(angle)) for angle in angles], filled)


def make_capsule(length: float, width: float) -> Geom:
    half = width / 2
    near, far = make_circle(half), make_circle(half)
    far.add_attr(Transform((length, 0)))
    return Compound([make_polygon([(0, -half), (0, half), (length, half), (length, -half)]), near, far])


class Viewer:
    def __init__(self, width: int, height: int, display: Any = None) -> None:
        self.width, self.height = width, height
        self.window, self.transform = Window(), Transform()
        self.geoms: List[Geom] = []
        self.onetime_geoms: List[Geom] = []
        self._frame: Any = None

    @property
    def isopen(self) -> bool:
        return self.window.isopen

    def close(self) -> None:
        self.window.close()

    def set_bounds(self, left: float, right: float, bottom: float, top: float) -> None:
        wide, high = self.width / (right - left), self.height / (top - bottom)
        self.transform = Transform((-left * wide, -bottom * high), scale=(wide, high))

    def add_geom(self, geom: Geom) -> None:
        self.geoms.append(geom)

    def add_onetime(self, geom: Geom) -> None:
        self.onetime_geoms.append(geom)

    def render(self, return_rgb_array: bool = False) -> Any:
        import numpy

        pen = self.transform.apply(_Pen(Canvas(int(self.width), int(self.height)), numpy.eye(3)))
        for geom in self.geoms + self.onetime_geoms:
            geom.paint(pen)
        self.onetime_geoms = []
        self._frame = pen.canvas.pixels[::-1]
        if return_rgb_array:
            return self._frame
        self.window.show(self._frame)
        return self.isopen

    def get_array(self) -> Any:
        return self.render(return_rgb_array=True) if self._frame is None else self._frame

    def draw_circle(self, radius: float = 10, res: int = 30, filled: bool = True, **attrs: Any) -> Geom:
        return self._draw(make_circle(radius, res, filled), **attrs)

    def draw_polygon(self, v: Any, filled: bool = True, **attrs: Any) -> Geom:
        return self._draw(make_polygon(v, filled), **attrs)

    def draw_polyline(self, v: Any, **attrs: Any) -> Geom:
        return self._draw(make_polyline(v), **attrs)

    def draw_line(self, start: Any, end: Any, **attrs: Any) -> Geom:
        return self._draw(Line(start, end), **attrs)

    def _draw(self, geom: Geom, color: Any = None, linewidth: Optional[float] = None, **_unused: Any) -> Geom:
        if color is not None:
            geom.set_color(*color)
        if linewidth is not None and isinstance(geom, PolyLine):
            geom.set_linewidth(linewidth)
        self.add_onetime(geom)
        return geom


class SimpleImageViewer:
    def __init__(self, display: Any = None, maxwidth: int = 500) -> None:
        self.window, self.isopen = Window(), False

    def imshow(self, arr: Any) -> None:
        self.window.show(arr)
        self.isopen = self.window.isopen

    def close(self) -> None:
        self.window.close()
        self.isopen = False
