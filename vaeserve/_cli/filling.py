"""`vaeserve impute`: a copy of a file with its gaps filled."""

import sys
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from vaeserve._api.columns import unused_name, with_draw_numbers
from vaeserve._cli.cells import filled_columns
from vaeserve._cli.output import open_output
from vaeserve._cli.reading import read_options
from vaeserve._cli.streaming import CHUNK_VALUES, file_rows, open_model, refuse_overwriting
from vaeserve._files import Chunk
from vaeserve_model.data.batch import Restored
from vaeserve_model.operations import Impute
from vaeserve_model.operations.impute import unkept_rules, unkept_warning


def impute(model: Path, data: Path, output: Path, options: dict[str, Any]) -> None:
    refuse_overwriting(data, output)
    runtime = open_model(model, options)
    reading = read_options(runtime, data, options)
    operation, schema = Impute.parse(options), runtime.schema
    operation.check(runtime)
    size = max(1, CHUNK_VALUES // operation.reply_values(runtime))
    stream = partial(schema.stream_to_fill, size=size, restores=operation.fill_times)
    unkept, written = Counter[str](), 0
    with (
        open_output(output) as out,
        file_rows(runtime, data, reading, operation.passes(runtime), stream) as pieces,
    ):
        for piece in pieces:
            chunk, x, filled = piece.chunk, piece.batch.rows, piece.answer(operation)["x"]
            unkept += unkept_rules(runtime, filled)
            if restored := piece.batch.restored:
                chunk, x = _lines_of(chunk, restored), restored.to_write()
            if operation.fill_times:  # the lines are no longer those of the file
                numbers = written + 1 + np.arange(len(x))
                chunk = replace(chunk, rows=numbers, empty_lines=numbers[:0])
            written += len(x)
            cells = filled_columns(chunk, schema, x, filled, out.keeps_types)
            if draws := operation.draws:
                rows = {unused_name("row", cells): chunk.rows.repeat(draws)}
                out.write(with_draw_numbers(rows | cells, len(x), draws))
            else:
                out.write_beside(chunk, cells, is_copy=True)
    if unkept:
        print(f"Warning: {unkept_warning(unkept)}", file=sys.stderr)


def _lines_of(chunk: Chunk, restored: Restored) -> Chunk:
    """An added row starts as a copy of its source, blank in the columns that the model lacks."""
    own = pa.array(restored.sources, mask=restored.added)
    carried = {name: cells.take(own) for name, cells in chunk.carried.items()}
    return replace(chunk.take(restored.sources), carried=carried)
