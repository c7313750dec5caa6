"""The errors that a user can put right. Each message is one line with the cause and the remedy."""

import inspect
import warnings
from collections.abc import Iterable
from typing import Any


class VaeserveError(Exception):
    """The root of every error that vaeserve raises on purpose."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Python's own way passes the message to `__init__`, which may take something else."""
        return _unpickled, (type(self), self.args), vars(self)


def _unpickled(kind: type[VaeserveError], args: tuple[Any, ...]) -> VaeserveError:
    error = kind.__new__(kind)
    super(VaeserveError, error).__init__(*args)
    return error


class InputError(VaeserveError, ValueError):
    """Data, a row or an option is not acceptable."""


class RowError(InputError):
    """One row is not acceptable. Whoever cut a larger input into pieces can renumber it."""

    def __init__(self, row: int, problem: str, column: str | None = None) -> None:
        place = f"row {row}" if column is None else f"row {row}, column {quote(column)}"
        super().__init__(f"{place}: {problem}")
        self.row, self.problem, self.column = row, problem, column

    def shifted(self, offset: int) -> "RowError":
        return RowError(self.row + offset, self.problem, self.column)


class CellError(InputError):
    """A table's cell is not what its column holds. The message has its place, but not its file."""


class DataWarning(UserWarning):
    """The rows were taken, and something about them should be known."""


class BundleError(VaeserveError):
    """A bundle is absent, damaged or of a newer format, or cannot be written where asked."""


class DeviceError(VaeserveError):
    """The device asked for is not available, or does not give the right answers."""


class TrainingError(VaeserveError):
    """A run cannot start, continue or be exported."""


class MissingExtraError(VaeserveError, ImportError):
    """An optional dependency is needed and not installed."""


def warn(message: str) -> None:
    """A `DataWarning` at the user's own line, however many of our calls lie between."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("vaeserve"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DataWarning, stacklevel=level)


def quote(value: object, limit: int = 40) -> str:
    """A user's value as it may stand in a message: escaped, and short whatever its size."""
    if isinstance(value, list | tuple | dict):
        return "an object" if isinstance(value, dict) else "a list"
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge integer"
    text = repr(value[: limit + 1] if isinstance(value, str) else value)
    return text if len(text) <= limit + 2 else f"{text[:limit]}..."


def listed(values: Iterable[object], most: int = 5) -> str:
    """The first few, each quoted, and how many more there are."""
    quoted = list(map(quote, values))
    return ", ".join(quoted[:most]) + f" and {len(quoted) - most:,} more" * (len(quoted) > most)


def first_line(cause: object) -> str:
    """Another library's complaint, as it may stand in a message."""
    return str(cause).strip().partition("\n")[0][:300]
