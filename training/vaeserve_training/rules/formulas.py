"""The right-hand sides that the search can write, and their constants."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from vaeserve_model.rules.base import Values
from vaeserve_model.rules.expressions import Arithmetic, Cell, Constant, Expression, Operator
from vaeserve_model.types import Array

Terms = tuple[tuple[Expression, int], ...]  # each with 1, or with -1 to subtract it or divide by it

MOST_DIGITS = 8
MOST_MISSED = 0.05  # of the result's typical distance from its median, in a typical row


@dataclass(frozen=True)
class Formula:
    """factor × (the sum or product of its terms) + offset."""

    terms: Terms
    is_product: bool = False
    factor: float = 1.0
    offset: float = 0.0

    @property
    def dates(self) -> float:
        """1 if it gives a date, and 0 if it gives a number. Any other value makes no sense."""
        signs = (sign for term, sign in self.terms if isinstance(term, Cell) and term.is_date)
        return self.factor * sum(signs)

    @property
    def expression(self) -> Expression:
        factor, offset = Constant(number=self.factor), Constant(number=abs(self.offset))
        if self.is_product:
            return _joined(((factor, 1),) * (self.factor != 1) + self.terms, "*", "/")
        terms = self.terms
        if self.factor != 1:
            sign = max(sign for _, sign in terms)  # -2 * (a + b) reads better than 2 * (-a - b)
            inner = _joined(tuple((term, own * sign) for term, own in terms), "+", "-")
            terms = ((Arithmetic(left=factor, operator="*", right=inner), sign),)
        if self.offset:
            terms += ((offset, 1 if self.offset > 0 else -1),)
        return _joined(terms, "+", "-")

    def with_constants(self, result: Array, rows: Values) -> Iterator["Formula"]:
        """With constants that may give `result`: first none, and then ever more digits."""
        bare = self.expression.value(rows)
        known = np.isfinite(bare + result)
        bare, result = bare[known], result[known]
        if len(np.unique(bare)) < 2:
            return
        slope = self._slope(bare, result)
        spread = np.abs(result - np.median(result)).mean()
        tried = set()
        for digits in range(MOST_DIGITS + 1):
            for factor in (1.0, _rounded(slope, digits) or 1.0):
                misses = result - factor * bare
                for offset in (
                    0.0,
                    0.0 if self.is_product else _rounded(np.median(misses), digits),
                ):
                    if (factor, offset) not in tried:
                        tried.add((factor, offset))
                        if np.median(np.abs(misses - offset)) <= MOST_MISSED * spread:
                            yield replace(self, factor=factor, offset=offset)

    def _slope(self, bare: Array, result: Array) -> float:
        """A median over the rows that tell it best, which neither rounding nor errors move."""
        if self.is_product:
            large = np.abs(bare) >= np.quantile(np.abs(bare[bare != 0]), 0.75)
            return float(np.median(result[large] / bare[large]))
        order = np.argsort(bare)
        low, high = order[: len(order) // 4 + 1], order[-(len(order) // 4 + 1) :][::-1]
        runs, rises = bare[high] - bare[low], result[high] - result[low]
        return float(np.median(rises[runs > 0] / runs[runs > 0]))


def _rounded(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}") if digits else 0.0


def _joined(terms: Terms, forward: Operator, inverse: Operator) -> Expression:
    """Terms that are added or multiplied come first, and a date leads them."""

    def place(pair: tuple[Expression, int]) -> tuple[bool, bool]:
        return pair[1] < 0, not (isinstance(pair[0], Cell) and pair[0].is_date)

    ordered = sorted(terms, key=place)
    if ordered[0][1] < 0:
        ordered.insert(0, (Constant(number=forward == "*"), 1))
    whole = ordered[0][0]
    for term, sign in ordered[1:]:
        whole = Arithmetic(left=whole, operator=forward if sign > 0 else inverse, right=term)
    return whole
