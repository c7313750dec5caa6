"""Users' data files in, result files out. pyarrow and Pillow load only when a file needs them."""

from vaeserve._files.array_tables import data_from_array
from vaeserve._files.options import ReadOptions
from vaeserve._files.readers import read_data, stream_rows
from vaeserve._files.stream import Chunk, RowStream

__all__ = [
    "Chunk",
    "ReadOptions",
    "RowStream",
    "data_from_array",
    "read_data",
    "stream_rows",
]
