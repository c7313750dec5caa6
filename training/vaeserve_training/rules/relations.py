"""The terms of likely equations. A regression finds them, on logarithms for a product."""

from collections.abc import Iterator, Sequence

import numpy as np

from vaeserve_model.rules.base import Values
from vaeserve_model.rules.expressions import Arithmetic, Cell, Constant, Expression
from vaeserve_model.types import Array
from vaeserve_training.rules.formulas import Formula
from vaeserve_training.rules.regression import Regression

Relation = dict[int, float]  # the weights under which some terms add up to a constant

REGRESSED_CELLS, FEWEST_REGRESSED, MOST_REGRESSED = 50_000, 400, 2000  # the last two are rows
MOST_TERMS = 8
MOST_LEFT = 0.02  # of the result's variance: more than this is no matter of rounding
NEAR = 0.15  # how far a weight may be from 1 or -1


def formulas(cells: Sequence[Cell], rows: Values) -> Iterator[tuple[Cell, Formula]]:
    """Columns, each with a formula that may give it. These have no constants yet."""
    count = min(MOST_REGRESSED, max(FEWEST_REGRESSED, REGRESSED_CELLS // len(cells)))
    rows = {name: own[:count] for name, own in rows.items()}
    factors = [*cells, *_rates(cells, rows)]
    owners = np.array([factor.columns[0] for factor in factors], object)
    is_date = np.isin(owners, [cell.column for cell in cells if cell.is_date])
    values = np.array([factor.value(rows) for factor in factors])
    sums = Regression(values[: len(cells)])
    products = Regression(np.log(np.where(values == 0, np.nan, np.abs(values))))

    for place, cell in enumerate(cells):
        others = owners != cell.column
        yield from _sums(sums, cells, place, others[: len(cells)])
        near_products = []
        for weights, left in () if cell.is_date else products.fits(place, others & ~is_date):
            relation = {place: -1.0} | {at: own for at, own in weights.items() if abs(own) > NEAR}
            for result, formula in _arranged(relation, factors, is_product=True):
                if left < MOST_LEFT:
                    yield result, formula
                if result is cell and len(formula.terms) > 1:
                    near_products.append(formula.expression)
        # A product may be one term of a sum, as in price * units - discount.
        for near_product in dict.fromkeys(near_products):
            wider = sums.beside(near_product.value(rows))
            usable = np.append(others[: len(cells)], True)
            yield from _sums(wider, [*cells, near_product], place, usable)


def _sums(
    regression: Regression, terms: Sequence[Expression], place: int, usable: Array
) -> Iterator[tuple[Cell, Formula]]:
    for weights, left in regression.fits(place, usable):
        if left < MOST_LEFT:
            yield from _arranged({place: -1.0} | weights, terms, is_product=False)


def _arranged(
    relation: Relation, terms: Sequence[Expression], is_product: bool
) -> Iterator[tuple[Cell, Formula]]:
    """Solved for each column whose other terms weigh alike. A sum's may share any factor."""
    if not 1 < len(relation) <= MOST_TERMS + 1:
        return
    for place, weight in relation.items():
        others = {at: -own / weight for at, own in sorted(relation.items()) if at != place}
        sizes = sorted(map(abs, others.values()))
        size = 1.0 if is_product else sizes[len(sizes) // 2]
        if isinstance(result := terms[place], Cell) and (
            sizes[0] / size >= 1 - NEAR and sizes[-1] / size <= 1 + NEAR
        ):
            signed = tuple((terms[at], 1 if own > 0 else -1) for at, own in others.items())
            formula = Formula(signed, is_product)
            if result.column not in formula.expression.columns:
                yield result, formula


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
