"""How large a table file may be. Each limit is checked before memory is spent on what passes it."""

from vaeserve_model.errors import InputError

COLUMNS = 100_000
LINE_CHARACTERS = 4_000_000
JSON_ARRAY_CHARACTERS = 32_000_000
WORKBOOK_BYTES = 1_000_000_000
SHEET_CELLS = 30_000_000
PARQUET_FOOTER_BYTES = 32_000_000


def check(amount: int, limit: int, subject: str, unit: str, remedy: str) -> None:
    if amount > limit:
        raise InputError(f"{subject} is past the limit of {limit:,} {unit}; {remedy}")


def check_columns(count: int, subject: str) -> None:
    check(count, COLUMNS, subject, "columns", "a table has one row for each observation")


def unpacked_workbook(size: int) -> int:
    """In bytes. Real workbooks unpack to some tens of times their size."""
    return min(max(8_000_000, 250 * size), WORKBOOK_BYTES)


def unpacked_parquet(size: int) -> int:
    return max(128_000_000, 1000 * size)


def sheet_area(filled: int) -> int:
    """In cells from A1 to the last row and column, as the empty ones take memory too."""
    return min(max(1_000_000, 100 * filled), SHEET_CELLS)
