"""Whether a row holds names or data, judged by the rows below it."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

from vaeserve_model.cells.spelling import fold, is_number_like

_ENOUGH_ROWS = 8  # to know what a column usually holds


def names_columns(row: list[str], body: list[list[str]], gaps: frozenset[str]) -> bool | None:
    """Names are words above numbers, or words that do not come again. None: cannot tell."""
    if not body:
        return not any(map(is_number_like, row))
    pairs = _columns(row, body, gaps)
    numeric = [(top, cells) for top, cells in pairs if mostly(map(is_number_like, cells))]
    numbers = [top for top, _ in numeric if is_number_like(top)]
    words = [top for top, _ in numeric if not is_number_like(top) and fold(top) not in gaps]
    if words:
        return True if len(words) > len(numbers) else None
    if not numbers:
        if not mostly(top in cells for top, cells in pairs if top):
            return True
        # Words that come again only now and then, and only all together, may be a header again.
        copies = body.count(row)
        alone = any(cells.count(top) > copies for top, cells in pairs)
        return False if alone or len(row) == 1 or 4 * copies > len(body) else None
    fractions = any("." in cell or "," in cell for _, cells in numeric for cell in cells)
    if fractions and numbers == [str(i) for i in range(len(numbers))]:
        return True if len(numbers) > 2 else None
    # Years, wavelengths or doses can be names too.
    if _is_series(numbers) and not _is_series([cells[0] for _, cells in numeric]):
        return None
    distinct = len(set(numbers)) == len(numbers)
    return None if distinct and mostly(_stands_out(*pair) for pair in numeric) else False


def continues_header(row: list[str], body: list[list[str]], gaps: frozenset[str]) -> bool:
    """Units or a second line of names: no number, and words that their columns never hold."""
    pairs = [(top, cells) for top, cells in _columns(row, body, gaps) if fold(top) not in gaps]
    if any(is_number_like(top) or top in cells for top, cells in pairs):
        return False
    if any(mostly(map(is_number_like, cells)) for _, cells in pairs):
        return True
    return sum(len(cells) >= max(_ENOUGH_ROWS, 3 * len(set(cells))) for _, cells in pairs) > 1


def mostly(truths: Iterable[bool]) -> bool:
    counts = Counter(truths)
    return counts[True] > counts[False]


def _columns(
    row: list[str], body: list[list[str]], gaps: frozenset[str]
) -> list[tuple[str, list[str]]]:
    """Each cell of the row, with the cells below it that are not gaps."""
    columns = zip(row, *body, strict=False)
    return [(top, [cell for cell in cells if fold(cell) not in gaps]) for top, *cells in columns]


def _stands_out(top: str, cells: list[str]) -> bool:
    """A whole number above fractions, or a number far from all those below it."""
    values = _values([top, *cells])
    if len(values) <= _ENOUGH_ROWS:
        return False
    if top.isdecimal() and not any(cell.lstrip("-").isdecimal() for cell in cells):
        return True
    low, high = min(values[1:]), max(values[1:])
    return not low - (high - low) <= values[0] <= high + (high - low)


def _is_series(cells: list[str]) -> bool:
    values = _values(cells)
    steps = {after - before for before, after in pairwise(values)}
    years = all(value.is_integer() and 1900 <= value <= 2100 for value in values)
    if not steps or min(steps) <= 0 <= max(steps):
        return False
    return years or len(values) >= 8 or (len(values) >= 3 and steps == {1})


def _values(cells: list[str]) -> list[float]:
    """None at all, unless every cell is a plain number."""
    try:
        return [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return []
