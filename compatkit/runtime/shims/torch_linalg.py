"""torch's old linear algebra, with its old argument order and results, on `torch.linalg`."""

import collections

import torch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


_Solved = collections.namedtuple("_Solved", "solution LU")
_Fitted = collections.namedtuple("_Fitted", "solution QR")
_Eigen = collections.namedtuple("_Eigen", "eigenvalues eigenvectors")


def solve(input: "Any", A: "Any") -> _Solved:
    return _Solved(torch.linalg.solve(A, input), torch.linalg.lu_factor(A)[0])


def symeig(input: "Any", eigenvectors: bool = False, upper: bool = True) -> _Eigen:
    values, vectors = torch.linalg.eigh(input, UPLO="U" if upper else "L")
    return _Eigen(values, vectors if eigenvectors else input.new_empty(0))


def lstsq(input: "Any", A: "Any") -> _Fitted:
    """The solution has a row for each row of `A` too: those past the unknowns hold the residuals."""
    targets = input.unsqueeze(1) if input.dim() == 1 else input
    rows, unknowns = A.shape
    if rows < unknowns:
        return _Fitted(torch.linalg.lstsq(A, targets, driver="gels").solution, torch.geqrf(A.t())[0].t())
    factors, scales = torch.geqrf(A)
    rotated = torch.ormqr(factors, scales, targets, transpose=True)
    solution = torch.linalg.solve_triangular(factors[:unknowns], rotated[:unknowns], upper=True)
    return _Fitted(torch.cat([solution, rotated[unknowns:]]), factors)


def matrix_rank(input: "Any", tol: "float | None" = None, symmetric: bool = False) -> "Any":
    return torch.linalg.matrix_rank(input, atol=tol, hermitian=symmetric)
