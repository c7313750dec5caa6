"""The options that several commands have."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typer import Argument, Context, Option

from vaeserve_training.settings import Settings

Command = Callable[..., None]

_PATHS = ("model", "old", "new", "data", "output", "report", "maps", "masks")


def option(meaning: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=meaning, show_default=False, **more)


# None stands for "not given", which leaves the default to the settings that the option feeds.
Count = int | None
Number = float | None
Text = str | None
Texts = list[str] | None
Flag = bool | None

Model = Annotated[Path, Argument(metavar="MODEL", help="A bundle folder.")]
Data = Annotated[
    Path,
    Argument(
        metavar="DATA",
        help="CSV, TSV, Parquet, JSON Lines, xlsx, .npy, IDX or a folder of pictures.",
    ),
]
Device = Annotated[Literal["auto", "cuda", "cpu"] | None, option("Default: CUDA if it works.")]
Host = Annotated[Text, option("The address to listen on. Default: 127.0.0.1.")]
Port = Annotated[Count, option("Default: 8000. 0 takes a free one.")]
Bind = Annotated[Flag, option("Run on bound buffers of a few sizes. Default: on CUDA only.")]
CudaGraphs = Annotated[Flag, option("Replay the warmed shapes as CUDA graphs.")]
Samples = Annotated[Count, option("Draws of z for each row. Default: the model's own.")]
Seed = Annotated[Count, option("Default: 0.")]
Json = Annotated[bool, option("Print JSON.", "--json")]


def flags_of(settings: type[BaseModel], *names: str) -> dict[str, Any]:
    """A flag for each of the fields with these names, or for all."""

    def flag(field: FieldInfo) -> Any:
        kind: Any = field.annotation
        if isinstance(field.default, tuple | dict):  # it may be given several times
            kind = list[str]
        elif any(get_origin(own) is tuple for own in get_args(kind)):  # it has commas
            kind = str
        return Annotated[kind | None, option(field.description or "", metavar=field.title)]

    return {name: flag(settings.model_fields[name]) for name in names or settings.model_fields}


_READING = {
    **flags_of(Settings, "missing", "keep", "date_order"),
    "separator": Annotated[
        Text, option("One character, tab or space. Default: told from the file.")
    ],
    "decimal": Annotated[Text, option("The decimal mark, . or , where a file leaves it open.")],
    "header": Annotated[Flag, option("Whether the first row names the columns.")],
    "skip_rows": Annotated[Count, option("Lines above the header.")],
    "sheet": Annotated[Text, option("The sheet of a workbook.")],
    "encoding": Annotated[Text, option("Of a text file. Default: UTF-8.")],
}


def with_flags(flags: Mapping[str, Any]) -> Callable[[Command], Command]:
    """Gives a command more flags, which it finds among its `options_of`."""

    def decorate(command: Command) -> Command:
        own = inspect.signature(command).parameters
        added = {name: kind for name, kind in flags.items() if name not in own}

        @wraps(command)
        def run(**options: Any) -> None:
            command(**{name: value for name, value in options.items() if name not in added})

        keyword = partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY, default=None)
        more = (keyword(name, annotation=kind) for name, kind in added.items())
        vars(run)["__signature__"] = inspect.Signature([*own.values(), *more])
        run.__annotations__ = command.__annotations__ | added
        return run

    return decorate


reads_a_file = with_flags(_READING)


def options_of(context: Context) -> dict[str, Any]:
    """The options that the user gave, less the paths, which each command passes by name."""
    options = context.params.items()
    return {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in options
        if value not in (None, (), []) and name not in _PATHS
    }
