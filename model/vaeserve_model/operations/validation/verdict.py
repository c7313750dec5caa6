"""Whether a batch passes. Each test compares a count in it with the same count in training."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from vaeserve_model.data.kind import Kind
from vaeserve_model.errors import quote
from vaeserve_model.estimators.drift import Shift
from vaeserve_model.estimators.excess import chance_of_as_many
from vaeserve_model.fields import Field
from vaeserve_model.fields.stretches import Dependence
from vaeserve_model.fields.text import TextField
from vaeserve_model.kinds import SeriesKind
from vaeserve_model.kinds.table.kind import Tabular
from vaeserve_model.operations.drift import Drift, DriftReport
from vaeserve_model.operations.validation.flaws import flaws_of
from vaeserve_model.operations.validation.result import Alert, ColumnCheck, Validation
from vaeserve_model.operations.validation.tally import Tally
from vaeserve_model.runtime.p_values import unreachable

# The chance that each group of tests fails an ordinary batch. Together they make 1%.
ALERTS, STRANGEST, GAPS, FLAWS, DRIFT = 0.002, 0.002, 0.001, 0.002, 0.003
# However certain it is, a share must double, or else rise by this much, to be a problem.
AMPLE_RISE = 0.05
LEAST_RISE_OF_ALERTS = 0.005
# A key that never repeated or lost its shape may do so once in this many times the training rows.
NEVER = 10
# A slow series says too little for any test to be sure. Still, it fails if for so many windows
# most of it alerts, at a level no higher than this.
SWAMPED_WINDOWS, SWAMPED_LEVEL = 8, 0.05
MOST_SPACERS = 5  # so many rows of empty cells are no problem, however short a file is
MOST_NAMED = 5  # columns in a sentence


class Problem(NamedTuple):
    column: str | None
    sentence: str


class Count(NamedTuple):
    """The rows that have something now, and those that had it among some earlier ones."""

    what: str
    column: str | None
    now: int
    before: int
    earlier_rows: int
    is_never: bool = False  # training shows that it should not happen at all
    dependence: Dependence | None = None  # of the rows of a series, if the bundle knows it
    is_of_training: bool = False  # the earlier rows are training's, even after a calibration


def texts_of(schema: Kind) -> Sequence[TextField]:
    """The left-out columns that are checked."""
    texts = schema.texts if isinstance(schema, Tabular) else ()
    return [field for field in texts if field.role != "ignored"]


class Verdict:
    def __init__(self, tally: Tally) -> None:
        self._tally, self._schema = tally, tally.model.schema
        self._texts = [field for field in texts_of(self._schema) if field.name in tally.present]
        self._columns: list[Field | TextField] = [*self._schema.fields, *self._texts]
        # The steps of a series that share a window go wrong together, and so count as one.
        self._run = self._schema.series.window if isinstance(self._schema, SeriesKind) else 1
        self._stretches = tally.model.baseline.stretches if tally.model.baseline else None
        self._lengths = list(tally.series.values()) or [tally.rows]
        # Of the held-out rows and one more, so many have a p_value within the level.
        self._ranks = math.floor(tally.level / tally.lowest * (1 + 1e-12))

    def result(self, alerts: list[Alert]) -> Validation:
        tally, problems, notes = self._tally, self._problems(), list(self._notes())
        named = {problem.column for problem in problems} - {None}
        drifted = [problem for problem in self._drifted() if problem.column not in named]
        if self._schema.rows_stand_alone or self._stretches:
            problems += drifted
        else:  # an older bundle's test takes the steps of a series to be independent
            notes += [f"{own.sentence}, which in a series may be chance" for own in drifted]
        failed, counts = {problem.column for problem in problems}, self._alerts_by_column()
        shifts: dict[str, Shift] = self._drift.columns if self._drift else {}
        return Validation(
            passed=not problems,
            problems=[problem.sentence for problem in problems],
            notes=notes,
            rows=tally.rows,
            alerting_rows=tally.alerting,
            expected_alerting_rows=tally.rows * self._ranks * tally.lowest,
            level=tally.level,
            lowest_p_value=tally.lowest,
            columns={
                (name := column.name): ColumnCheck(
                    name in failed,
                    counts[name],
                    tally.gaps[name] / tally.rows,
                    tally.usual_gaps(column),
                    shifts.get(name),
                )
                for column in self._columns
            },
            overall=self._drift.overall if self._drift else None,
            alerts=alerts,
        )

    def _problems(self) -> list[Problem]:
        """All but drift."""
        return [
            *self._unreadable(),
            *[Problem(None, self._wiped)] * self._is_wiped,
            *self._too_many(list(self._gap_counts()), GAPS),
            *self._too_many(list(self._flaw_counts()), FLAWS),
            *self._too_many_alerts(),
        ]

    def _unreadable(self) -> Iterator[Problem]:
        """Training would have refused these, and so does every other operation."""
        tally = self._tally
        for name in self._schema.names:
            if name not in tally.present:
                yield Problem(name, f"column {quote(name)} is absent")
            if count := tally.alerts["unreadable", name]:
                yield Problem(name, f"column {quote(name)} cannot be read in {self._share(count)}")
        if count := tally.alerts["unreadable", None]:
            yield Problem(None, f"{self._share(count)} cannot be read at all")

    @property
    def _wiped(self) -> str:
        wiped, rows = self._tally.wiped, self._tally.wiped + self._tally.rows
        return f"every cell is empty in {wiped:,} of the file's {rows:,} rows"

    @property
    def _is_wiped(self) -> bool:
        """Whether empty rows are too many to be spacers, or rows that happen to have only gaps."""
        wiped, rows = self._tally.wiped, self._tally.wiped + self._tally.rows
        usual = min((self._tally.usual_gaps(column) or 0 for column in self._columns), default=0)
        return wiped > max(MOST_SPACERS, (usual + AMPLE_RISE) * rows)

    def _gap_counts(self) -> Iterator[Count]:
        tally, rows = self._tally, self._tally.training_rows
        courses = self._stretches.columns if self._stretches else ()
        runs = {name: own.gaps for name, own in zip(self._schema.names, courses, strict=False)}
        for column in self._columns:
            usual = tally.usual_gaps(column)
            if usual is not None and (name := column.name) in tally.present:
                what, before = f"column {quote(name)} is a gap", math.ceil(usual * rows - 0.1)
                yield Count(what, name, tally.gaps[name], before, rows, dependence=runs.get(name))

    def _flaw_counts(self) -> Iterator[Count]:
        tally, rows = self._tally, self._tally.training_rows
        for flaw in flaws_of(tally.model):
            now, column = tally.flaws[flaw.place], None if flaw.columns[1:] else flaw.columns[0]
            yield Count(flaw.what, column, now, flaw.before, flaw.earlier_rows or rows)

        def count(what: str, name: str, now: int, chance: float, is_never: bool) -> Count:
            before = 0 if is_never else max(0, round(chance * (rows + 1)) - 1)
            return Count(what, name, now, before, rows, is_never, is_of_training=True)

        for field in self._texts:
            name, column = field.name, f"column {quote(field.name)}"
            what, now = f"{column} does not have its usual shape", tally.alerts["shape", name]
            if lately := tally.rates.misfits.get(name):
                yield Count(
                    what, name, now, math.ceil(max(lately, field.misfit_chance) * rows), rows
                )
            else:
                yield count(what, name, now, field.misfit_chance, field.never_misfit)
            if field.is_unique:
                what, now = f"{column} repeats an earlier key", tally.alerts["repeat", name]
                yield count(what, name, now, field.repeat_chance, field.never_repeated)

    def _too_many(self, counts: list[Count], chance: float) -> Iterator[Problem]:
        for count in counts:
            if self._is_excess(count, chance / len(counts)):
                baseline = None if count.is_of_training else self._tally.model.baseline
                when = baseline.when if baseline else "in training"
                usual = percent(count.before / count.earlier_rows) if count.before else "none"
                sentence = f"{count.what} in {self._share(count.now)}, against {usual} {when}"
                yield Problem(count.column, sentence)

    def _too_many_alerts(self) -> Iterator[Problem]:
        """Plainly wrong rows stand out best among those that are stranger than any held-out row."""
        tally = self._tally
        tests = [
            (tally.level, tally.within_level, self._ranks, ALERTS),
            (tally.lowest, tally.at_lowest, 1, STRANGEST + ALERTS * (self._ranks <= 1)),
        ]
        is_long = max(self._lengths) >= SWAMPED_WINDOWS * self._run
        for level, now, ranks, chance in tests:
            count = Count("", None, now, ranks - 1, tally.held_out_rows, dependence=self._bursts)
            is_swamped = is_long and level <= SWAMPED_LEVEL and now > tally.rows / 2
            if ranks and (is_swamped or self._is_excess(count, chance, LEAST_RISE_OF_ALERTS)):
                blamed = Counter({n: tally.alerts["unusual", n] for n in self._schema.names})
                named = [f"{quote(name)} ({n:,})" for name, n in blamed.most_common(3) if n]
                among = "among the worst rows, " * bool(tally.unexplained)
                yield Problem(
                    None,
                    f"{self._share(now)} are unusual, with a p_value up to {level:.2g}, against "
                    f"{percent(ranks * tally.lowest)} of ordinary {self._schema.row_noun}s"
                    + f"; {among}the most alerts are in {', '.join(named)}"
                    * bool(named),
                )
                return

    @cached_property
    def _bursts(self) -> Dependence | None:
        """Of a series' alerts. One odd reading raises them for as long as it is in the window."""
        if not (stretches := self._stretches):
            return None
        own = stretches.overall.shape or stretches.overall.gaps
        return own.with_runs(self._run).changed(earlier=1 / stretches.held_out)

    def _is_excess(self, count: Count, chance: float, least_rise: float = 0) -> bool:
        rows, usual = self._tally.rows, count.before / count.earlier_rows
        if count.is_never:
            return count.now > rows // (NEVER * count.earlier_rows)
        if count.now / rows <= usual + min(AMPLE_RISE, max(usual, least_rise)):
            return False
        if own := count.dependence:  # the counts become those of as many independent rows
            worth, earlier = math.ceil(1 / own.variance(self._lengths)), math.ceil(1 / own.earlier)
            now, before = round(count.now / rows * worth), math.floor(usual * earlier)
            return chance_of_as_many(now, worth, before, earlier) <= chance
        now, rows, earlier = (
            math.ceil(n / self._run) for n in (count.now, rows, count.earlier_rows)
        )
        return chance_of_as_many(now, rows, count.before // self._run, earlier) <= chance

    @cached_property
    def _drift(self) -> DriftReport | None:
        tally = self._tally
        return Drift(level=DRIFT).report(tally.model, tally.bins) if tally.bins else None

    def _drifted(self) -> Iterator[Problem]:
        if not (drift := self._drift):
            return
        for name in drift.drifted:
            yield Problem(name, f"column {quote(name)} has drifted ({drift.columns[name].change})")
        if drift.overall.drifted and not any(self._unreadable()):  # which would explain it
            cause = ", as when columns no longer go together" if drift.columns else ""
            said = f"the {self._schema.row_noun}s as a whole have drifted"
            yield Problem(None, f"{said}{'' if drift.drifted else cause} ({drift.overall.change})")

    def _notes(self) -> Iterator[str]:
        tally = self._tally
        if tally.wiped and not self._is_wiped:
            yield f"{self._wiped}, which are passed over"
        if tally.unknown:
            yield f"not checked, since training had no such column: {_listed(tally.unknown)}"
        texts = texts_of(self._schema)
        if absent := [t.name for t in texts if t.gaps < 1 and t.name not in tally.present]:
            yield f"absent, but the model does not need them: {_listed(absent)}"
        for field in self._texts:
            if field.gaps == 1 and (count := tally.filled[field.name]):
                yield (
                    f"column {quote(field.name)} was empty in training, and is now filled in "
                    f"{self._share(count)}; train again to have it checked"
                )
        if tally.level > tally.asked_level:
            yield unreachable(tally.lowest)
        if not self._ranks:
            yield (
                f"with {tally.held_out_rows:,} held-out rows, no p_value is below "
                f"{tally.lowest:.2g}, so at the level {tally.level:g} only plain faults alert; at "
                f"{_rounded_up(tally.lowest):g}, {tally.at_lowest:,} rows would count as unusual"
            )
        if not tally.model.baseline:
            yield "this bundle is too old to tell drift; train the model again"
        if tally.unexplained and not tally.is_brief:
            yield (
                f"the reasons of {tally.unexplained:,} rows are past the service's limit of work; "
                "send fewer rows at a time, as the clients do"
            )

    def _alerts_by_column(self) -> Counter[str | None]:
        counts = Counter[str | None]()
        for (_, column), count in self._tally.alerts.items():
            counts[column] += count
        return counts

    def _share(self, count: int) -> str:
        rows, noun = self._tally.rows, self._schema.row_noun
        return f"{count:,} of {rows:,} {noun}{'s' * (rows > 1)} ({percent(count / rows)})"


def percent(share: float) -> str:
    return f"{100 * share:.2g}%" if 1e-6 < share < 0.1 else f"{share:.0%}"


def _rounded_up(share: float) -> float:
    """To two digits."""
    unit = 10.0 ** (math.floor(math.log10(share)) - 1)
    return math.ceil(share / unit) * unit


def _listed(names: Iterable[str]) -> str:
    ordered = sorted(names)
    return ", ".join(map(quote, ordered[:MOST_NAMED])) + ", ..." * (len(ordered) > MOST_NAMED)
