"""Which few columns add up to another, whatever a few bad rows say."""

from collections.abc import Iterator

import numpy as np

from vaeserve_model.types import Array

MOST_CHOSEN = 10
KEPT = 0.9  # the share of rows, those that fit best, on which the next round is fitted
# The share of the target's variance that may be left after each round, for another to be run.
LEFT_AFTER = (0.7, 0.2, 0.05, 0.05, 0.02)
NOTHING = 1e-13  # a share of a variance that is only float64's own noise
FEWEST_ROWS = 8


class Regression:
    """Forward selection by trimmed least squares, among columns that may have gaps."""

    def __init__(self, columns: Array) -> None:
        """`columns` is [columns, rows]. Far-out values are drawn in, to bound their pull."""
        self._known = np.isfinite(columns)
        self._columns = np.zeros(columns.shape)
        for place, (cells, known) in enumerate(zip(columns, self._known, strict=True)):
            if known.any():
                low, middle, high = np.quantile(cells[known], [0.03, 0.5, 0.97])
                reach = high - low or np.inf
                self._columns[place, known] = cells[known].clip(low - reach, high + reach) - middle

    def beside(self, column: Array) -> "Regression":
        """With one more column, at the end."""
        wider = Regression(column[None])
        wider._known = np.vstack([self._known, wider._known])
        wider._columns = np.vstack([self._columns, wider._columns])
        return wider

    def fits(self, target: int, usable: Array) -> Iterator[tuple[dict[int, float], float]]:
        """Ever closer fits: the weights of some `usable` columns, and the variance that is left."""
        kept = self._known[target]
        for most_left in LEFT_AFTER:
            if kept.sum() < FEWEST_ROWS:
                return
            columns = self._columns[:, kept]
            means = columns.mean(1, keepdims=True)
            columns -= means
            chosen, left = _selected(columns, target, usable)
            if not chosen or left[-1] > most_left:
                return
            weights = _weights(columns[chosen], columns[target])
            fitted = weights @ (self._columns[chosen] - means[chosen]) + means[target]
            misses = np.abs(self._columns[target] - fitted)
            complete = np.asarray(self._known[[target, *chosen]].all(0))
            complete[kept] &= ~_sway(columns[chosen])
            if not complete.any():
                return
            kept = complete & (misses <= np.sort(misses[complete])[int(KEPT * complete.sum())])
        sizes = np.linalg.norm(columns, axis=1)
        for count in range(1, len(chosen) + 1):
            weights = _weights(columns[chosen[:count]], columns[target])
            # A column that was chosen early may have no part to play once the others are in.
            noise = sizes[target] * max(left[count - 1], NOTHING) ** 0.5
            pairs = zip(chosen, weights.tolist(), strict=False)
            yield {at: own for at, own in pairs if abs(own) * sizes[at] > noise}, left[count - 1]


def _weights(columns: Array, target: Array) -> Array:
    sizes = np.linalg.norm(columns, axis=1)
    return np.asarray(np.linalg.lstsq(columns.T / sizes, target, rcond=None)[0] / sizes)


def _sway(columns: Array) -> Array:
    """Which rows have so much leverage that a fit passes near them, however wrong they are."""
    leverages = np.sum(np.linalg.qr(columns.T)[0] ** 2, axis=1)
    return np.asarray(leverages > max(0.15, 5 * leverages.mean()))


def _selected(columns: Array, target: int, usable: Array) -> tuple[list[int], list[float]]:
    """Centred columns in the order of their use, and the share of variance left after each."""
    whole = np.einsum("ij,ij->i", columns, columns)
    own, shared = whole.copy(), columns @ columns[target]  # of what the chosen ones leave
    least_gain = min(0.3, 8 / columns.shape[1])  # a column of noise gains about 1 / rows
    chosen: list[int] = []
    left: list[float] = []
    loadings = np.zeros((0, len(columns)))
    while len(chosen) < MOST_CHOSEN and own[target] > NOTHING * whole[target]:
        is_new = usable & (own > NOTHING * whole)
        gains = np.divide(shared**2, own, out=np.zeros(len(own)), where=is_new)
        best = int(gains.argmax())
        if gains[best] <= least_gain * own[target]:
            break
        loading = (columns @ columns[best] - loadings[:, best] @ loadings) / own[best] ** 0.5
        own, shared = own - loading**2, shared - loading * loading[target]
        loadings = np.vstack([loadings, loading])
        chosen.append(best)
        left.append(float(own[target] / whole[target]))
    return chosen, left
