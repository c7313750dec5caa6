"""Something that every good row of a table keeps. Rules are a layer around the VAE."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import pydantic

from vaeserve_model.fields.features import Described
from vaeserve_model.types import Array

Values = Mapping[str, Array]  # by column, as a matrix of rows holds them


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

    @abstractmethod
    def breaks(self, values: Values) -> Array:
        """Which rows break it. A row for which it cannot be worked out does not."""
