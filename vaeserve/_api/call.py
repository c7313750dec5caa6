"""One call of a method: the user's rows on the way in, and a result on the way out."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from vaeserve._api.origin import Origin
from vaeserve._api.pictures import File, decoded, files_in
from vaeserve._files import ReadOptions, data_from_array
from vaeserve_model.cells.floats import widened
from vaeserve_model.cells.notes import Notes
from vaeserve_model.cells.spelling import spell
from vaeserve_model.data.batch import Restored
from vaeserve_model.data.rows import Codec, Numbers
from vaeserve_model.data.sets import Images, Table
from vaeserve_model.data.signature import Signature
from vaeserve_model.errors import InputError, warn
from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.table.forgiving import ForgivingRows
from vaeserve_model.kinds.table.kind import Tabular
from vaeserve_model.operations import Impute, Operation, Sample, SampleGiven
from vaeserve_model.operations.result import Result
from vaeserve_model.types import Array, Fields

R = TypeVar("R", bound=Result)

# A NumPy array, a data frame, or a list of rows that are lists or dicts. NaN and None are gaps.
# Pictures may also be a list of paths or of files' bytes, or a folder.
Rows = Any


@dataclass
class Call(Generic[R]):
    operation: Operation[R]
    given: Rows
    _notes: Notes = field(default_factory=Notes)
    _to_fill: Restored | None = None
    _files: list[File] | None = None  # if pictures were given so

    @property
    def cells(self) -> Any:
        """The condition of a sample, as JSON would carry it."""
        return plain(self.given)

    @property
    def notes(self) -> Notes:
        """Of reading the rows."""
        return self._notes

    def lots(self, model: Signature) -> Iterator[Array]:
        """The rows, in parts that are answered one after another. Only files come in several."""
        if isinstance(schema := model.schema, PictureKind) and self.operation.takes == "x":
            self._files = self._files or files_in(self.given)  # a client may start again
            if self._files:
                yield from map(
                    self.operation.reader(model).from_array, decoded(self._files, schema)
                )
                return
        if len(rows := self.rows(model)):
            yield rows

    def rows(self, model: Signature) -> Array:
        self._notes = Notes(self.operation.echoes)
        if isinstance(self.operation, SampleGiven):
            return self.operation.rows_given(model, self.cells, self._notes)
        if isinstance(self.operation, Sample):
            return self.operation.blank_rows()
        reader, schema = self.operation.reader(model), model.schema
        if is_frame(self.given) and isinstance(schema, Tabular) and isinstance(reader, Codec):
            from vaeserve._files.frames import match_frame

            frame = with_index_as_columns(self.given, schema.names)
            table = match_frame(frame, schema, isinstance(reader, ForgivingRows))
            rows = reader.from_data(table, self._notes)
        else:
            rows = _matrix(self.given, reader, self._notes)
        if isinstance(self.operation, Impute):
            self._to_fill = Restored.of(rows)
            if self.operation.fill_times and len(rows):
                self._to_fill = self.operation.restored(model, rows, self._notes)
            rows = self._to_fill.rows
        if not len(rows) and self.operation.summarises:
            raise InputError("there are no rows; give at least one")
        if self.operation.takes == "x" and len(rows):
            self._notes.skip(self.operation.unanswered)
            for warning in model.schema.batch(rows).warnings():
                warn(warning)
        return rows

    def joined(self, model: Signature, answers: list[Fields]) -> Fields:
        """The fields for all the lots."""
        if len(answers) < 2:
            return answers[0] if answers else self._no_answers(model)
        return {name: np.concatenate([own[name] for own in answers]) for name in answers[0]}

    def _no_answers(self, model: Signature) -> Fields:
        """The fields for no rows, in the types and shapes that some rows would get."""
        fields = self.operation.outputs(model)
        if draws := getattr(self.operation, "draws", None):
            fields["x"] = fields["x"][:, None].repeat(draws, 1)
        if fields.pop("parameters", None) is not None:
            for name, entries in model.parameters.items():
                width = len(entries) or model.schema.width
                fields[f"parameters.{name}"] = np.empty((0, width))
        return fields

    def result(self, model: Signature, fields: Fields) -> R:
        for warning in (*self._notes.warnings(), *self.operation.warnings(model, fields)):
            warn(warning)
        result = self.operation.result(model, fields, self._notes)
        object.__setattr__(result, "_origin", self._origin(model, fields.get("x")))
        return result

    def _origin(self, model: Signature, x: Array | None) -> Origin:
        given, skipped = self.given, self.operation.unanswered
        if self._files and all(isinstance(file, Path) for file in self._files):
            return Origin(model.schema, x, files=list(map(str, self._files)))
        if not is_frame(given):
            return Origin(model.schema, x, whole=self.operation.whole_rows(model))
        library = type(given).__module__.partition(".")[0]
        index = given.index[skipped:] if hasattr(given, "iloc") else None
        restored = self._to_fill and self._to_fill[skipped:]
        if restored and restored.added.any() and index is not None:
            index = given.iloc[restored.sources, :0].reset_index(drop=True).index
        if not restored or not hasattr(given, "__len__"):  # a stream cannot be read twice
            return Origin(model.schema, x, library, index)
        frame = with_index_as_columns(given, model.schema.names)
        levels = () if frame is given else tuple(given.index.names)
        frame = frame if index is None else frame.copy(deep=False)
        gaps = np.isnan(restored.to_write())
        return Origin(
            model.schema, x, library, index, frame, gaps, restored.sources, restored.added, levels
        )


def is_frame(data: object) -> bool:
    if hasattr(data, "iloc"):
        return hasattr(data, "columns")
    return hasattr(data, "__arrow_c_stream__")


def with_index_as_columns(data: Rows, needed: Iterable[str | None]) -> Rows:
    """For a pandas frame that has a `needed` column, such as its time, in its index."""
    if not (is_frame(data) and hasattr(data, "iloc")):
        return data
    levels = set(data.index.names)
    if None in levels or levels.isdisjoint(needed) or not levels.isdisjoint(data.columns):
        return data
    return data.reset_index()


def in_memory(data: Rows, options: ReadOptions) -> Table | Images:
    """A data frame or anything like an array, as a Table or as Images."""
    if not is_frame(data):
        return data_from_array(np.asanyarray(data), options)
    from vaeserve._files.frames import read_frame

    return read_frame(data, options)


def _matrix(given: Rows, codec: Numbers, notes: Notes) -> Array:
    if not hasattr(given, "__len__") or isinstance(given, str | bytes | Mapping):
        raise InputError(
            f"expected an array, a DataFrame or a list of rows, not {type(given).__name__}"
        )
    if not len(given):
        return np.empty((0, codec.width), codec.dtype)
    if not isinstance(given, list | tuple):
        masked = np.ma.is_masked(given)
        given = np.where(given.mask, np.nan, widened(given.data)) if masked else np.asarray(given)
        if given.dtype.kind not in "OU":
            return codec.from_array(codec.fitted(given), gaps=True, notes=notes)
    elif all(isinstance(row, np.ndarray) and row.dtype == np.uint8 for row in given):
        return codec.from_array(
            np.stack([codec.fitted(row[None])[0] for row in given]), notes=notes
        )
    return codec.from_records([plain(row) for row in given], notes)


def plain(value: Any) -> Any:
    """A row as JSON would carry it."""
    if isinstance(value, np.ndarray | np.generic):
        value = (widened(np.asarray(value)) if value.dtype.kind == "f" else value).tolist()
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    if isinstance(value, Mapping):
        return {str(key): plain(inner) for key, inner in value.items()}
    if type(value) in (int, float, bool):
        return value if value == value else None
    return spell(value)  # such as a Decimal, a date, or pandas' NA
