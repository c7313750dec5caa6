"""Parquet files."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from vaeserve._files.source import Batch, Source
from vaeserve_model.errors import InputError


def parquet_source(path: Path) -> Source:
    with _parquet(path) as file:
        names, count = file.schema_arrow.names, file.metadata.num_rows

    def batches(rows: int) -> Generator[Batch, None, None]:
        with _parquet(path) as file:
            done = 0
            for batch in file.iter_batches(rows, use_threads=False):
                start, done = done, done + len(batch)
                yield Batch(batch.columns, np.arange(start, done), done / count)

    return Source(names, batches)


@contextmanager
def _parquet(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        # Buffered and without reading ahead, so that memory does not grow with a row group.
        with pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise InputError("this is not a Parquet file, or it is damaged or cut short") from error
