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
    def _dates(self) -> int:
        """1 if it gives a date, and 0 if it gives a number. Any other value makes no sense."""
        signs = (sign for term, sign in self.terms if isinstance(term, Cell) and term.is_date)
        return sum(signs)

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

    def with_constants(self, result: Cell, rows: Values) -> Iterator["Formula"]:
        """With constants that may give `result`: first none, and then ever more digits."""
        bare, wanted = self.expression.value(rows), result.value(rows)
        known = np.isfinite(bare + wanted)
        bare, wanted = bare[known], wanted[known]
        if self._dates != result.is_date or len(np.unique(bare)) < 2:
            return
        slope = 1.0 if result.is_date else self._slope(bare, wanted)
        most_missed = MOST_MISSED * np.abs(wanted - np.median(wanted)).mean()
        for factor in dict.fromkeys([1.0, *_roundings(slope or 1)]):
            misses = wanted - factor * bare
            middle = 0.0 if self.is_product else float(np.median(misses))
            if (scatter := np.median(np.abs(misses - middle))) <= most_missed:
                # An offset within the scatter would only make up for rounding down.
                offsets = _roundings(middle) if abs(middle) > 3 * scatter else []
                for offset in dict.fromkeys([0.0, *offsets]):
                    if abs(offset - middle) <= 3 * scatter + 1e-5 * most_missed:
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


def _roundings(number: float) -> list[float]:
    return [float(f"{number:.{digits}g}") for digits in range(1, MOST_DIGITS + 1)]


def _joined(terms: Terms, forward: Operator, inverse: Operator) -> Expression:
    """Terms that are added or multiplied come first, and a date or a product leads a sum."""

    def place(pair: tuple[Expression, int]) -> tuple[bool, bool]:
        term, sign = pair
        leads = term.is_date if isinstance(term, Cell) else forward == "+" and bool(term.columns)
        return sign < 0, not leads

    ordered = sorted(terms, key=place)
    if ordered[0][1] < 0:
        ordered.insert(0, (Constant(number=forward == "*"), 1))
    whole = ordered[0][0]
    for term, sign in ordered[1:]:
        whole = Arithmetic(left=whole, operator=forward if sign > 0 else inverse, right=term)
    return whole
