"""Between a matrix of the user's columns and the matrix of features that the graphs take."""

import numpy as np

from vaeserve_model.data.calendar import PLACES, split
from vaeserve_model.data.schema import Schema, TableSchema
from vaeserve_model.data.windows import WindowSchema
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
        """For each cell of a row, the entry of the user's column that it tells of."""
        return per_column

    def share(self, cells: Array) -> Array:
        """How much of each of the user's columns is among the marked cells."""
        return cells

    def timeless(self, features: Array) -> Array:
        """With gaps for each date's place in its range: to come after training is ordinary."""
        return features


class DatedFeatureMap(FeatureMap):
    """A date becomes its parts or, if it follows another date closely, the time between them."""

    def __init__(self, schema: TableSchema) -> None:
        super().__init__(schema.width)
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


class WindowFeatureMap(FeatureMap):
    """For the wider table of a series, whose features tell of the series' own columns."""

    def __init__(self, schema: WindowSchema) -> None:
        super().__init__(schema.source.width)
        series, self._owners = schema.source.series, schema.owners
        assert series
        self._members = [np.flatnonzero(self._owners == place) for place in range(self.width)]
        # When and where a row was taken is never to blame for it.
        self._judged = [name not in (series.time, series.key) for name in schema.source.names]

    def by_column(self, per_feature: Array) -> Array:
        return np.column_stack([per_feature[:, own].sum(1) for own in self._members])

    def cells_of(self, per_column: Array) -> Array:
        return per_column[:, self._owners]

    def share(self, cells: Array) -> Array:
        sizes = np.array([max(1, len(own)) for own in self._members])
        return np.asarray(self.by_column(cells) / sizes * self._judged, np.float32)


def feature_map_of(schema: Schema) -> FeatureMap:
    if isinstance(schema, WindowSchema):
        return WindowFeatureMap(schema)
    if schema.series:  # its rows reach the graphs through `Windows`
        return FeatureMap(schema.width)
    if isinstance(schema, TableSchema) and any(column.calendar for column in schema.columns):
        return DatedFeatureMap(schema)
    return FeatureMap(schema.width)
