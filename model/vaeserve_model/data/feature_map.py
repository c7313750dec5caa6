"""Between a matrix of the user's columns and the matrix of features that the graphs take."""

import numpy as np

from vaeserve_model.data.calendar import PLACES, split
from vaeserve_model.data.schema import Schema, TableSchema
from vaeserve_model.types import Array


class FeatureMap:
    """For data in which each column or pixel is one feature."""

    def features(self, rows: Array) -> Array:
        return rows

    def rows(self, features: Array, known: Array | None = None) -> Array:
        """The rows that made-up features stand for. Cells that are `known` stay as they are."""
        return features if known is None else np.where(np.isnan(known), features, known)

    def by_column(self, per_feature: Array) -> Array:
        """The sum over each column's features."""
        return per_feature

    def timeless(self, features: Array) -> Array:
        """With gaps for each date's place in its range: to come after training is ordinary."""
        return features


class DatedFeatureMap(FeatureMap):
    """A date becomes its parts or, if it follows another date closely, the time between them."""

    def __init__(self, schema: TableSchema) -> None:
        self._columns = schema.columns
        self._starts = np.cumsum([0, *(len(column.features) for column in schema.columns)])[:-1]
        self._dated = {at: c.calendar for at, c in enumerate(schema.columns) if c.calendar}
        self._is_place = [
            part in PLACES
            for c in schema.columns
            for part in (c.calendar.parts if c.calendar else [""])
        ]
        self._anchors = {
            at: schema.names.index(calendar.after)
            for at, calendar in self._dated.items()
            if calendar.after
        }

    def features(self, rows: Array) -> Array:
        columns = list(rows.T)
        for place, anchor in self._anchors.items():
            lag = rows[:, place] - columns[anchor]
            # With the earlier date missing, the later one tells about when it was.
            guess = rows[:, place] - self._dated[place].usual_lag
            columns[anchor] = np.where(np.isnan(columns[anchor]), guess, columns[anchor])
            columns[place] = lag.round(3)
        for place, calendar in self._dated.items():
            if not calendar.after:
                parts = split(columns[place])
                columns[place] = np.column_stack([parts[name] for name in calendar.parts])
        return np.column_stack(columns)

    def rows(self, features: Array, known: Array | None = None) -> Array:
        made = features[:, self._starts]
        for place, calendar in self._dated.items():
            start, span = self._starts[place], self._columns[place].grid
            assert span
            made[:, place] = calendar.joined(
                [*features.T[start : start + len(calendar.parts)]], span
            )
        lags = made.copy()
        if known is not None:
            for place, anchor in reversed(self._anchors.items()):
                before = known[:, place] - lags[:, place]
                made[:, anchor] = np.where(np.isnan(before), made[:, anchor], before)
        for place, anchor in self._anchors.items():
            made[:, place] = super().rows(made, known)[:, anchor] + lags[:, place]
        return super().rows(made, known)

    def by_column(self, per_feature: Array) -> Array:
        return np.add.reduceat(per_feature, self._starts, axis=1)

    def timeless(self, features: Array) -> Array:
        return np.where(self._is_place, np.nan, features)


def feature_map_of(schema: Schema) -> FeatureMap:
    if isinstance(schema, TableSchema) and any(column.calendar for column in schema.columns):
        return DatedFeatureMap(schema)
    return FeatureMap()
