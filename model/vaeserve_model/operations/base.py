"""What all operations have in common."""

import dataclasses
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from pydantic import Field, ValidationError
from pydantic.json_schema import SkipJsonSchema

from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.batch import Batch
from vaeserve_model.data.rows import Numbers
from vaeserve_model.data.signature import Signature
from vaeserve_model.errors import InputError, RowError, quote
from vaeserve_model.estimators.refinement import REFINE_STEP_SECONDS
from vaeserve_model.frozen import Frozen
from vaeserve_model.kinds.table.whole_rows import WholeRows
from vaeserve_model.operations.result import Result, outputs_of
from vaeserve_model.runtime.bundle import Capability, Steps
from vaeserve_model.runtime.runtime import Runtime, finish
from vaeserve_model.types import Array, Fields, surely_finite

R_co = TypeVar("R_co", bound=Result, covariant=True)

Seed = Annotated[int, Field(ge=0, le=2**63 - 1, description="Fixes the draws.")]
Samples = Annotated[
    Annotated[int, Field(ge=1)] | SkipJsonSchema[None],
    Field(description="Draws of z for each row. GET /model has the default."),
]
Refine = Annotated[
    int, Field(ge=0, description="Steps that improve each row's own posterior."), Capability.REFINE
]
Offset = Annotated[int, Field(ge=0, le=2**53, description="Skip this many of the seed's rows.")]


class Operation(Frozen, Generic[R_co]):
    """The first line of an operation's docstring is the summary of its route.

    Its fields are its options. One that is annotated with a `Capability` needs it when switched on.
    """

    route: ClassVar[str]
    gives: ClassVar[type]  # the class of its result
    takes: ClassVar[str | None] = "x"  # the name of its rows
    requires: ClassVar[tuple[Capability, ...]] = ()
    echoes: ClassVar[bool] = False  # whether its reply holds the cells that it was given
    makes_rows: ClassVar[bool] = False  # whether its `x` is new rows, which may be drawn
    summarises: ClassVar[bool] = False  # whether its result is of all rows together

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

    @classmethod
    def is_offered(cls, runtime: Runtime) -> bool:
        return runtime.capabilities.issuperset(cls.requires)

    @classmethod
    def needs(cls, option: str) -> list[Capability]:
        """What a bundle must be able to do for that option to be switched on."""
        return [note for note in cls.model_fields[option].metadata if isinstance(note, Capability)]

    @classmethod
    def codec(cls, model: Signature) -> Numbers:
        """The codec of the rows that it takes."""
        return model.latents if cls.takes == "z" else model.rows

    def reader(self, model: Signature) -> Numbers:
        """That codec, as its options have it read one batch."""
        return self.codec(model)

    def check(self, runtime: Runtime) -> None:
        """Refuse what this model cannot do."""
        for asked, capability in self._requirements():
            if capability not in runtime.capabilities:
                raise InputError(f"{asked} {capability.value}")

    def outputs(self, model: Signature) -> Fields:
        """The arrays that it gives with these options, with no rows."""
        declared = outputs_of(self.gives).items()
        return {k: own.empty(model) for k, own in declared if not own.when or own.when(self, model)}

    @property
    def goes_by_place(self) -> bool:
        """Whether a row's draws follow from its place, counted from the option `offset`.

        If not, requests with equal options may share a batch, unless their rows form a series.
        """
        return False

    @property
    def unanswered(self) -> int:
        """The first rows, which get no result."""
        return 0

    def passes(self, model: Signature) -> int:
        """The most that one row costs. A pass is the work of scoring one draw of z."""
        return 1

    def fixed_passes(self, model: Signature) -> int:
        """What a request costs however few its rows."""
        return 0

    def rows_charged(self, rows: Array) -> int:
        return len(rows)

    def seconds(self, runtime: Runtime, passes: int) -> float:
        """About how long that many passes take on this device."""
        steps: int = getattr(self, "refine", 0)
        return passes * runtime.seconds_per_draw + steps * REFINE_STEP_SECONDS

    def reply_values(self, model: Signature) -> int:
        """The numbers that one row's result holds."""
        values = sum(int(np.prod(empty.shape[1:])) for empty in self.outputs(model).values())
        return values + (whole.added_values if (whole := self.whole_rows(model)) else 0)

    def whole_rows(self, model: Signature) -> WholeRows | None:
        """What adds the left-out columns to its `x`, if they are to be added."""
        return None

    @abstractmethod
    def steps(self, runtime: Runtime, rows: Array) -> Steps:
        """The work, from the rows that it takes to an array for each output."""

    def run(self, runtime: Runtime, rows: Array) -> Fields:
        self.check(runtime)
        if not len(rows):
            raise InputError("there are no rows; give at least one")
        return self.finished(self.steps(runtime, rows))

    @np.errstate(all="ignore")
    def finished(self, steps: Steps) -> Fields:
        fields = finish(steps)
        return fields if surely_finite(fields) else self.require_finite(fields)

    def require_finite(self, fields: Fields) -> Fields:
        for name, values in fields.items():
            if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
                row = int(np.unravel_index(finite.argmin(), finite.shape)[0])
                raise RowError(
                    row, f"the input is so extreme that `{name}` is not finite; check its units"
                )
        return fields

    def warnings(self, model: Signature, fields: Fields) -> Iterator[str]:
        """What a caller in Python should know of a whole call's answers."""
        return iter(())

    def worded(self, fields: Fields, notes: Notes) -> Fields:
        """The fields, with what their text quotes of the cells as they came."""
        return fields

    def result(self, model: Signature, fields: Fields, notes: Notes) -> R_co:
        """The arrays as Python's users get them. Any that a newer service adds are left out."""
        values = grouped(self.worded(fields, notes))
        values |= {"seed": getattr(self, "seed", None), "columns": list(model.schema.names) or None}
        whole = self.whole_rows(model)
        has_text = model.rows.textual or (whole and not whole.adds_only_numbers)
        if "x" in values and has_text:
            values["x"] = model.rows.to_objects(values["x"])
            for (row, place), cell in notes.verbatim.items():
                values["x"][row, ..., place] = cell
        if whole:
            x = whole.rows(values["x"])
            values |= {"x": x if has_text else x.astype(float), "columns": whole.names}
        known = {field.name for field in dataclasses.fields(self.gives)}
        return self.gives(**{name: values[name] for name in known & values.keys()})  # type: ignore[no-any-return]

    def _requirements(self) -> Iterator[tuple[str, Capability]]:
        yield from ((self.route, capability) for capability in self.requires)
        for option in type(self).model_fields:
            if getattr(self, option):
                yield from ((f"option '{option}'", needed) for needed in self.needs(option))


class RowOperation(Operation[R_co]):
    """An operation on the user's own rows."""

    context: Annotated[int, Capability.HISTORY] = Field(
        0, ge=0, description="For a series: so many first rows are only history, with no answer."
    )

    @property
    def unanswered(self) -> int:
        return self.context

    def rows_charged(self, rows: Array) -> int:
        return max(1, len(rows) - self.context)

    def steps(self, runtime: Runtime, rows: Array) -> Steps:
        return self.over(runtime, runtime.schema.batch(rows, self.context))

    def over(self, runtime: Runtime, batch: Batch) -> Steps:
        """The modelled rows are made a chunk at a time, since they may be far wider."""
        return runtime.in_chunks(
            len(batch.rows), 1, lambda some: self.answer(runtime, batch.modelled(some))
        )

    def answer(self, runtime: Runtime, modelled: Array) -> Steps:
        """The outputs for modelled rows. An operation has either this or its own `over`."""
        raise NotImplementedError

    def run_modelled(self, runtime: Runtime, modelled: Array) -> Fields:
        self.check(runtime)
        return self.finished(self.answer(runtime, modelled))


AnyOperation = Operation[Any]


def grouped(fields: Fields) -> dict[str, Any]:
    """Arrays named as `parameters.mean` go into a dictionary named as `parameters`."""
    values: dict[str, Any] = {}
    for name, array in fields.items():
        if "." in name:
            group, _, member = name.partition(".")
            values.setdefault(group, {})[member] = array
        else:
            values[name] = array
    return values
