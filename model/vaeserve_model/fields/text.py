"""A column of identifiers or other text. The VAE leaves it out, so a matrix has no place for it."""

import pydantic

from vaeserve_model.fields.features import Described


class TextField(Described):
    name: str
    gaps: float = pydantic.Field(0.0, description="The share of gaps in training.")
    is_unique: bool = pydantic.Field(False, description="No two training rows shared a value.")
