"""What the networks see. A column of the user's, or a pixel, becomes one feature or several."""

from dataclasses import dataclass

from pydantic import ConfigDict, Field

from vaeserve_model.types import Frozen


@dataclass(frozen=True)
class Feature:
    name: str
    type: str  # the name of its likelihood
    categories: tuple[float, ...] = ()  # the numbers that stand for them
    category_names: tuple[str, ...] = ()


class Described(Frozen):
    """Clients read these from services that are newer than they are."""

    model_config = ConfigDict(extra="ignore")


class Traits(Described):
    """What serving must know of a likelihood. The bundle records it, as serving has no torch."""

    unit_interval: bool = Field(False, description="It takes only values from 0 to 1.")
    binary: bool = Field(False, description="Only 0 and 1 have a probability.")
    discrete: bool = Field(False, description="It gives pixels a probability, not a density.")
    hurdle: bool = Field(False, description="0 has a probability, and other values a density.")
