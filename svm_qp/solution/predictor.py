"""The small model: all that prediction needs, and no other training row."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svm_qp.certificate import Certificate
from svm_qp.kernels import Kernel
from svm_qp.kernels.gram import SMALL
from svm_qp.problem import inputs
from svm_qp.solution import saving
from svm_qp.solution.function import ByFeatures, ByKernel
from svm_qp.support import lazy
from svm_qp.support.arrays import Array, Matrix, freeze
from svm_qp.support.docstrings import described_as
from svm_qp.support.report import Report, Table, listed


@dataclass(frozen=True, repr=False, eq=False)
class Predictor(Report):
    """A small model to ship: all that prediction needs, and no other training row.

    Get one from a solution's ``predictor``, or from `load`. It computes f(x) = w·φ(x) + b if it has a w, and otherwise
    Σ βⱼ k(zⱼ, x) + b over its support vectors zⱼ.

    Attributes
    ----------
    kernel : Kernel
        As solved.
    b : float
        The intercept.
    w : ndarray, sparse array or None
        For the linear kernel, the columns' weights: a sparse row if X uses few of very many columns. For a polynomial
        kernel that was solved on its explicit features, their weights, in the order of svm_qp/kernels/monomials.py.
    beta, support_vectors : ndarray or None
        Where there is no w: the coefficients βⱼ and the rows zⱼ.
    support : ndarray or None
        For `Precomputed`, in place of the support vectors: which columns of new rows are read.
    classes : ndarray or None
        The labels for f < 0 and for f ≥ 0, or None for a regression.
    columns : tuple or None
        The names of the columns.
    width : int
        The number of columns.
    certificate : Certificate
        That of the solution.

    Examples
    --------
    >>> import svm_qp as sq
    >>> predictor = sq.solve_dual(sq.Problem(*sq.datasets.moons(), kernel=sq.RBF(1))).predictor
    >>> predictor.support_vectors.shape
    (40, 2)
    """

    kernel: Kernel
    b: float
    classes: Array | None
    columns: tuple[Any, ...] | None
    width: int
    certificate: Certificate
    w: Matrix | None = None
    beta: Array | None = None
    support_vectors: Matrix | None = None
    support: Array | None = None

    def __post_init__(self) -> None:
        freeze(*vars(self).values())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_function"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def decision_function(self, X: Any) -> Array:
        """Compute f(x) for each row.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix
            New rows. A frame's columns are matched by name. For rows on Dask, the result is a lazy Dask array.

        Returns
        -------
        ndarray
            For two classes, it is positive towards the greater label.

        Raises
        ------
        InvalidProblemError
            If the rows do not have the training rows' columns, or a value is missing.

        Examples
        --------
        >>> import svm_qp as sq
        >>> sq.solve_dual(sq.Problem(*sq.datasets.three_points())).predictor.decision_function([[4, 4]]).round(3)
        array([2.])
        """
        return lazy.by_chunk(self._scores, X) if lazy.is_lazy(X) else self._scores(X)

    @described_as(decision_function)
    def predict(self, X: Any) -> Array:
        """Predict each row's label, or its number in a regression.

        Parameters
        ----------
        X
            As in `Predictor.decision_function`.

        Returns
        -------
        ndarray
            The greater of your labels where f(x) ≥ 0, and elsewhere the lesser. For one class, +1 and −1. For a
            regression, f(x).

        Raises
        ------
        InvalidProblemError
            As in `Predictor.decision_function`.

        Examples
        --------
        >>> import svm_qp as sq
        >>> sq.solve_dual(sq.Problem(*sq.datasets.three_points())).predictor.predict([[4, 4], [0, 0]])
        array([ 1, -1])
        """
        if lazy.is_lazy(X):
            return lazy.by_chunk(self.predict, X)
        scores = self._scores(X, for_signs=self.classes is not None)
        return scores if self.classes is None else self.classes[(scores >= 0).astype(np.intp)]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the predictor to one file, which `load` reads, and so does NumPy alone. See docs/saving.md.

        Parameters
        ----------
        path : str or path-like
            Where to write. An existing file is replaced only by a complete one.

        Raises
        ------
        OSError
            If the file cannot be written.

        Warns
        -----
        UserWarning
            Of anything that a file cannot hold, such as the function of a `Custom` kernel.

        Examples
        --------
        >>> import svm_qp as sq
        >>> sq.solve_dual(sq.Problem(*sq.datasets.three_points())).predictor.save("model.npz")
        >>> sq.load("model.npz").predict([[4, 4]])
        array([1])
        """
        saving.write_predictor(path, self)

    def _scores(self, X: Any, for_signs: bool = False) -> Array:
        return self._function(inputs.read_new_rows(X, self.columns, self.width, self.kernel), for_signs).ravel()

    @cached_property
    def _function(self) -> ByFeatures | ByKernel:
        if self.beta is None:
            return ByFeatures(self.kernel, self.w, self.b)
        Z = np.empty((self.width, 0)) if self.support_vectors is None else self.support_vectors
        support = np.arange(len(self.beta)) if self.support is None else self.support
        return ByKernel(self.kernel, Z, support, self.beta, self.b, may_compile=2 * len(support) > SMALL)

    def _table(self) -> Table:
        rows = [
            ("predicts", "a number" if self.classes is None else " or ".join(map(str, self.classes.tolist()))),
            ("columns", f"{self.width:,}" + (f": {listed(self.columns)}" if self.columns else "")),
            ("holds", "w and b" if self.beta is None else f"{len(self.beta):,} support vectors, and b"),
            ("relative gap", f"{self.certificate.relative_gap:.1e}"),
        ]
        return Table(f"Predictor, {'certified' if self.certificate.holds else 'NOT certified'}: {self.kernel!r}", rows)
