"""Recent rows, taken a piece at a time. However many come, only so many are kept."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from vaeserve_model.cells.findings import Findings
from vaeserve_model.cells.notes import Notes
from vaeserve_model.errors import InputError, RowError, listed
from vaeserve_model.kinds import SeriesKind
from vaeserve_model.operations.calibration.scales import MEANS
from vaeserve_model.operations.elbo import Elbo
from vaeserve_model.operations.validation.verdict import texts_of
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields

# The rows that are scored: as many as this work and memory allow, but within this range.
WORK, VALUES, SCORED = 3_000_000, 2**23, (1000, 50_000)
SERIES_ROWS = 200_000  # the latest, which are kept if they have no more than VALUES
STRETCHES = 20  # in which a long series is scored
FIGURES = (*MEANS, "anomaly_score")


class RecentRows:
    """Of a table or pictures it keeps a random part, and of a series the latest rows."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.count = runtime, 0
        work, schema = Elbo().passes(runtime) * runtime.work_per_pass, runtime.schema
        width = 1 if runtime.has_one_graph else runtime.modelled.width
        self._most_scored = int(np.clip(min(WORK // work, VALUES // width), *SCORED))
        self._kept: Reservoir | Latest = Reservoir(self._most_scored)
        if isinstance(schema, SeriesKind):
            self._kept = Latest(schema, min(SERIES_ROWS, VALUES // schema.width))
        self._text_gaps, self._misfits = Counter[str](), Counter[str]()

    def add(self, rows: Array, notes: Notes) -> None:
        """The next rows, and the notes of the forgiving reader that read them."""
        if notes.findings:
            self._require_readable(notes.findings)
            self._count_texts(notes.findings)
        self._kept.add(rows, self._figures if self.runtime.has_one_graph else np.asarray)
        self.count += len(rows)

    @property
    def rows(self) -> Array:
        """Those that were kept."""
        return self._kept.rows

    @property
    def scores(self) -> Fields:
        """With a backbone, pictures are too large to keep, so only their scores and maps are."""
        figures, maps = np.split(self.rows, [len(FIGURES)], 1)
        maps = maps.reshape(-1, *self.runtime.schema.surprise_shape)
        return dict(zip(FIGURES, figures.T, strict=True)) | {"surprise": maps}

    def to_score(self) -> Array:
        """Places among `rows`."""
        return self._kept.to_score(self._most_scored)

    def text_shares(self) -> tuple[dict[str, float], dict[str, float]]:
        """For each left-out column that came: of its gaps, and of text without its usual shape."""
        return (
            {name: count / self.count for name, count in self._text_gaps.items()},
            {name: count / self.count for name, count in self._misfits.items()},
        )

    def _require_readable(self, findings: Findings) -> None:
        if findings.unreadable:
            row, column = min(findings.unreadable, key=lambda cell: cell[0])
            problem = f"{findings.unreadable[row, column]}; validate lists all that cannot be read"
            raise RowError(row, problem, column)
        if absent := [name for name in self.runtime.schema.names if name not in findings.present]:
            raise InputError(f"calibration needs every column, and the rows lack {listed(absent)}")

    def _count_texts(self, findings: Findings) -> None:
        for field in texts_of(self.runtime.schema):
            if field.name in findings.present and field.gaps < 1:
                texts = Counter(findings.texts[field.name].values())
                self._text_gaps[field.name] += texts.pop(None, 0)
                self._misfits[field.name] += sum(
                    n for own, n in texts.items() if own and field.fault(own)
                )

    def _figures(self, pictures: Array) -> Array:
        explain = Elbo(explain=True)
        scores = explain.finished(explain.figures(self.runtime, pictures))
        maps = scores["surprise"].reshape(len(pictures), -1)
        return np.column_stack([*(scores[name] for name in FIGURES), maps])


class Reservoir:
    """Each row that has come is as likely to be in it as any other (Vitter, 1985)."""

    def __init__(self, size: int) -> None:
        self._size, self._count, self._random = size, 0, np.random.default_rng(0)
        self._slots = np.empty((0, 0))

    def add(self, rows: Array, to_keep: Callable[[Array], Array]) -> None:
        """Only the rows that get a slot pass through `to_keep`."""
        places = self._count + np.arange(len(rows))
        drawn = (self._random.random(len(rows)) * (places + 1)).astype(int)
        slots = np.where(places < self._size, places, drawn)
        if (admitted := slots < self._size).any():
            kept = to_keep(rows[admitted])
            if not self._count:
                self._slots = np.empty((self._size, kept.shape[1]), kept.dtype)
            self._slots[slots[admitted]] = kept
        self._count += len(rows)

    @property
    def rows(self) -> Array:
        return self._slots[: self._count]

    def to_score(self, most: int) -> Array:
        return np.arange(min(most, len(self.rows)))


class Latest:
    """The rows of a series with the latest times, in the order in which they came."""

    def __init__(self, schema: SeriesKind, size: int) -> None:
        self._schema, self._size = schema, size
        self._pieces = [np.empty((0, schema.width))]

    def add(self, rows: Array, to_keep: Callable[[Array], Array]) -> None:
        self._pieces.append(to_keep(rows))
        if sum(map(len, self._pieces)) > 2 * self._size:
            self._prune()

    @property
    def rows(self) -> Array:
        self._prune()
        return self._pieces[0]

    def to_score(self, most: int) -> Array:
        """A series' first rows are only the history of the others, unless most rows are such."""
        timeline = self._schema.windows.timeline(self.rows)
        keys, order = timeline.keys[timeline.order], timeline.order
        is_whole = np.arange(len(keys)) - keys.searchsorted(keys) >= self._schema.lookback
        if len(np.unique(keys)) == 1 or is_whole.mean() >= 0.5:
            order = order[is_whole]
        if len(order) <= most:
            return order
        parts = np.array_split(order, STRETCHES)
        return np.concatenate([part[-(most // STRETCHES) :] for part in parts])

    def _prune(self) -> None:
        rows = np.concatenate(self._pieces)
        if len(rows) > self._size:
            times = rows[:, self._schema.names.index(self._schema.series.time)]
            last_timed = np.maximum.accumulate(np.arange(len(rows)) * ~np.isnan(times))
            by_time = np.nan_to_num(times[last_timed], nan=-np.inf).argsort(kind="stable")
            rows = rows[np.sort(by_time[-self._size :])]
        self._pieces = [rows]
