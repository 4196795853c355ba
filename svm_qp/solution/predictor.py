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
from svm_qp.support.report import Report, Table, listed


@dataclass(frozen=True, repr=False, eq=False)
class Predictor(Report):
    """f(x) = w·φ(x) + b if there is a w, and otherwise Σ βⱼ k(zⱼ, x) + b over the support vectors zⱼ."""

    kernel: Kernel
    b: float
    classes: Array | None  # the labels for f < 0 and for f ≥ 0, or None for a regression
    columns: tuple[Any, ...] | None
    width: int  # the number of columns that new rows have
    certificate: Certificate
    w: Matrix | None = None  # on the columns or a polynomial's monomials. It is a sparse row if few columns are used.
    beta: Array | None = None
    support_vectors: Matrix | None = None
    support: Array | None = None  # in their place, for a precomputed kernel: which columns of new rows are read

    def __post_init__(self) -> None:
        freeze(*vars(self).values())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_function"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def decision_function(self, X: Any) -> Array:
        """f(x) for each row. A frame's columns are matched by name."""
        return lazy.by_chunk(self._scores, X) if lazy.is_lazy(X) else self._scores(X)

    def predict(self, X: Any) -> Array:
        """The label for each row: the greater one where f(x) ≥ 0. For a regression, f(x) itself."""
        if lazy.is_lazy(X):
            return lazy.by_chunk(self.predict, X)
        scores = self._scores(X, for_signs=self.classes is not None)
        return scores if self.classes is None else self.classes[(scores >= 0).astype(np.intp)]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one .npz file, with no pickle, which `load` reads."""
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
