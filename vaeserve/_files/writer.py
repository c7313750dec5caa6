"""Results as CSV, written a chunk at a time."""

import secrets
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from vaeserve_model.cells.spelling import FORMULA, NUMERAL
from vaeserve_model.errors import InputError
from vaeserve_model.types import Array


class CsvWriter:
    """The file appears whole when the `with` block succeeds, or not at all. "-" is stdout."""

    def __init__(self, path: Path | str) -> None:
        self._path = Path(path)
        self._names: list[str] | None = None
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self._file = self._cleanup.enter_context(_destination(self._path))
        return self

    def __exit__(self, *failure: Any) -> None:
        self._cleanup.__exit__(*failure)

    def write(self, columns: Mapping[str, Array]) -> None:
        """Append rows. The first call's names become the header, and fix the order."""
        with _blaming(self._path):
            if self._names is None:
                self._names = list(columns)
                self._file.write(_lines([np.array([name], object) for name in self._names]))
            self._file.write(_lines([columns[name] for name in self._names]))
            self._file.flush()


@contextmanager
def _destination(path: Path) -> Iterator[BinaryIO]:
    if str(path) == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        return
    # A rename would replace a device, a pipe or a link, rather than write through it.
    direct = path.exists() and not path.is_file()
    target = path if direct else path.resolve()
    partial = path if direct else target.with_name(f".{secrets.token_hex(6)}.partial")
    with _blaming(path):
        file = partial.open("wb")
    try:
        yield file
        with _blaming(path):
            file.close()
            if not direct:
                partial.replace(target)
    finally:
        if not direct:
            partial.unlink(missing_ok=True)
        with _blaming(path):
            file.close()


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # `| head` has seen enough, which is nobody's mistake
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _lines(columns: Sequence[Array]) -> bytes:
    # Arrow's own CSV writer puts quotes around all text, or refuses text that needs them.
    import pyarrow as pa
    import pyarrow.compute as pc

    from vaeserve._files.arrow_cells import text_of

    cells = []
    for values in columns:
        text = text_of(pa.array(values, from_pandas=True))
        if values.dtype.kind not in "iufb":
            formula = pc.match_substring_regex(text, f"^(?:{FORMULA})")
            if pc.any(formula).as_py():
                formula = pc.and_not(formula, pc.match_substring_regex(text, NUMERAL))
                text = pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)
            special = pc.match_substring_regex(text, '[",;\t\r\n]')
            if pc.any(special).as_py():
                doubled = pc.replace_substring(text, '"', '""')
                text = pc.if_else(special, pc.binary_join_element_wise('"', doubled, '"', ""), text)
        cells.append(text.fill_null(""))
    rows = pc.binary_join_element_wise(*cells, ",")
    if len(cells) == 1:  # readers skip a blank line
        rows = pc.if_else(pc.equal(rows, ""), '""', rows)
    ended = pa.concat_arrays([rows, pa.array([""])]).cast(pa.binary())
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(ended)], ended), b"\n")
    return bytes(text[0].as_buffer())
