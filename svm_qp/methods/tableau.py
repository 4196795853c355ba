"""The KKT equations, solved for some of their variables.

The variables are the β's and then the offsets, and the equations are linear in them:

    −r = K β + E b − t,    0 = Eᵀβ − s

A *basic* variable has its equation hold, as a free piece or an offset does. Solving for the basic ones gives the
tableau T: a symmetric matrix from the inputs (−r where basic, else β) to the outputs (−β where basic, else −r). It is
held as a Cholesky factor, and a change of basis adds a line or two to it, with no new factorization.
"""

import ctypes
from typing import Any, NamedTuple, Self

import numpy as np
from numba import njit
from numba.extending import get_cython_function_address
from scipy.linalg import blas

from svm_qp.kernels.stored import gathered
from svm_qp.methods.loops import FASTMATH
from svm_qp.problem.pieces import Pieces
from svm_qp.support.arrays import Array, middle

DEPENDENT = 1e-13  # A piece whose pivot is below this share of the diagonal is a combination of the basic ones.
IDLE = 1e-10  # Below this share of an ordinary pivot, no residual could tell, and the piece would only cost digits.
CLEARLY = 1e3  # Pivots this many times larger show independence in any order.

# Only compiled code calls these, and a wrapper for Python would be most of their time to compile.
part = njit(fastmath=FASTMATH, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


class Tableau(NamedTuple):
    K: Array
    ridge: Array
    groups: Array  # of the pieces
    basis: Array  # its pieces, in the order of the factor
    others: Array
    place: Array  # of each piece in the basis, or −1
    border: Array  # K[others, basis]
    root: Array  # L, with LLᵀ = K + ridge + filler·EEᵀ on the basis. The filler makes that definite, and b absorbs it.
    filler: float
    root_of_sums: Array  # (L⁻¹E)ᵀ
    inverse_of_sums: Array  # the inverse of that one's product with itself
    least_pivot: float
    written: Array  # T itself, or nothing

    @classmethod
    def of(cls, pieces: Pieces, K: Array, wanted: Array, ordinary: float) -> Self:
        """With as many of the wanted pieces basic as are independent. They must include one of each group.

        At the `ordinary` pivot, a β of the usual size moves a residual by a unit.
        """
        E, diagonal = pieces.membership()[wanted], (K.diagonal() + pieces.ridge)[wanted]
        filler = max(float(middle(diagonal)), ordinary) if E.size else 0.0
        least = DEPENDENT * float(filler + diagonal.max(initial=0) or K.diagonal().max())
        root = gathered(K, wanted, wanted)
        root += filler if pieces.is_one_group else (filler * E) @ E.T
        root.flat[:: len(root) + 1] += pieces.ridge[wanted]
        order = _cholesky(root, max(IDLE * ordinary, least))
        basis, place = wanted[order], np.full(pieces.n, -1)
        place[basis] = np.arange(len(basis))
        others, root = np.flatnonzero(place < 0), np.ascontiguousarray(root[: len(basis), : len(basis)])
        of_sums = np.ascontiguousarray(_forwards(root, E[order]).T)
        parts = basis, others, place, gathered(K, others, basis), root, filler, of_sums
        inverse = np.linalg.inv(of_sums @ of_sums.T)
        return cls(K, pieces.ridge, pieces.group.astype(np.intp), *parts, inverse, least, np.empty((0, 0)))

    def written_out(self) -> Self:
        """The same tableau, whose columns then cost nothing to read."""
        n, basis, groups = len(self.K), self.basis, np.arange(len(self.root_of_sums))
        of_pieces, of_groups = np.zeros((len(basis), n + len(groups))), np.zeros((len(groups), n + len(groups)))
        of_pieces[:, self.others], of_pieces[np.arange(len(basis)), basis] = self.border.T, -1
        of_groups[:, self.others], of_groups[groups, n + groups] = self.groups[self.others] == groups[:, None], -1
        lines = _forwards(self.root, of_pieces)
        sums = self.root_of_sums @ lines - of_groups
        T = np.vstack([sums, of_groups]).T @ np.vstack([self.inverse_of_sums @ sums, -self.filler * of_groups])
        T -= lines.T @ lines
        for j in self.others:
            T[j, :n] += self.K[j] * (self.place < 0)
        T[self.others, self.others] += self.ridge[self.others]
        return self._replace(written=T)


class Pivots(NamedTuple):
    """The changes of basis since. The tableau now is T − linesᵀ D⁻¹ lines, with T's own rows and columns taken as 0
    for the variables in `swept`. D has a block for each pivot, of one variable or of two."""

    lines: Array
    swept: Array
    partner: Array  # the other line of the block, or the line itself
    inverse: Array  # each line's two entries of D⁻¹: its own, and its partner's

    @classmethod
    def room_for(cls, count: int, variables: int) -> Self:
        return cls(
            np.empty((count, variables)), np.empty(count, np.intp), np.empty(count, np.intp), np.empty((count, 2))
        )


@part
def respond(tableau: Tableau, pivots: Pivots, count: int, which: Array, amounts: Array, out: Array) -> None:
    """The change in the outputs when these inputs change by these amounts, after `count` lines of pivots."""
    lines, swept, partner, inverse = pivots
    weights, of_first_basis = np.zeros(count), amounts.copy()
    for k, j in enumerate(which):
        for p in range(count):
            weights[p] += amounts[k] * (inverse[p, 0] * lines[p, j] + inverse[p, 1] * lines[partner[p], j])
            if swept[p] == j:
                of_first_basis[k] = 0.0
    out[:] = 0.0
    if len(tableau.written):
        for k, j in enumerate(which):
            _add(of_first_basis[k], tableau.written[j], out)
    else:
        _respond_by_factor(tableau, which, of_first_basis, out)
    for p in range(count):
        out[swept[p]] = 0.0
    if count:
        _add(-1.0, np.dot(weights, lines[:count]), out)


@part
def _respond_by_factor(tableau: Tableau, which: Array, amounts: Array, out: Array) -> None:
    n, root, groups, of_sums = len(tableau.K), tableau.root, tableau.groups, tableau.root_of_sums
    beta, sums, offsets = np.zeros(len(root)), np.zeros(len(of_sums) + 1), np.zeros(len(of_sums) + 1)
    for k, j in enumerate(which):
        if j >= n:
            sums[j - n] -= amounts[k]
        elif tableau.place[j] >= 0:
            beta[tableau.place[j]] -= amounts[k]
        else:
            _add(amounts[k], tableau.K[j], out)
            out[j] += amounts[k] * tableau.ridge[j]
            sums[groups[j]] += amounts[k]

    # Solve the basic equations: forwards through the factor, then for the offsets, then back.
    for i, j in enumerate(tableau.basis):
        beta[i] = (beta[i] + out[j] - np.dot(root[i, :i], beta[:i])) / root[i, i]
    for g in range(len(of_sums)):
        excess = np.dot(of_sums[g], beta) - sums[g]
        _add(excess, tableau.inverse_of_sums[g], offsets)
    for g in range(len(of_sums)):
        _add(-offsets[g], of_sums[g], beta)
        out[n + g] = offsets[g] = offsets[g] + tableau.filler * sums[g]
    for i in range(len(root) - 1, -1, -1):
        out[tableau.basis[i]] = beta[i] = beta[i] / root[i, i]
        _add(-beta[i], root[i, :i], beta)

    scores = np.dot(tableau.border, beta)
    for i, j in enumerate(tableau.others):
        out[j] -= scores[i] + offsets[groups[j]]


@part
def _add(amount: float, values: Array, total: Array) -> None:
    for i in range(len(values)):
        total[i] += amount * values[i]


def _forwards(root: Array, right: Array) -> Array:
    return blas.dtrsm(1.0, root.T, right.T, side=1).T if right.size else right


def _lapack(name: str, arguments: int) -> Any:
    """SciPy's usual wrapper would keep every other thread waiting."""
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


_DPOTRF, _DPSTRF = _lapack("dpotrf", 5), _lapack("dpstrf", 9)


def _cholesky(matrix: Array, least_pivot: float) -> Array:
    """Put the factor of some independent rows in the lower triangle, and give those rows in its order."""
    side, rank, failed, at = ctypes.c_int(len(matrix)), ctypes.c_int(), ctypes.c_int(), ctypes.byref
    diagonal = matrix.diagonal().copy()
    if not diagonal.max(initial=0) > least_pivot:  # LAPACK takes the first pivot untested.
        return np.arange(0)
    _DPOTRF(b"U", at(side), matrix.ctypes, at(side), at(failed))
    if not failed.value and matrix.diagonal().min() ** 2 > CLEARLY * least_pivot:
        return np.arange(len(matrix))

    # Choosing the order takes half as long again. The upper triangle is still whole.
    matrix[:] = np.triu(matrix, 1).T + np.diag(diagonal)
    order, work, least = np.empty(len(matrix), np.intc), np.empty(2 * len(matrix)), ctypes.c_double(least_pivot)
    _DPSTRF(b"U", at(side), matrix.ctypes, at(side), order.ctypes, at(rank), at(least), work.ctypes, at(failed))
    return order[: rank.value] - 1
