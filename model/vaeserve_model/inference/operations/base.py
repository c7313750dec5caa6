"""What all operations have in common."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, ValidationError

from vaeserve_model.data.signature import Signature
from vaeserve_model.errors import InputError, RowError, quote
from vaeserve_model.inference.estimators.refinement import (
    REFINE_STEP_SECONDS,
)
from vaeserve_model.runtime.runtime import Runtime, Steps, finish
from vaeserve_model.types import Array, Fields, Frozen, surely_finite

Seed = Annotated[int, Field(ge=0, le=2**63 - 1, description="Fixes the draws.")]
Samples = Annotated[int, Field(ge=1, description="Draws of z for each row.")]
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
            raise InputError(
                f"unknown option {name}; /{cls.route} takes {', '.join(cls.model_fields)}"
            )
        problem = error["msg"].removeprefix("Input ")
        raise InputError(f"option {name} {problem}, not {quote(error['input'])}")

    @property
    def goes_by_place(self) -> bool:
        """Whether a row's draws follow from its place, counted from the option `offset`.

        Otherwise its result depends on the row alone, and equal operations may run on joined rows.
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

    @abstractmethod
    def steps(self, runtime: Runtime, rows: Array) -> Steps: ...

    def run(self, runtime: Runtime, rows: Array) -> Fields:
        self.check(runtime)
        if not len(rows):
            raise InputError("there are no rows; give at least one")
        return self.run_checked(runtime, rows)

    @np.errstate(all="ignore")
    def run_checked(self, runtime: Runtime, rows: Array) -> Fields:
        """`run`, for a caller that has made its checks."""
        fields = finish(self.steps(runtime, rows))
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


def require_candidates(runtime: Runtime, option: str) -> None:
    """For the options that draw cells on condition of others."""
    if "impute" not in runtime.sessions:
        raise InputError(f"option '{option}' is for a model of a table")
    if runtime.manifest.format_version == 1:
        raise InputError(f"option '{option}' needs a bundle of format 2; train the model again")
