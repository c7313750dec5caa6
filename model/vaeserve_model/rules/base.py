"""Something that every good row of a table keeps. Rules are a layer around the VAE."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
import pydantic

from vaeserve_model.fields.features import Described
from vaeserve_model.types import Array

Values = Mapping[str, Array]  # by column, as a matrix of rows holds them
BARE_NAME = r"[^\W\d][\w.]*"  # any other name stands in backticks


class Rule(Described, ABC):
    is_declared: bool = pydantic.Field(False, description="Its user gave it; it was not found.")
    rows: int = pydantic.Field(0, description="The rows of the training file that it applied to.")
    exceptions: int = pydantic.Field(0, description="How many of those broke it.")

    @property
    @abstractmethod
    def text(self) -> str:
        """In the form that --rule takes."""

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """The names of those that it relates."""

    @property
    def line(self) -> str:
        """Its text for a terminal, where a column's name must not act as a control."""
        return self.text if self.text.isprintable() else repr(self.text)

    @abstractmethod
    def breaks(self, values: Values) -> Array:
        """Which rows break it. A row for which it cannot be worked out does not."""

    def applies(self, values: Values) -> Array:
        """Which rows it has something to say about."""
        return np.asarray(np.all([~np.isnan(values[name]) for name in self.columns], axis=0))


def written(name: str) -> str:
    """A column's name, as it stands in a rule."""
    return name if re.fullmatch(BARE_NAME, name) else f"`{name.replace('`', '``')}`"
