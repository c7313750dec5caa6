"""What two models measure alike, and so what their likelihoods can be compared on.

A model of a table gives the likelihood of any part of a row, if the rest is hidden. So a feature
that the two measure differently can be hidden from both.
"""

import math
from dataclasses import dataclass

from vaeserve_model.data.kind import Kind
from vaeserve_model.errors import listed, quote
from vaeserve_model.fields import DateField, Field, LabelField, NumberField
from vaeserve_model.fields.number import Numeric
from vaeserve_model.kinds import PictureKind, SeriesKind
from vaeserve_model.kinds.patches.kind import PatchKind
from vaeserve_model.kinds.series.change import Change
from vaeserve_model.kinds.series.window_table import WindowTable
from vaeserve_model.manifest import WEIGHTS
from vaeserve_model.runtime.bundle import Bundle, tensor_spans

WHOLE = ("integer", "count", "bernoulli")  # the types of number that have a probability


@dataclass(frozen=True)
class Common:
    columns: frozenset[str] = frozenset()  # those of the modelled rows that are compared
    refusal: str | None = None  # why none is
    left_out: str | None = None  # why some are not

    @classmethod
    def of(cls, old: Bundle, new: Bundle) -> "Common":
        first, second = old.manifest.data, new.manifest.data
        if isinstance(first, PictureKind) and isinstance(second, PictureKind):
            refusal = _unlike_pictures(first, second)
            if not refusal and isinstance(first, PatchKind) and _backbone(old) != _backbone(new):
                refusal = "their backbones have different weights"
            return cls(refusal=refusal)
        if refusal := _unlike_tables(first, second):
            return cls(refusal=refusal)
        unlike = _unlike_columns(first, second)
        why = "; ".join(
            f"{listed(name for name in unlike if unlike[name] == cause)}, {cause}"
            for cause in dict.fromkeys(unlike.values())
        )
        if unlike.keys() >= _measured(first):
            return cls(refusal=f"that would leave out every column: {why}")
        shared = _columns_of(first, unlike) & _columns_of(second, unlike)
        return cls(frozenset(shared - _unlike_keys(first, second)), left_out=why or None)


def shared_labels(own: Field, other: Field) -> list[int] | None:
    """The places of the labels that both know by name, unless both have just the same labels."""
    if not (isinstance(own, LabelField) and isinstance(other, LabelField)):
        return None
    if set(own.labels) == set(other.labels):
        return None
    known = set(other.labels[: other.pool])
    return [place for place, label in enumerate(own.labels[: own.pool]) if label in known]


def _unlike_pictures(old: PictureKind, new: PictureKind) -> str | None:
    def seen(kind: PictureKind) -> object:
        backbone = (kind.backbone, kind.grid, kind.depth) if isinstance(kind, PatchKind) else None
        return kind.shape[:2], kind.channels, backbone

    if seen(old) != seen(new):
        return _one_and_other("models", old.summary, new.summary)
    if {old.resize, new.resize} == {"cover", "stretch"} or old.grey_range != new.grey_range:
        return "they turn the same file into different pixels"
    if (old.traits.discrete, old.traits.binary) != (new.traits.discrete, new.traits.binary):
        return _one_and_other("has the likelihood", old.likelihood, new.likelihood)
    return None


def _backbone(bundle: Bundle) -> dict[str, memoryview]:
    """Its weights."""
    file = bundle.files[WEIGHTS]
    return {
        name: memoryview(file)[start:end]
        for name, (start, end) in tensor_spans(file).items()
        if name.startswith("backbone/")
    }


def _unlike_tables(old: Kind, new: Kind) -> str | None:
    if _windows(old) != _windows(new):
        return _one_and_other("models", _windows(old), _windows(new))
    if set(old.names) != set(new.names):
        extras = [("old", {*old.names} - {*new.names}), ("new", {*new.names} - {*old.names})]
        return " and ".join(
            f"only the {which} one models {listed(sorted(own))}" for which, own in extras if own
        )
    others, measured = dict(zip(new.names, new.fields, strict=True)), _measured(old)
    for own in old.fields:
        if own.name in measured and _unit(own) != (unit := _unit(others[own.name])):
            return f"for {quote(own.name)}, " + _one_and_other("gives", _unit(own), unit)
    return None


def _windows(kind: Kind) -> str:
    if not isinstance(kind, SeriesKind):
        return "single rows"
    series = kind.series
    apart = f" for each {quote(series.key)}" if series.key else ""
    return f"windows of {series.window:,} steps of {series.step:.3g} in {quote(series.time)}{apart}"


def _unit(field: Field) -> str:
    if isinstance(field, DateField):
        return "the probability of a date"
    if not isinstance(field, Numeric):
        return "the probability of a label"
    unit = f" in {field.notation.unit}" if field.notation and field.notation.unit else ""
    is_whole = bool(field.levels) or field.type in WHOLE
    return f"the {'probability' if is_whole else 'density'} of a number{unit}"


def _unlike_columns(old: Kind, new: Kind) -> dict[str, str]:
    """The user's columns that two trainings may well measure differently, each with how."""
    others = dict(zip(new.modelled.names, new.modelled.fields, strict=True))
    measured, unlike = _measured(old), dict[str, str | None]()
    for own, owner in zip(old.modelled.fields, _owners(old), strict=True):
        if owner in measured and own.name in others:
            unlike[owner] = unlike.get(owner) or _unlike_cells(own, others[own.name])
    if isinstance(old, SeriesKind) and isinstance(new, SeriesKind):
        for name in old.names:
            if not _are_alike(old.series.changes.get(name), new.series.changes.get(name)):
                unlike[name] = "whose changes they work out differently"
    return {name: cause for name, cause in unlike.items() if cause}


def _unlike_cells(old: Field, new: Field) -> str | None:
    if isinstance(old, DateField) and isinstance(new, DateField):
        return None if _parts(old) == _parts(new) else "whose dates they split into other parts"
    if _unit(old) != _unit(new):
        return "which only one of them takes for whole numbers"
    if old.traits.hurdle != new.traits.hurdle:
        return "whose zeros have a probability in only one of them"
    # A frequent value has a density of its share over the step, so a finer step would flatter.
    steps = _step(old), _step(new)
    if steps[0] is not None and steps[1] is not None and not math.isclose(steps[0], steps[1]):
        return "which they round to different steps"
    return None


def _parts(date: DateField) -> object:
    calendar = date.calendar
    steps = {name: grid.step for name, grid in calendar.parts.items()}
    return calendar.after, {name: steps[name] for name in steps.keys() - set(calendar.positions)}


def _step(field: Field) -> float | None:
    """0 if it is not rounded, and None if its likelihood does not depend on that."""
    if isinstance(field, NumberField) and field.grid:
        return 0 if field.decimals is None else field.grid.step
    return 1 if _unit(field).startswith("the probability") else None


def _are_alike(old: Change | None, new: Change | None) -> bool:
    """A floor matters only to readings that are as small as it is."""
    if not old or not new:
        return old is new
    totals = [own.total and own.total.by_time for own in (old, new)]
    low, high = sorted([old.floor or 0, new.floor or 0])
    return totals[0] == totals[1] and old.memory == new.memory and high <= 2 * low


def _unlike_keys(old: Kind, new: Kind) -> set[str]:
    """A model that knows more series gives each a lower chance, and is no worse for that."""
    if not (isinstance(old, SeriesKind) and (key := old.series.key)):
        return set()
    first, second = (own.fields[own.names.index(key)] for own in (old, new))
    return set() if (first.labels, first.levels) == (second.labels, second.levels) else {key}


def _measured(kind: Kind) -> set[str]:
    """Its columns, less those that say when and where a row of a series was taken."""
    modelled = kind.modelled
    return set(kind.names) - set(modelled.unblamed if isinstance(modelled, WindowTable) else ())


def _owners(kind: Kind) -> list[str]:
    """For each column of the modelled rows, the user's column that it comes from."""
    if isinstance(modelled := kind.modelled, WindowTable):
        return [kind.names[place] for place in modelled.owners]
    return list(kind.names)


def _columns_of(kind: Kind, without: dict[str, str]) -> set[str]:
    pairs = zip(kind.modelled.names, _owners(kind), strict=True)
    return {name for name, owner in pairs if owner not in without}


def _one_and_other(verb: str, old: str, new: str) -> str:
    return f"the old one {verb} {old}, and the new one {new}"
