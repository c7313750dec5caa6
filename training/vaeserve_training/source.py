"""Where a run's rows came from."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Source:
    name: str | None = None  # of the file, without its folder
    reading: dict[str, Any] = field(default_factory=dict)  # the flags that it was read with


IN_MEMORY = Source()
