"""Rows that occur more than once."""

from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from svm_qp.support.arrays import Array, Matrix, is_sparse, take


class Repeats(NamedTuple):
    """Item i equals item first[which[i]]. `first` ascends, and leaves the repeats out."""

    first: Array
    which: Array

    @classmethod
    def none(cls, n: int) -> Self:
        return cls(np.arange(n), np.arange(n))

    @classmethod
    def of_rows(cls, X: Matrix) -> Self:
        n = X.shape[0]
        if X.dtype == object:  # Only a function of the user's could tell which of these are alike.
            return cls.none(n)
        keys = X @ _direction(X.shape[1]) if is_sparse(X) else np.einsum("ij,j->i", X, _direction(X.shape[1]))
        order = np.argsort(keys)
        starts = np.flatnonzero(np.concatenate([[True], keys[order[1:]] != keys[order[:-1]]]))
        if len(starts) == n:
            return cls.none(n)
        earliest = np.empty(n, dtype=np.intp)
        earliest[order] = np.repeat(np.minimum.reduceat(order, starts), np.diff(starts, append=n))
        return cls._confirmed(earliest, X)

    @classmethod
    def of_keys(cls, keys: Array, values: Array) -> Self:
        """Items that share a small whole number as their key, and have the value of the first one with that key."""
        earliest = np.empty(int(keys.max(initial=0)) + 1, np.intp)
        earliest[keys[::-1]] = np.arange(len(keys))[::-1]
        return cls._confirmed(earliest[keys], values[:, None])

    @classmethod
    def _confirmed(cls, earliest: Array, X: Matrix) -> Self:
        everyone = np.arange(len(earliest))
        suspects = np.flatnonzero(earliest != everyone)
        if len(suspects) == 0:
            return cls(everyone, everyone)
        different = suspects[(take(X, suspects) != take(X, earliest[suspects])).sum(axis=1) > 0]
        earliest[different] = different
        is_first = earliest == everyone
        return cls(np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[earliest])

    @property
    def exist(self) -> bool:
        return len(self.first) < len(self.which)

    def distinct(self, X: Matrix) -> Matrix:
        return take(X, self.first) if self.exist else X

    def summed(self, values: Array, dtype: Any) -> Array:
        """The values added up over the copies of each item."""
        if not self.exist:
            return values.astype(dtype)
        total = np.zeros((len(self.first), *values.shape[1:]), dtype)
        used = np.flatnonzero(values.reshape(len(values), -1).any(axis=1))
        np.add.at(total, self.which[used], values[used].astype(dtype))
        return total


@lru_cache(maxsize=8)
def _direction(d: int) -> Array:
    return np.random.default_rng(0).uniform(1, 2, d)
