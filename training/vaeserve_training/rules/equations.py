"""Sums and products. A regression suggests their terms, on logarithms for a product."""

from collections.abc import Iterator, Sequence

import numpy as np

from vaeserve_model.rules import Comparison
from vaeserve_model.rules.base import Values
from vaeserve_model.rules.expressions import Arithmetic, Cell, Constant, Expression
from vaeserve_model.types import Array
from vaeserve_training.rules.evidence import allowance
from vaeserve_training.rules.formulas import Formula, Terms
from vaeserve_training.rules.regression import Regression
from vaeserve_training.rules.rounding import with_rounding
from vaeserve_training.rules.sample import Sample

REGRESSED_CELLS, FEWEST_REGRESSED, TRIED_ROWS = 50_000, 400, 2000
MOST_TERMS = 8
MOST_LEFT = 0.02  # of the result's variance: more than this is no matter of rounding
NEAR = 0.15  # how far a weight may be from 1 or -1


def equations(sample: Sample) -> list[Comparison]:
    """Suggestions. Of several ways to say one thing, the most natural comes first."""
    cells = sample.quantities()
    if len(cells) < 2:
        return []
    search = _Search(sample, cells)
    with np.errstate(all="ignore"):
        found = [pair for place in range(len(cells)) for pair in search.for_result(place)]
    return [rule for _, rule in sorted(found, key=lambda pair: pair[0])]


class _Search:
    def __init__(self, sample: Sample, cells: Sequence[Cell]) -> None:
        self._fields, self._cells = sample.fields, cells
        self._rows = {name: own[:TRIED_ROWS] for name, own in sample.searched.items()}
        self._values = np.array([cell.value(self._rows) for cell in cells])
        self._count = max(FEWEST_REGRESSED, REGRESSED_CELLS // len(cells))
        self._factors = [*cells, *_rates(cells, self._rows)]
        self._owners = np.array([factor.columns[0] for factor in self._factors], object)
        self._is_date = np.isin(self._owners, [cell.column for cell in cells if cell.is_date])
        factors = np.array([factor.value(self._rows)[: self._count] for factor in self._factors])
        self._sums = Regression(factors[: len(cells)])
        self._products = Regression(np.log(np.where(factors == 0, np.nan, np.abs(factors))))

    def for_result(self, place: int) -> Iterator[tuple[tuple[int, ...], Comparison]]:
        """The equations that give one column, each with its rank among all others."""
        result = self._cells[place]
        for formula in dict.fromkeys(self._formulas(place)):
            if settled := self._settled(result, formula):
                formula, rule = settled
                rounded_inputs = any(rule.rounding.get(name) for name in rule.right.columns)
                inverses = sum(sign < 0 for _, sign in formula.terms)
                has_constants = formula.factor != 1 or formula.offset != 0
                yield (has_constants, len(rule.columns), rounded_inputs, inverses, -place), rule

    def _formulas(self, place: int) -> Iterator[Formula]:
        others = self._owners != self._owners[place]
        yield from _sums(self._sums, self._cells, place, others[: len(self._cells)])
        if self._is_date[place]:
            return
        near_products = []
        for weights, left in self._products.fits(place, others & ~self._is_date):
            if terms := _signed(
                {at: w for at, w in weights.items() if abs(w) > NEAR}, self._factors
            ):
                near_products.append(Formula(terms, is_product=True))
                if left < MOST_LEFT:
                    yield near_products[-1]
        # A product may also be one term of a sum, as in price * units - discount.
        for product in [own.expression for own in near_products if len(own.terms) > 1][-1:]:
            regression = self._sums.beside(product.value(self._rows)[: self._count])
            usable = np.append(others[: len(self._cells)], True)
            yield from _sums(regression, [*self._cells, product], place, usable)

    def _settled(self, result: Cell, formula: Formula) -> tuple[Formula, Comparison] | None:
        """With the plainest constants, and any rare terms, under which the fewest rows break it."""
        best: tuple[int, Formula, Comparison] | None = None
        for own in formula.with_constants(result.value(self._rows), self._rows):
            if own.dates == result.is_date:
                exceptions, rule = self._tried(result, own)
                if best is None or exceptions < best[0]:
                    best = exceptions, own, rule
                if not exceptions:
                    break
        if best is None:
            return None
        exceptions, formula, rule = best
        while exceptions and (longer := self._with_rare_term(result, formula, rule)):
            fewer, longer_rule = self._tried(result, longer)
            if fewer >= exceptions:
                break
            exceptions, formula, rule = fewer, longer, longer_rule
        holds = exceptions <= 2 * allowance(rule.applies(self._rows).sum())
        return (formula, rule) if holds else None

    def _tried(self, result: Cell, formula: Formula) -> tuple[int, Comparison]:
        rule = Comparison(left=result, sign="==", right=formula.expression)
        rule = with_rounding(rule, self._fields, self._rows)
        return int(rule.breaks(self._rows).sum()), rule

    def _with_rare_term(self, result: Cell, formula: Formula, rule: Comparison) -> Formula | None:
        """A regression takes a term that is nearly always zero, such as a toll, for bad rows."""
        broken = rule.breaks(self._rows)
        if formula.factor != 1 or len(formula.terms) >= MOST_TERMS or broken.mean() > 0.5:
            return None
        misses = (result.value(self._rows) - rule.right.value(self._rows))[broken]
        cells, slack = self._values[:, broken], 0.02 * np.abs(misses)
        mended = np.array([np.sum(np.abs(sign * cells - misses) < slack, 1) for sign in (1, -1)])
        is_taken_away, place = divmod(int(mended.argmax()), len(cells))
        if mended.max() < 2 or self._cells[place].column in rule.columns:
            return None
        terms = ((formula.expression, 1),) if formula.is_product else formula.terms
        return Formula(
            (*terms, (self._cells[place], -1 if is_taken_away else 1)), offset=formula.offset
        )


def _sums(
    regression: Regression, parts: Sequence[Expression], place: int, usable: Array
) -> Iterator[Formula]:
    """Those whose weights are all of one size, which is their factor."""
    for weights, left in regression.fits(place, usable):
        if weights and left < MOST_LEFT:
            size = float(np.median(np.abs(list(weights.values()))))
            if terms := _signed({at: weight / size for at, weight in weights.items()}, parts):
                yield Formula(terms)


def _signed(weights: dict[int, float], parts: Sequence[Expression]) -> Terms:
    """Nothing, unless every weight is near 1 or -1."""
    if len(weights) > MOST_TERMS or any(abs(abs(own) - 1) > NEAR for own in weights.values()):
        return ()
    order = sorted(weights, key=lambda at: (isinstance(parts[at], Arithmetic), at))
    return tuple((parts[at], round(weights[at])) for at in order)


def _rates(cells: Sequence[Cell], rows: Values) -> Iterator[Expression]:
    """For a column that may be a discount or a tax, what an amount is then multiplied by."""
    for cell in cells:
        known = cell.value(rows)[~np.isnan(cell.value(rows))]
        if not len(known) or known.min() < 0 or len(np.unique(known)) > len(known) / 4:
            continue
        if (top := np.quantile(known, 0.98)) < 100 and not cell.is_date:
            percent = Arithmetic(left=cell, operator="/", right=Constant(number=100))
            rate: Expression = cell if top < 1 else percent
            yield Arithmetic(left=Constant(number=1), operator="-", right=rate)
            yield Arithmetic(left=Constant(number=1), operator="+", right=rate)
