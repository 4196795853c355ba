"""Labels, column names and indexes of any common type, as JSON and plain arrays."""

import datetime
import decimal
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

# name → (type, how to write a value, how to read it). A subclass stands before its parent.
SCALARS: dict[str, tuple[type, Callable[[Any], Any], Callable[..., Any]]] = {
    "NA": (type(pd.NA), lambda _: (), lambda: pd.NA),
    "NaT": (type(pd.NaT), lambda _: (), lambda: pd.NaT),
    "bytes": (bytes, lambda v: (v.hex(),), bytes.fromhex),
    "decimal": (decimal.Decimal, lambda v: (str(v),), decimal.Decimal),
    "uuid": (uuid.UUID, lambda v: (str(v),), uuid.UUID),
    "timestamp": (pd.Timestamp, lambda v: (v.isoformat(),), pd.Timestamp),
    "datetime": (datetime.datetime, lambda v: (v.isoformat(),), datetime.datetime.fromisoformat),
    "date": (datetime.date, lambda v: (v.isoformat(),), datetime.date.fromisoformat),
    "time": (datetime.time, lambda v: (v.isoformat(),), datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, lambda v: (str(pd.Timedelta(v)),), pd.Timedelta),
    "period": (pd.Period, lambda v: (str(v), v.freqstr), pd.Period),
    "interval": (pd.Interval, lambda v: (v.left, v.right, v.closed), pd.Interval),
}


class Codec:
    """A plain JSON value stands for itself. Anything else is a list: its kind, then its parts."""

    def __init__(self, arrays: Any = None):
        self.arrays = {} if arrays is None else arrays
        self.left_out: list[str] = []

    def encode(self, value: Any, name: str = "") -> Any:
        """`name` is for the entry of the file, if the value is a plain array."""
        if isinstance(value, np.number | np.bool_):
            value = value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, dict):
            return {key: self.encode(item) for key, item in value.items()}
        if isinstance(value, np.ndarray) and value.dtype.kind not in "OT":
            self.arrays[key := name or f"array_{len(self.arrays)}"] = value
            return ["array", key]
        kind, *parts = self._parts(value)
        return [kind, *map(self.encode, parts)]

    def decode(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.decode(item) for key, item in value.items()}
        if not isinstance(value, list):
            return value
        kind, parts = value[0], [self.decode(part) for part in value[1:]]
        return self.arrays[parts[0]] if kind == "array" else (READERS.get(kind) or SCALARS[kind][2])(*parts)

    def _parts(self, value: Any) -> tuple[Any, ...]:
        match value:
            case tuple():
                return "tuple", *value
            case list():
                return "list", *value
            case np.ndarray(ndim=2):
                return "table", value.ravel(), value.shape
            case np.ndarray():
                return "objects", *value.tolist()
            case sparse.csr_array():
                return "sparse", value.data, value.indices, value.indptr, value.shape
            case pd.RangeIndex():
                return "range", value.start, value.stop, value.step, value.name
            case pd.MultiIndex():
                return "levels", *(value.get_level_values(level) for level in range(value.nlevels))
            case pd.CategoricalIndex():
                return "categories", value.codes, value.categories, value.ordered, value.name
            case pd.DatetimeIndex() | pd.TimedeltaIndex() if (
                value.freq is not None and value.freqstr == value.inferred_freq
            ):
                return "regular", type(value)(value, freq=None), value.freqstr
            case pd.DatetimeIndex() if value.tz is not None:
                return "zoned", value.tz_convert(None), str(value.tz)
            case pd.Index():
                plain = isinstance(value.dtype, np.dtype)
                return "index", value.to_numpy(dtype=None if plain else object), str(value.dtype), value.name
        for kind, (type_, write, _) in SCALARS.items():
            if isinstance(value, type_):
                return kind, *write(value)
        if (note := f"values of type {type(value).__name__}, which are kept as text") not in self.left_out:
            self.left_out.append(note)
        return "text", str(value)


READERS: dict[str, Callable[..., Any]] = {
    "text": str,
    "tuple": lambda *items: items,
    "list": lambda *items: list(items),
    "table": np.reshape,
    "objects": lambda *items: np.fromiter(items, object, len(items)),
    "sparse": lambda values, columns, starts, shape: sparse.csr_array((values, columns, starts), shape=shape),
    "range": lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    "levels": lambda *levels: pd.MultiIndex.from_arrays(levels),
    "categories": lambda codes, values, ordered, name: pd.CategoricalIndex(
        pd.Categorical.from_codes(codes, values, ordered), name=name
    ),
    "regular": lambda times, frequency: type(times)(times, freq=frequency),
    "zoned": lambda times, zone: times.tz_localize("UTC").tz_convert(zone),
    "index": lambda values, dtype, name: pd.Index(values, dtype=dtype, name=name, tupleize_cols=False),
}
