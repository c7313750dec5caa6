"""Telling the numbers that name rows, such as invoice numbers, from those that measure something.

Later rows have new identifiers, so a model of them would find every later row unusual. A file may
also be sorted by a measurement, so rising is not enough. But measurements bunch up, by chance and
around their usual value, and a counter does not.
"""

import math
import re

import numpy as np

from vaeserve_model.cells.spelling import EXACT
from vaeserve_model.types import Array

_SURE_NAMES = {"id", "uuid", "guid", "key"}  # as the last word of a name
_LIKELY_NAMES = {
    "no", "nr", "num", "number", "nummer", "#", "ref", "reference", "code", "serial", "seq",
    "sequence", "invoice", "order", "ticket", "receipt", "transaction",
}  # fmt: skip
_MEASURES = {
    "age", "amount", "balance", "cost", "count", "distance", "duration", "height", "income",
    "pay", "population", "price", "revenue", "salary", "sales", "score", "size", "total", "value",
    "weight", "year",
}  # fmt: skip
FEWEST_VALUES = 10
FEWEST_EVEN = 40  # fewer may be spread evenly by chance
FEWEST_REPEATED = 60  # if each stands on several rows, as an invoice does on its lines


def why_identifier(name: str, values: Array, is_series: bool, is_code: bool = False) -> str | None:
    """`values` are in the file's order, without gaps. Those of a code are the 1001 of INV-1001.

    In a series, a number that only rises may be a meter's reading.
    """
    if (values != values.round()).any() or len(levels := np.unique(values)) < FEWEST_VALUES:
        return None
    words, distinct = _words(name), len(levels) / len(values)
    if words[-1] in _SURE_NAMES and distinct > 0.5:
        return "an identifier, by its name"
    steps = np.diff(values)
    counts_rows = (steps == steps[0]).all() and steps[0] > 0
    if distinct == 1 and (counts_rows or levels[-1] - levels[0] == len(levels) - 1):
        return "an identifier: it numbers the rows"
    is_named = is_code or (words[-1] in _SURE_NAMES | _LIKELY_NAMES and "per" not in words)
    if is_series or (not is_named and _MEASURES.intersection(words)):
        return None
    if distinct < 0.9 and (distinct < 0.1 or len(levels) < FEWEST_REPEATED):
        return None
    trend, spaces = _trend(values), _spaces(values)
    # A counter has usually run for far longer than the file, as 480001 to 483600 has.
    is_narrow = levels[0] > max(10_000, 4 * (levels[-1] - levels[0]))
    if trend and (is_named or (is_narrow and len(levels) >= FEWEST_EVEN and _is_even(spaces))):
        return f"an identifier: it only {trend}"
    if distinct >= 0.9 and _is_even(spaces) and (is_named or _is_spaced_out(spaces)):
        return "an identifier: each row has its own, and they are evenly spread"
    return None


def doubt_about(name: str, values: Array) -> str | None:
    """A warning, if numbers that were kept could still be identifiers."""
    if (values != values.round()).any() or _MEASURES.intersection(_words(name)):
        return None
    if len(np.unique(values)) < max(20, 0.9 * len(values)) or not (trend := _trend(values)):
        return None
    return f"it only {trend}; if it is an identifier, later rows will alert unless you --ignore it"


def is_named_as_key(name: str) -> bool:
    return _words(name)[-1] in _SURE_NAMES


def _words(name: str) -> list[str]:
    """Of invoice_no, Invoice No. or invoiceNo."""
    parted = re.sub("(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+|#", parted.lower()) or [""]


def _trend(values: Array) -> str | None:
    """A few rows may have been entered late. What starts again, as minutes do, has no trend."""
    steps, (first, *_, last) = np.diff(values), np.array_split(values, 3)
    for trend, sign in (("rises", 1), ("falls", -1)):
        is_one_way = np.sum(sign * steps > 0) > 20 * np.sum(sign * steps < 0)
        if is_one_way and np.quantile(sign * first, 0.95) < np.quantile(sign * last, 0.05):
            return trend
    return None


def _spaces(values: Array) -> Array:
    """Between the sorted values, less the widest hundredth, where a counter may have jumped."""
    spaces = np.diff(np.sort(values))
    kept: Array = np.delete(spaces, np.argsort(-spaces)[: (len(spaces) + 50) // 100])
    return kept


def _is_even(spaces: Array) -> bool:
    """Whether the middle half of the values takes up half their range. Of a bell's, a third."""
    quarter = len(spaces) / 4
    share = spaces[round(quarter) : round(3 * quarter)].sum() / spaces.sum()
    return bool(0.42 <= share <= 0.62)


def _is_spaced_out(spaces: Array) -> bool:
    """Whether the values keep further apart than independent draws would.

    Between sorted draws, the spaces are about exponential: their deviation is at least their mean,
    and of n whole numbers whose median space is m, about n ln(2) / 2m are ties.
    """
    if spaces.max() >= EXACT:
        return False
    spaces = spaces / np.gcd.reduce(spaces.astype(np.int64))
    ties = len(spaces) * math.log(2) / (2 * np.median(spaces))
    is_regular = spaces.std() < spaces.mean() * (0.9 - 2.5 / math.sqrt(len(spaces)))
    return bool(is_regular or (ties >= 20 and np.sum(spaces == 0) < ties / 4))
