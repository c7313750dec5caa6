"""Two cells that are either both blank or both filled."""

from typing import Literal

import numpy as np

from vaeserve_model.rules.base import Rule, Values, written
from vaeserve_model.types import Array


class BlankTogether(Rule):
    form: Literal["blanks"] = "blanks"
    first: str
    second: str

    @property
    def text(self) -> str:
        return f"blank({written(self.first)}) == blank({written(self.second)})"

    @property
    def columns(self) -> tuple[str, ...]:
        return self.first, self.second

    def breaks(self, values: Values) -> Array:
        differ: Array = np.isnan(values[self.first]) != np.isnan(values[self.second])
        return differ

    def applies(self, values: Values) -> Array:
        return np.ones(len(values[self.first]), bool)
