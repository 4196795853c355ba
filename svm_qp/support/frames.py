"""The data frames that `to_frame` gives."""

from typing import Any

import pandas as pd


class Frame(pd.DataFrame):
    """A data frame whose text a notebook shows as typed. It would otherwise take "$5-$10" for a formula."""

    @property
    def _constructor(self) -> type["Frame"]:
        return Frame

    def _repr_html_(self) -> str | None:
        with pd.option_context("display.html.use_mathjax", False):
            return super()._repr_html_()

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickled as a plain frame, so that it can be read without svm_qp."""
        return pd.DataFrame, (pd.DataFrame(self),)
