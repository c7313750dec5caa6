"""The options that several commands have."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Context, Option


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
Csv = Annotated[Path, option("The CSV to write, or - for standard output.", "--output", "-o")]
Device = Annotated[Literal["auto", "cuda", "cpu"] | None, option("Default: CUDA if it works.")]
Host = Annotated[Text, option("The address to listen on. Default: 127.0.0.1.")]
Port = Annotated[Count, option("Default: 8000. 0 takes a free one.")]
Bind = Annotated[Flag, option("Run on bound buffers of a few sizes. Default: on CUDA only.")]
CudaGraphs = Annotated[Flag, option("Replay the warmed shapes as CUDA graphs.")]
Samples = Annotated[Count, option("Draws of z for each row. Default: the model's own.")]
Seed = Annotated[Count, option("Default: 0.")]
Json = Annotated[bool, option("Print JSON.", "--json")]

_READING = {
    "missing": Annotated[Texts, option("A value that marks a gap, such as -200. Repeatable.")],
    "keep": Annotated[
        Texts, option("A label that looks like a gap, such as NA. Repeatable.", metavar="LABEL")
    ],
    "date_order": Annotated[
        Literal["dmy", "mdy"] | None, option("Whether 01/02/2024 has its day or its month first.")
    ],
    "separator": Annotated[
        Text, option("One character, tab or space. Default: told from the file.")
    ],
    "decimal": Annotated[Text, option("The decimal mark, . or , where a file leaves it open.")],
    "header": Annotated[Flag, option("Whether the first row names the columns.")],
    "skip_rows": Annotated[Count, option("Lines above the header.")],
    "sheet": Annotated[Text, option("The sheet of a workbook.")],
    "encoding": Annotated[Text, option("Of a text file. Default: UTF-8.")],
}


def reads_a_file(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the reading flags, which it finds among its `options_of`."""

    @wraps(command)
    def run(**options: Any) -> None:
        command(**{name: value for name, value in options.items() if name not in _READING})

    own = inspect.signature(command).parameters.values()
    flags = (
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _READING.items()
    )
    run.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | _READING
    return run


def options_of(context: Context) -> dict[str, Any]:
    """The options that the user gave, less the paths, which each command passes by name."""
    options = context.params.items()
    return {
        k: v for k, v in options if v not in (None, (), []) and k not in ("model", "data", "output")
    }
