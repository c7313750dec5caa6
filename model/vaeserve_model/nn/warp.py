"""A fixed, increasing map from a column's values to normal scores, and back."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from vaeserve_model.fields.features import Grid
from vaeserve_model.nn.histogram import adaptive_histogram
from vaeserve_model.types import Array

EMPTY_BIN = 0.25  # the rows that a bin with none is taken to hold, and each tail too
HARD_END = 8.0  # how much further the scores of a frequent least or greatest value reach
SHEER = 20  # such a value has this many times the rows that lie beyond it
OUTERMOST = 10  # the values at an end that show how its tail thins out
WITHHELD_REACH = 2.0  # their mean excess about halves once the extremes are withheld
FARTHEST_SCORE = 30.0  # past an end, for a value that is drawn


class Warp(nn.Module):
    """Linear within each bin of the column's histogram, and logarithmic beyond its ends.

    A frequent value thus owns a wide interval of scores, and an outlier's score stays moderate.
    Values are [..., n] and float64.
    """

    def __init__(self, x: Tensor, grids: Sequence[Grid]) -> None:
        super().__init__()
        pairs = list(zip(x.T.double().numpy(), grids, strict=True))
        columns = [_knots(*pair) for pair in pairs]
        self.depth = max(len(knots) - 2 for knots in columns).bit_length()
        # Each column fills the same room in one flat table, by repeating its last bin.
        bins = [_bins(knots, grid.step) for knots, grid in zip(columns, grids, strict=True)]
        room = np.arange(2**self.depth)
        table = torch.tensor(np.concatenate([b[room.clip(max=len(b) - 1)] for b in bins]))
        self.first = nn.Buffer(len(room) * torch.arange(len(grids)))
        self.edge, self.score, self.slope, self.value, self.run = (
            nn.Buffer(column.clone()) for column in table.T
        )
        ends = torch.tensor(np.array([knots[[0, -1]] for knots in columns])).permute(2, 1, 0)
        self.low, self.high = (nn.Buffer(end.clone()) for end in ends[0])
        self.lowest, self.highest = (nn.Buffer(end.clone()) for end in ends[1])
        reaches = torch.tensor(np.array([_reaches(*pair) for pair in pairs])).double()
        self.low_reach, self.high_reach = (nn.Buffer(reach.clone()) for reach in reaches.T)
        self.is_protected = any(grid.protect > 1 for grid in grids)

    def forward(self, x: Tensor) -> Tensor:
        inside = x.maximum(self.low).minimum(self.high)
        edge, score, slope = self._of_bin(self.edge, inside, self.score, self.slope)
        score = score + slope * (inside - edge)
        beyond = (x - inside) / self._reach(x < inside)
        return score + beyond.sign() * (1 + beyond.abs()).log()

    def interval(self, x: Tensor, step: Tensor) -> tuple[Tensor, Tensor]:
        """The lowest score of the values within half a step of `x`, and their scores' width."""
        lower, upper = self(torch.stack([x - step / 2, x + step / 2]))
        # Far out, the two scores are one number, so the width comes from the slope.
        distance = (self.low - x).maximum(x - self.high)
        slope = 1 / (self._reach(x < self.low) + distance)
        width = torch.where(distance > 1e6 * step, step * slope, upper - lower)
        return lower.float(), width.float().clamp(min=1e-30)

    def restore(self, score: Tensor) -> Tensor:
        """The inverse, except that a bin of one step gives the value at its centre."""
        score = score.double()
        inside = self.within(score)
        start, value, run = self._of_bin(self.score, inside, self.value, self.run)
        beyond = score - inside
        reaches = beyond.abs().clamp(max=FARTHEST_SCORE).exp() - 1
        tail = beyond.sign() * reaches * self._reach(beyond < 0)
        within = value + run * (inside - start)
        return torch.where(beyond.abs() > 0, tail + self.low.where(beyond < 0, self.high), within)

    def within(self, score: Tensor) -> Tensor:
        """The nearest score of the training range."""
        return score.maximum(self.lowest).minimum(self.highest)

    def folded(self, score: Tensor) -> Tensor:
        """Where the extremes are withheld, a drawn score beyond an end is mirrored in it.

        It stays among the outermost values, and does not pile up with others on the end itself.
        """
        if not self.is_protected:
            return score
        period = 2 * (self.highest - self.lowest)
        turns = (score.double() - self.lowest) / period
        return self.within(self.lowest + period * (turns - turns.round()).abs())

    def _reach(self, below: Tensor) -> Tensor:
        return torch.where(below, self.low_reach, self.high_reach)

    def _of_bin(self, starts: Tensor, values: Tensor, *others: Tensor) -> list[Tensor]:
        """The entry of each value's bin in `starts` and in the `others`.

        The bin comes from a binary search, since `searchsorted` does not export.
        """
        columns = len(self.first)
        tables = [flat.reshape(columns, 2**self.depth).T for flat in (starts, *others)]
        rows = values.reshape(-1, columns)
        at = torch.zeros_like(rows, dtype=torch.int64)
        for level in reversed(range(self.depth)):
            at = at + 2**level * (tables[0].gather(0, at + 2**level) <= rows)
        return [table.gather(0, at).reshape(values.shape) for table in tables]


def _inliers(values: Array, grid: Grid) -> Array:
    inliers = np.sort(values[(values >= grid.low) & (values <= grid.high)])
    return inliers if len(inliers) else np.array([grid.low])


def _withheld(values: Array, grid: Grid) -> Array:
    """How many values lie beyond each end because they are withheld, and not as outliers."""
    beyond = np.array([np.sum(values < grid.low), np.sum(values > grid.high)])
    return beyond.clip(max=grid.protect - 1)


def _reaches(values: Array, grid: Grid) -> Array:
    """The unit of distance beyond each end: the mean excess of the outermost values.

    Ages stop sharply at 0 and tail off at the top, so -5 is far out, and the oldest + 5 is not.
    """
    inliers, withheld = _inliers(values, grid), _withheld(values, grid)
    ends = inliers[: OUTERMOST + 1], inliers[::-1][: OUTERMOST + 1]
    reaches = np.array([np.abs(end - end[-1]).mean() for end in ends])
    if withheld.any():  # in a small table, the few values that are left show too little
        middle = np.ptp(np.nanquantile(values, [0.25, 0.75])) * withheld / len(inliers)
        reaches = np.where(withheld, WITHHELD_REACH * reaches, reaches).clip(min=middle)
    return reaches.clip(min=max(grid.step, (inliers[-1] - inliers[0]) / 200))


def _knots(values: Array, grid: Grid) -> Array:
    """[bins + 1, 2]: each edge and its score."""
    histogram = adaptive_histogram(_inliers(values, grid), grid.step, grid.protect)
    edges, counts, (below, above) = histogram.edges, histogram.counts, _withheld(values, grid)
    shares = np.r_[below, counts, above].clip(EMPTY_BIN).cumsum()
    scores = torch.special.ndtri(torch.tensor(shares[:-1] / shares[-1])).numpy()
    is_hard = (np.diff(edges) < 1.5 * grid.step) & (counts >= max(10, counts.sum() / 100))
    scores[0] -= HARD_END * (is_hard[0] and counts[0] > SHEER * below)
    scores[-1] += HARD_END * (is_hard[-1] and counts[-1] > SHEER * above)
    return np.column_stack([edges, scores])


def _bins(knots: Array, step: float) -> Array:
    """[bins, 5]: the first edge and score, the slope, and the inverse's start and slope."""
    (edge, score), (width, rise) = knots[:-1].T, np.diff(knots, axis=0).T
    single = width < 1.01 * step
    value, run = np.where(single, edge + width / 2, edge), np.where(single, 0, width / rise)
    return np.column_stack([edge, score, rise / width, value, run])
