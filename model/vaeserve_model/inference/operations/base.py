"""What all operations have in common."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, ValidationError
from pydantic.json_schema import SkipJsonSchema

from vaeserve_model.data.series import Timeline
from vaeserve_model.data.signature import Signature
from vaeserve_model.data.windows import Windows
from vaeserve_model.errors import InputError, RowError, quote
from vaeserve_model.inference.estimators.refinement import REFINE_STEP_SECONDS
from vaeserve_model.runtime.runtime import Runtime, Steps, finish
from vaeserve_model.types import Array, Fields, Frozen, surely_finite

Seed = Annotated[int, Field(ge=0, le=2**63 - 1, description="Fixes the draws.")]
Samples = Annotated[
    Annotated[int, Field(ge=1)] | SkipJsonSchema[None],
    Field(description="Draws of z for each row. GET /model has the default."),
]
Refine = Annotated[int, Field(ge=0, description="Steps that improve each row's own posterior.")]
Offset = Annotated[int, Field(ge=0, le=2**53, description="Skip this many of the seed's rows.")]


class Operation(Frozen):
    route: ClassVar[str]
    takes: ClassVar[str | None] = "x"  # the name of its rows
    echoes: ClassVar[bool] = False  # whether its reply holds the cells that it was given

    @classmethod
    def parse(cls, options: Mapping[str, Any], strict: bool = False) -> Self:
        try:
            return cls.model_validate(options, strict=strict)
        except ValidationError as errors:
            error = errors.errors()[0]
        name = quote(error["loc"][0] if error["loc"] else "")
        if error["type"] == "extra_forbidden":
            known = ", ".join(sorted(cls.model_fields, key=lambda option: option == "context"))
            raise InputError(f"unknown option {name}; /{cls.route} takes {known}")
        problem = error["msg"].removeprefix("Input ")
        raise InputError(f"option {name} {problem}, not {quote(error['input'])}")

    @property
    def goes_by_place(self) -> bool:
        """Whether a row's draws follow from its place, counted from the option `offset`.

        Otherwise equal operations may run on joined rows, unless those are of a series.
        """
        return False

    def check(self, runtime: Runtime) -> None:
        """Refuse what this model cannot do."""
        if getattr(self, "refine", 0) and "refine" not in runtime.sessions:
            raise InputError("this model cannot refine: its decoder's gradient did not export")

    def passes(self, model: Signature) -> int:
        """The passes through a network that one row costs."""
        return 1

    def seconds(self, runtime: Runtime, draws: int) -> float:
        """About how long that many draws take."""
        steps: int = getattr(self, "refine", 0)
        return draws * runtime.seconds_per_draw + steps * REFINE_STEP_SECONDS

    @abstractmethod
    def reply_values(self, model: Signature) -> int:
        """The numbers that one row's result holds."""

    @property
    def unanswered(self) -> int:
        """The first rows, which get no result."""
        return 0

    def steps(self, runtime: Runtime, rows: Array) -> Steps:
        if runtime.windows:
            return self.series_steps(runtime, runtime.windows, rows)
        return self.table_steps(runtime, rows)

    @abstractmethod
    def table_steps(self, runtime: Runtime, rows: Array) -> Steps:
        """For rows that each stand alone, as those of a table or pictures do."""

    @abstractmethod
    def series_steps(self, runtime: Runtime, windows: Windows, rows: Array) -> Steps:
        """By way of `table_steps` on the series' wider table."""

    def run(self, runtime: Runtime, rows: Array) -> Fields:
        self.check(runtime)
        if not len(rows):
            raise InputError("there are no rows; give at least one")
        return self.run_checked(runtime, rows)

    def run_checked(self, runtime: Runtime, rows: Array) -> Fields:
        """`run`, for a caller that has made its checks."""
        return self.finished(self.steps(runtime, rows))

    @np.errstate(all="ignore")
    def finished(self, steps: Steps) -> Fields:
        fields = finish(steps)
        return fields if surely_finite(fields) else self.require_finite(fields)

    def require_finite(self, fields: Fields) -> Fields:
        for name, values in fields.items():
            finite = np.isfinite(values)
            if not finite.all():
                row = int(np.unravel_index(finite.argmin(), finite.shape)[0])
                raise RowError(
                    row, f"the input is so extreme that `{name}` is not finite; check its units"
                )
        return fields


class RowOperation(Operation):
    """An operation that answers for each of the user's rows."""

    context: int = Field(
        0, ge=0, description="For a series: so many first rows are only history, with no answer."
    )

    @property
    def unanswered(self) -> int:
        return self.context

    def check(self, runtime: Runtime) -> None:
        super().check(runtime)
        if self.context and not runtime.windows:
            raise InputError("option 'context' is for a model of a series")

    def series_steps(self, runtime: Runtime, windows: Windows, rows: Array) -> Steps:
        if self.context >= len(rows):
            raise InputError(
                f"option 'context' leaves none of the {len(rows):,} rows to answer for"
            )
        return self.along(runtime, windows.timeline(rows), np.arange(self.context, len(rows)))

    def along(self, runtime: Runtime, timeline: Timeline, index: Array) -> Steps:
        """The results for some rows of a series, whose windows are made a few at a time."""
        windows, table = runtime.windows, runtime.alone
        assert windows
        return runtime.in_chunks(
            len(index), 1, lambda chunk: self.table_steps(table, windows.at(timeline, index[chunk]))
        )


def require_candidates(runtime: Runtime, option: str) -> None:
    """For the options that draw cells on condition of others."""
    if "impute" not in runtime.sessions:
        raise InputError(f"option '{option}' is for a model of a table")
    if runtime.manifest.format_version == 1:
        raise InputError(f"option '{option}' needs a bundle of format 2; train the model again")
