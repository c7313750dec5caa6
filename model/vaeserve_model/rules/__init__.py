"""The rules that a table's rows keep. A new sort is a subclass of `Rule`, listed in `AnyRule`."""

from typing import Annotated

from pydantic import Discriminator

from vaeserve_model.rules.base import Rule
from vaeserve_model.rules.blanks import BlankTogether
from vaeserve_model.rules.comparison import Comparison
from vaeserve_model.rules.dependency import Dependency

AnyRule = Annotated[Comparison | Dependency | BlankTogether, Discriminator("form")]

__all__ = ["AnyRule", "BlankTogether", "Comparison", "Dependency", "Rule"]
