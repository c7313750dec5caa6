"""What a result keeps of its call, so that it can become a data frame."""

from dataclasses import dataclass
from typing import Any

from vaeserve_model.data.kind import Kind
from vaeserve_model.kinds.table.whole_rows import WholeRows
from vaeserve_model.operations.result import Result
from vaeserve_model.types import Array


@dataclass(frozen=True)
class Origin:
    schema: Kind
    x: Array | None = None  # the result's rows, before labels and dates became text
    library: str = "pandas"
    index: Any = None  # of a pandas frame that was given
    frame: Any = None  # the frame whose gaps were filled
    gaps: Array | None = None  # where they were, in each of the result's rows
    sources: Array | None = None  # the frame's row that each of those is, or was added in front of
    added: Array | None = None
    levels: tuple[str, ...] = ()  # the frame's columns that were its index
    whole: WholeRows | None = None  # what a sample has beside the modelled columns
    files: list[str] | None = None  # the paths of pictures that were given so

    def frame_of(self, result: Result, library: str | None) -> Any:
        from vaeserve._api.frames import as_pandas, as_polars  # which loads Arrow

        return (as_polars if (library or self.library) == "polars" else as_pandas)(result, self)
