"""The rules that a table's rows keep. A new sort is a subclass of `Rule`, listed in `AnyRule`."""

from typing import Annotated

from pydantic import Discriminator

from vaeserve_model.rules.base import Rule
from vaeserve_model.rules.blanks import BlankTogether
from vaeserve_model.rules.comparison import Comparison
from vaeserve_model.rules.dependency import Dependency
from vaeserve_model.rules.one_of import OneOf

AnyRule = Annotated[Comparison | Dependency | BlankTogether | OneOf, Discriminator("form")]

__all__ = ["AnyRule", "BlankTogether", "Comparison", "Dependency", "OneOf", "Rule"]
