"""`vaeserve.compare`: two models on the same rows."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from vaeserve._api.call import Call, Rows, is_frame
from vaeserve._api.labels import label_column, read_labels, sorted_pictures
from vaeserve._api.model import Model, load
from vaeserve._api.pictures import files_in
from vaeserve_model.cells.spelling import Lookup, loose_name, spell
from vaeserve_model.errors import InputError, quote, warn
from vaeserve_model.kinds import PictureKind
from vaeserve_model.operations import Elbo
from vaeserve_model.operations.comparison.common import Common
from vaeserve_model.operations.comparison.contest import LEVEL, Contest
from vaeserve_model.operations.comparison.result import Comparison
from vaeserve_model.types import Array

Given = Model | str | PathLike[str]


def compare(
    old: Given, new: Given, x: Rows, label: str | Rows | None = None, *, level: float = LEVEL
) -> Comparison:
    """Both models' fit and alerts on the rows `x`, and which is `better`.

    Neither should have seen these rows. `label` names a frame's column, or has a value for each
    row: 1 or true for a known anomaly. Pictures in a folder may be sorted instead, with the good
    ones in a subfolder named `good`. A row alerts if its `p_value` is at most `level`.
    """
    first, second = map(_opened, (old, new))
    contest = contest_of(first, second, level)
    labels = None
    if isinstance(first._runtime.schema, PictureKind):
        is_folder = isinstance(x, str | PathLike) and Path(x).is_dir()
        if is_folder and label is None and (defective := sorted_pictures(Path(x))[1]):
            x, label = [Path(x) / name for name in defective], list(defective.values())
        x = files_in(x) or x  # an iterator gives them only once
    elif is_frame(x) and not hasattr(x, "__len__"):  # and so does a stream
        import pyarrow as pa

        x = pa.table(x)
    if label is not None:
        labels = _labels(x, label, [*first._runtime.schema.names, *second._runtime.schema.names])
    for scoring in contest.scorings:
        call, runtime, count = Call(Elbo(), x), scoring.runtime, 0
        for rows in call.lots(runtime):
            scoring.add(runtime.schema.batch(rows))
            count += len(rows)
        if not count:
            raise InputError("there are no rows; give at least one")
        for warning in call.notes.warnings():
            warn(warning)
    return contest.result(labels)


def contest_of(old: Model, new: Model, level: float) -> Contest:
    return Contest(old._runtime, new._runtime, Common.of(old._bundle, new._bundle), level)


def _opened(model: Given) -> Model:
    if isinstance(model, Model):
        return model
    if not isinstance(model, str | PathLike):
        raise InputError(f"expected a Model or the path of a bundle, not {type(model).__name__}")
    return load(model)


def _labels(x: Rows, label: str | Rows, modelled: Sequence[str]) -> Array:
    if not isinstance(label, str):
        if (values := np.asarray(label, object)).ndim != 1:
            raise InputError("`label` is the name of a column, or has one value for each row")
        return read_labels(list(map(spell, values)), "label")
    if not is_frame(x):
        raise InputError(f"only a data frame has a column {quote(label)}; give each row's label")
    from vaeserve._files.arrow_cells import text_of
    from vaeserve._files.frames import Frame

    frame, used = Frame(x), Lookup(list(dict.fromkeys(modelled)), loose_name)
    name = label_column(label, frame.names, [own for own in frame.names if not used.find(own)])
    return read_labels(text_of(frame.column(frame.names.index(name))).to_pylist(), label)
