"""A piece of a file, with as much of the rest as its answers depend on."""

from dataclasses import dataclass
from typing import Any

from vaeserve._files import Chunk
from vaeserve_model.cells.notes import Notes
from vaeserve_model.data.batch import Batch
from vaeserve_model.operations import RowOperation
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Fields


@dataclass(frozen=True)
class Piece:
    runtime: Runtime
    batch: Batch
    chunk: Chunk
    first: int  # the place of its first row in the file
    notes: Notes  # of reading it

    def answer(self, operation: RowOperation[Any]) -> Fields:
        if operation.goes_by_place:
            operation = operation.changed(offset=self.first - self.batch.history)
        operation.check(self.runtime)
        return operation.finished(operation.over(self.runtime, self.batch))
