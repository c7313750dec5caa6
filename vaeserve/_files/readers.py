"""Which reader a path goes to. Each is imported on use, as pyarrow is slow to load."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from gzip import BadGzipFile
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from vaeserve._files import arrays
from vaeserve._files.array_tables import data_from_array
from vaeserve._files.options import ReadOptions
from vaeserve._files.storage import PARQUET_SUFFIXES, PICTURE_SUFFIXES, open_bytes
from vaeserve._files.stream import RowStream
from vaeserve_model.data.kind import Kind
from vaeserve_model.data.sets import Data
from vaeserve_model.errors import InputError
from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.table.kind import Tabular

if TYPE_CHECKING:
    from vaeserve._files.source import Source

Format = Literal["folder", "picture", "array", "parquet", "workbook", "json", "delimited"]

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_REMEDIES = {
    (".npz",): "an .npz holds several arrays; save the one to use with numpy.save",
    (".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z"): "this is an archive; unpack it first",
    (".pkl", ".pickle", ".pt", ".h5", ".mat", ".feather", ".arrow", ".db", ".sqlite"): (
        "this format is not read; save the data as CSV, Parquet or .npy"
    ),
}


def read_data(path: Path, options: ReadOptions) -> Data:
    """All of a file or a folder of pictures, for training."""
    with _blaming(path):
        kind = _format_of(path)
        if kind == "folder":
            from vaeserve._files.folders import read_folder

            return read_folder(path, options)
        if kind == "picture":
            raise InputError("this is one picture; pass the folder that holds it")
        if kind == "array":
            return data_from_array(arrays.open_array(path)(), options)
        from vaeserve._files.tables import read_table

        return read_table(_source(path, kind, options), options)


def stream_rows(path: Path, schema: Kind, options: ReadOptions, chunk_rows: int) -> RowStream:
    """A file's rows as a model takes them, in order, in chunks of 1 to `chunk_rows`."""
    with _blaming(path):
        kind = _format_of(path)
        if isinstance(schema, Tabular):
            from vaeserve._files.tables import stream_table

            source = _source(path, kind, options, schema.names)
            yield from stream_table(source, schema, options, chunk_rows)
            return
        assert isinstance(schema, PictureKind)
        if kind in ("folder", "picture"):
            from vaeserve._files.folders import stream_pictures

            yield from stream_pictures(path, schema, chunk_rows)
        elif kind == "array":
            yield from arrays.stream_images(arrays.open_array(path), schema, chunk_rows)
        else:
            raise InputError("the model takes images; pass PNG or JPEG pictures, .npy or IDX")


def _format_of(path: Path) -> Format:
    if path.is_dir():
        return "parquet" if _holds_parquet(path) else "folder"
    if path.exists() and not path.is_file():
        raise InputError("a pipe or device cannot be read twice; save the data to a file first")
    with open_bytes(path) as (stream, _):
        start = stream.read(8)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if not start:
        raise InputError("the file is empty")
    if suffix == ".npy" or arrays.is_array(start):
        return "array"
    if suffix in PARQUET_SUFFIXES or start.startswith(b"PAR1\x15"):
        return "parquet"
    if path.suffix.lower() in PICTURE_SUFFIXES:
        return "picture"
    for suffixes, remedy in _REMEDIES.items():
        if suffix in suffixes:
            raise InputError(remedy)
    if suffix in _WORKBOOKS or start.startswith(b"PK\x03\x04"):
        return "workbook"
    if suffix in (".jsonl", ".ndjson", ".json") or start.startswith((b'{"', b'[{"')):
        return "json"
    return "delimited"


def _holds_parquet(folder: Path) -> bool:
    """Whether this is a table in parts, and not pictures with a table of labels beside them."""
    found = False
    for path in folder.rglob("*"):
        if path.suffix.lower() in PICTURE_SUFFIXES:
            return False
        if not found and path.is_file():
            with path.open("rb") as file:
                found = file.read(4) == b"PAR1"
    return found


def _source(path: Path, kind: Format, options: ReadOptions, wanted: Sequence[str] = ()) -> "Source":
    from vaeserve._files import array_source, delimited, jsonlines, parquet, workbooks

    match kind:
        case "folder":
            raise InputError("the model takes a table; pass one file, or a folder of Parquet parts")
        case "picture":
            raise InputError("the model takes a table, and this is a picture")
        case "array":
            return array_source.array_source(arrays.open_array(path))
        case "parquet":
            return parquet.parquet_source(path)
        case "workbook":
            return workbooks.workbook_source(path, options, wanted)
        case "json":
            return jsonlines.json_source(path, options)
        case "delimited":
            return delimited.delimited_source(path, options, wanted)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Every failure to read becomes one line that starts with the path."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the gzip data is damaged or cut short") from error
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror or error}") from error
