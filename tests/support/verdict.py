"""A made-up operation that gives text. Run as a program, this is a vaeserve that has it."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from vaeserve._cli import main
from vaeserve_model import operations
from vaeserve_model.operations.result import Output, Result
from vaeserve_model.types import Array


@dataclass(frozen=True, eq=False)
class Verdicts(Result):
    total: Annotated[Array, Output("The sum of the row.", holds="float64")]
    words: Annotated[Array, Output("What to make of it.", holds="text")]


class Verdict(operations.RowOperation[Verdicts]):
    """Whether each row adds up to much."""

    route, gives = "verdict", Verdicts

    most: float = Field(0.0, description="The largest sum that is still low.")

    def answer(self, runtime, modelled):
        totals = modelled.sum(1)
        words = ["low" if total <= self.most else "très élevé" for total in totals]
        return {"total": totals, "words": np.array(words)}


if __name__ == "__main__":
    operations.OPERATIONS += (Verdict,)
    main()
