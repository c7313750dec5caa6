"""The bundle that --start-from names, and what a run takes over from it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from vaeserve_model.cells.conventions import Cells
from vaeserve_model.cells.notes import Notes
from vaeserve_model.cells.spelling import Lookup, loose_name
from vaeserve_model.data.kind import Kind
from vaeserve_model.data.sets import Data, Images, Table
from vaeserve_model.errors import InputError, listed
from vaeserve_model.fields import NumberField
from vaeserve_model.fields.text import file_order
from vaeserve_model.kinds.table.forgiving import ForgivingRows
from vaeserve_model.kinds.table.kind import Tabular
from vaeserve_model.manifest import Manifest
from vaeserve_model.runtime.bundle import Bundle
from vaeserve_model.types import Array
from vaeserve_training.settings import Settings

# The weights depend on these, so no flag may change them.
NETWORKS = ("architecture", "latent_dim", "hidden", "prior")
FIXED = (*NETWORKS, "posterior", "likelihood", "time", "series", "backbone")
# These count unless a flag says otherwise. A run's length, rate, seed and device are its own.
DEFAULTS = (
    *("likelihood", "posterior", "time", "series", "window", "backbone", "protect", "find_rules"),
    *("date_order", "two_digit_years", "contamination", "objective", "beta"),
)


@dataclass(frozen=True, eq=False)
class ParentModel:
    bundle: Bundle
    folder: Path | None = None  # None for a model in memory
    reading: dict[str, Any] = field(default_factory=dict)  # its flags that suit the new file

    def __post_init__(self) -> None:
        if self.made["architecture"] == "exported":
            raise InputError(
                "--start-from cannot go on with networks of your own; "
                "train them further yourself, and export them again"
            )

    @property
    def manifest(self) -> Manifest:
        return self.bundle.manifest

    @property
    def schema(self) -> Kind:
        return self.manifest.data

    @property
    def made(self) -> Mapping[str, Any]:
        """Its settings and its design."""
        return self.manifest.settings

    def settings(self, given: Settings) -> Settings:
        """The user's settings, with the parent's wherever they gave none."""
        made = self.made
        for name in given.model_fields_set.intersection(FIXED):
            _require_same(name, getattr(given, name), made.get(name))
        taken = {name: made[name] for name in DEFAULTS if made.get(name) is not None}
        # A table too wide for a network got a linear model unasked, and kept its columns' ranges.
        if made.get("logistics") != 0:
            taken["architecture"] = made["architecture"]
        taken |= given.model_dump(exclude_unset=True)
        numbers = [own for own in self.schema.fields if isinstance(own, NumberField)]
        if taken["likelihood"] == "auto" and numbers and not any(own.grid for own in numbers):
            taken["likelihood"] = "simple"  # its decoder knows only bell curves
        for name in ("ignore", "missing", "keep"):
            taken[name] = tuple(dict.fromkeys([*made.get(name, ()), *getattr(given, name)]))
        taken["missing"] = _without(taken["missing"], given.keep)
        taken["keep"] = _without(taken["keep"], given.missing)
        taken["column"] = made.get("column", {}) | given.column
        return Settings(**taken).going_on_from(self)

    def matched(self, data: Data, settings: Settings) -> Data:
        """A table with its columns named and ordered as the parent's. Other data is refused."""
        schema = self.schema
        if isinstance(data, Table) != isinstance(schema, Tabular):
            given = "a table" if isinstance(data, Table) else "pictures"
            raise InputError(
                f"--start-from names a model of {schema.summary}, and was given {given}; "
                "train without it"
            )
        if not isinstance(data, Table) or not isinstance(schema, Tabular):
            return data
        known = list(dict.fromkeys([*file_order(schema.names, schema.texts), *schema.ignored]))
        lookup, columns = Lookup(known, loose_name), dict[str, Cells]()
        for name, cells in data.columns.items():
            found = [known[place] for place in lookup.find(name)]
            is_respelt = len(found) == 1 and found[0] not in (*data.columns, *columns)
            columns[found[0] if is_respelt else name] = cells
        ignored = Lookup(settings.ignore, loose_name)
        others = [name for name in columns if name not in known and not ignored.find(name)]
        _refuse_columns([name for name in schema.names if name not in columns], others)
        ordered = {name: columns[name] for name in known if name in columns}
        return replace(data, columns=ordered | columns)

    def rows(self, data: Table | Images) -> Array:
        """The data as the parent reads it. A cell that it cannot read is a gap."""
        if isinstance(data, Table) and isinstance(self.schema, Tabular):
            return ForgivingRows(self.schema).from_data(data, Notes())
        return self.schema.codec.from_data(data)


def _require_same(name: str, given: object, was: object) -> None:
    spelt = [Path(str(own)).name if name == "backbone" else json.dumps(own) for own in (given, was)]
    if spelt[0] != spelt[1]:
        had = "none" if was is None else spelt[1]
        raise InputError(
            f"--{name.replace('_', '-')} cannot be {spelt[0]}, since the weights of --start-from "
            f"were trained with {had}; leave out one of the two flags"
        )


def _without(values: tuple[str, ...], unwanted: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(value for value in values if value not in unwanted)


def _refuse_columns(absent: list[str], others: list[str]) -> None:
    faults = [f"lacks {listed(absent)}"] * bool(absent) + [f"adds {listed(others)}"] * bool(others)
    if faults:
        remedy = "train without it" if absent else "use --ignore, or train without it"
        raise InputError(
            f"--start-from needs its model's columns, and this table {', and '.join(faults)}; "
            + remedy
        )
