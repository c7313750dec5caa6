"""The features of a table that has dates."""

from collections.abc import Sequence

import numpy as np

from vaeserve_model.data.feature_map import FeatureMap
from vaeserve_model.fields import DateField, Field
from vaeserve_model.fields.calendar import split
from vaeserve_model.fields.date_part import DatePart, Read
from vaeserve_model.types import Array


class DatedFeatureMap(FeatureMap):
    """A date becomes its parts or, if it follows another date closely, the time between them."""

    def __init__(self, columns: Sequence[Field]) -> None:
        super().__init__(len(columns))
        names = [column.name for column in columns]
        self._starts = np.cumsum([0, *(len(column.features) for column in columns)])[:-1]
        dates = {at: own for at, own in enumerate(columns) if isinstance(own, DateField)}
        self._dated = {place: date.calendar for place, date in dates.items()}
        self._spans = {place: date.grid for place, date in dates.items()}
        self._anchors = {at: names.index(own.after) for at, own in self._dated.items() if own.after}
        self._date_parts = date_parts_of(columns)
        self._owners = np.arange(self.width).repeat([len(own.features) for own in columns])
        self._is_position = np.array([own.date_part is not None for own in columns])[self._owners]
        for place, calendar in self._dated.items():
            for at, part in enumerate(calendar.parts, self._starts[place]):
                self._is_position[at] = part in calendar.positions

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
            start, span = self._starts[place], self._spans[place]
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
        return super().rows(self._with_date_parts(super().rows(made, known)), known)

    def _with_date_parts(self, rows: Array) -> Array:
        """A month or the like follows from its date, unless the column has no label for it."""
        for place, date, part, read in self._date_parts:
            right = part.cells_for(rows[:, date], read)[:, 0]
            is_known = (right >= 0) & ~np.isnan(rows[:, date])
            rows[is_known, place] = right[is_known]
        return rows

    def by_column(self, per_feature: Array) -> Array:
        return np.add.reduceat(per_feature, self._starts, axis=1)

    def features_of(self, per_column: Array) -> Array:
        return per_column[:, self._owners]

    def judged(self, features: Array) -> Array:
        """So that a later date is not unusual, its position and any `DatePart` are blanked."""
        return np.where(self._is_position, np.nan, features)


def date_parts_of(columns: Sequence[Field]) -> list[tuple[int, int, DatePart, Read]]:
    """For each column that is a part of a date: its place, the date's, the part, and its reader."""
    names = [column.name for column in columns]
    return [
        (place, names.index(own.date_part.date), own.date_part, own.read)
        for place, own in enumerate(columns)
        if own.date_part
    ]
