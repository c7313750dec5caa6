"""Between a matrix of the user's columns and the matrix of features that the graphs take."""

import numpy as np

from vaeserve_model.types import Array


class FeatureMap:
    """For data in which each column or pixel is one feature."""

    def __init__(self, width: int) -> None:
        self.width = width  # the user's columns

    def features(self, rows: Array) -> Array:
        return rows

    def rows(self, features: Array, known: Array | None = None) -> Array:
        """The rows that made-up features stand for. Cells that are `known` stay as they are."""
        return features if known is None else np.where(np.isnan(known), features, known)

    def by_column(self, per_feature: Array) -> Array:
        """The sum over each column's features."""
        return per_feature

    def cells_of(self, per_column: Array) -> Array:
        """For each cell of a row, the entry of the user's column that it comes from."""
        return per_column

    def features_of(self, per_column: Array) -> Array:
        """The same for each feature."""
        return self.cells_of(per_column)

    def share(self, cells: Array) -> Array:
        """How much of each of the user's columns is among the marked cells."""
        return cells

    def judged(self, features: Array) -> Array:
        """The features as the anomaly score sees them, with gaps for those that it ignores."""
        return features
