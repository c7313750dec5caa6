"""Making bundles. Nothing else in this package needs torch, which loads only on a call."""

import inspect
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np

from vaeserve._api.call import Rows, in_memory, is_frame, with_index_as_columns
from vaeserve._api.model import Model, load
from vaeserve._files import ReadOptions, read_data
from vaeserve._files.arrays import photographs_of
from vaeserve._files.remembered import remembered_flags
from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.data.sets import Data, Images
from vaeserve_model.errors import InputError, MissingExtraError
from vaeserve_model.kinds import PictureKind
from vaeserve_model.runtime.devices import onnxruntime
from vaeserve_training.parent import ParentModel
from vaeserve_training.settings import Settings
from vaeserve_training.source import IN_MEMORY, Source

Location = str | PathLike[str]
_FILE_OPTIONS = [
    f.name
    for f in fields(ReadOptions)
    if f.name not in ("text", "for_backbone", "like", *Settings.model_fields)
]


@overload
def train(
    data: Location | Rows,
    output: Location | None = None,
    *,
    dry_run: Literal[False] = False,
    **options: Any,
) -> Model: ...


@overload
def train(
    data: Location | Rows, output: Location | None = None, *, dry_run: Literal[True], **options: Any
) -> None: ...


def train(
    data: Location | Rows,
    output: Location | None = None,
    *,
    resume: bool = False,
    progress: bool = True,
    dry_run: bool = False,
    **options: Any,
) -> Model | None:
    """Fit a VAE to a path, a NumPy array or a DataFrame, and write its bundle to `output`.

    The options are those of `vaeserve train`, under the same names. With no `output` the model
    lives in memory until `Model.save`. A `dry_run` only prints how the data would be read,
    and which rules it keeps. `start_from` takes a bundle's path or a `Model`.
    """
    options = {name: value for name, value in options.items() if value is not None}
    if dry_run:
        print_reading(data, options)
        return None
    require_trainer()
    with _folder(output) as folder:
        settings, rows = read_for_training(data, options)
        from vaeserve_training import trainer

        source = source_of(data, options, settings.parent)
        trainer.train(rows, folder, settings, resume, progress, source=source)
        return load(folder, device="cpu" if settings.device == "cpu" else "auto")


def name_options(function: Callable[..., object], names: Iterable[str]) -> None:
    """So that `help` and editors list them."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in names
    ]
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *keywords])


name_options(train, [*Settings.model_fields, *_FILE_OPTIONS])


def export(
    encoder: Callable[..., Any],
    decoder: Callable[..., Any],
    held_out: Rows,
    output: Location | None = None,
    *,
    likelihood: Literal["bernoulli", "bernoulli-logits", "unit-gaussian", "gaussian"],
    scale: float | Sequence[float] | None = None,
    encoder_gives: Literal["log_var", "std"] = "log_var",
    image_shape: Sequence[int] | None = None,
) -> Model:
    """Make a bundle from a VAE of your own, whose prior is N(0, I).

    Args:
        encoder: A module, or a method of one, from a batch of rows to `(mean, log_var)`.
        decoder: The same, from a batch of z to the mean of p(x | z), or to its logits.
        held_out: Rows that it was not trained on, shaped as the encoder takes them.
        scale: For "gaussian", the standard deviation of every feature or of each.
        encoder_gives: What the second of the encoder's outputs is.
        image_shape: For flat rows that are pictures: height, width and perhaps channels.
    """
    require_trainer()
    from vaeserve_training import user_modules

    if not is_frame(held_out):
        held_out = np.asarray(held_out.detach().cpu() if hasattr(held_out, "detach") else held_out)
    data = in_memory(held_out.reshape(-1, *image_shape) if image_shape else held_out, ReadOptions())
    modules = user_modules.Modules(
        encoder, decoder, held_out.shape[1:], likelihood, scale, encoder_gives
    )
    with _folder(output) as folder:
        user_modules.export(modules, data, folder)
        return load(folder)


def print_reading(data: Location | Rows, options: Mapping[str, Any]) -> None:
    from vaeserve_training.reading.preview import preview

    settings, rows = read_for_training(data, options)
    for line in preview(rows, settings):
        print(line, flush=True)


def require_trainer() -> None:
    if not all(map(find_spec, ("torch", "onnx", "safetensors", "sklearn"))):
        raise MissingExtraError("training needs torch and more; install the extra [train]")
    onnxruntime()


def source_of(
    data: Location | Rows, options: Mapping[str, Any], parent: ParentModel | None = None
) -> Source:
    if not isinstance(data, str | PathLike):
        return IN_MEMORY
    reading = (parent.reading if parent else {}) | _of_reading(options)
    reading.pop("image_size", None)  # it is no part of the layout, and its limit is the model's
    return Source(Path(data).name, ReadOptions(**reading).layout)


def _of_reading(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in _FILE_OPTIONS}


def read_for_training(data: Location | Rows, options: Mapping[str, Any]) -> tuple[Settings, Data]:
    reading = _of_reading(options)
    if isinstance(side := reading.get("image_size"), int):
        reading["image_size"] = side, side
    given = {name: value for name, value in options.items() if name not in reading}
    start = given.pop("start_from", None)
    settings = Settings.checked(**given)
    if start is None:
        return settings, _read(data, settings, reading)
    parent = _parent(start)
    if isinstance(data, str | PathLike):
        trial = reading | {"forgiving": True}  # a column may have changed its type
        parent = replace(parent, reading=remembered_flags(parent.manifest, Path(data), trial))
    settings = parent.settings(settings)
    return settings, parent.matched(_read(data, settings, parent.reading | reading), settings)


def _parent(start: object) -> ParentModel:
    if isinstance(start, Model):
        return ParentModel(start._bundle)
    if not isinstance(start, str | PathLike):
        raise InputError(f"`start_from` is a bundle's path or a Model, not {type(start).__name__}")
    return ParentModel(read_bundle(Path(start)), Path(start))


def _read(data: Location | Rows, settings: Settings, reading: Mapping[str, Any]) -> Data:
    categories = [
        name for name, kind in settings.column.items() if kind in ("categorical", "binary")
    ]
    before = settings.parent and settings.parent.schema
    read_options = ReadOptions(
        **reading,
        missing=settings.missing,
        keep=settings.keep,
        for_backbone=bool(settings.backbone),
        like=before if isinstance(before, PictureKind) else None,
        text=(*settings.ignore, *categories, *filter(None, [settings.series])),
    )
    data = with_index_as_columns(data, (settings.time, settings.series))
    is_path = isinstance(data, str | PathLike)
    rows = read_data(Path(data), read_options) if is_path else in_memory(data, read_options)
    if settings.backbone and isinstance(rows, Images):
        return photographs_of(rows, read_options)
    return rows


@contextmanager
def _folder(output: Location | None) -> Iterator[Path]:
    from vaeserve_training.output import claim

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "model") if output is None else Path(output)
        with claim(folder):
            yield folder
