"""`np.cross` of vectors in the plane. Only a call that has already failed is treated differently."""

import functools

from ..shim import Shim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def allow_plane_vectors(shim: Shim, numpy: "Any") -> None:
    real = numpy.cross

    def in_space(vectors: "Any") -> "Any":
        return numpy.concatenate([vectors, numpy.zeros_like(vectors[..., :1])], -1)[..., :3]

    @functools.wraps(real)
    def cross(a: "Any", b: "Any", axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: "Any" = None) -> "Any":
        try:
            return real(a, b, axisa, axisb, axisc, axis)
        except ValueError as error:
            if "3-dimensional vectors" not in str(error):
                raise
            if axis is not None:
                axisa = axisb = axisc = axis
            a, b = numpy.moveaxis(numpy.asarray(a), axisa, -1), numpy.moveaxis(numpy.asarray(b), axisb, -1)
            sizes = {a.shape[-1], b.shape[-1]}
            if not sizes <= {2, 3}:
                raise
        shim.fire()
        product = real(in_space(a), in_space(b))
        return product[..., 2] if sizes == {2} else numpy.moveaxis(product, -1, axisc)

    numpy.cross = cross
