"""The kinds of column. A new one is a subclass of `Field`, listed in `AnyField`."""

from typing import Annotated

from pydantic import Discriminator

from vaeserve_model.fields.base import Field
from vaeserve_model.fields.category import LabelField, LevelField
from vaeserve_model.fields.date import DateField
from vaeserve_model.fields.number import NumberField
from vaeserve_model.fields.text import TextField

AnyField = Annotated[NumberField | LabelField | LevelField | DateField, Discriminator("form")]

__all__ = ["AnyField", "DateField", "Field", "LabelField", "LevelField", "NumberField", "TextField"]
