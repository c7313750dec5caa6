"""Each command's options. The work is imported on use, which keeps --help quick."""

from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Typer

from vaeserve._cli.bundle_commands import calibrate, train
from vaeserve._cli.options import (
    Bind,
    Count,
    CudaGraphs,
    Data,
    Device,
    Flag,
    Host,
    Json,
    Model,
    Number,
    Port,
    Samples,
    Seed,
    Text,
    Texts,
    option,
    options_of,
    reads_a_file,
)
from vaeserve._cli.serving import serve

Written = Annotated[
    Path, option("CSV, or Parquet if it ends in .parquet. - is standard output.", "--output", "-o")
]
Label = Annotated[
    Text, option("A column that has 1 or true for known anomalies.", metavar="COLUMN")
]
Level = Annotated[Number, option("The p_value up to which a row alerts. Default: 0.01.")]

app = Typer(
    help="Train a variational autoencoder on a table or images, and serve it.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        print("vaeserve", version("vaeserve"))
        raise Exit


@app.callback()
def _before_any_command(
    _: Annotated[
        bool, option("Print the version.", "--version", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    context: Context,
    port: Port = None,
    host: Host = None,
    device: Device = None,
    output: Annotated[Path, option("Trained once. Default: demo-model.", "--output", "-o")] = Path(
        "demo-model"
    ),
    serve: Annotated[bool, option("With --no-serve, only train.")] = True,
) -> None:
    """Train on handwritten digits, and serve the model."""
    from vaeserve._cli import demo

    demo.run(output, **options_of(context))


app.command()(train)
app.command()(calibrate)
app.command()(serve)


@app.command()
def inspect(model: Model, as_json: Json = False) -> None:
    """Say what MODEL is."""
    from vaeserve._cli import inspection

    inspection.inspect(model, as_json)


@app.command()
def check(
    context: Context,
    model: Model,
    device: Device = None,
    bind: Bind = None,
    cuda_graphs: CudaGraphs = None,
) -> None:
    """Run the start-up self-check, with timings."""
    from vaeserve._cli import inspection

    inspection.check(model, **options_of(context))


@app.command()
@reads_a_file
def validate(
    context: Context,
    model: Model,
    data: Data,
    level: Level = None,
    output: Annotated[
        Path | None, option("Write every alert here, as CSV or .parquet.", "--output", "-o")
    ] = None,
    report: Annotated[Path | None, option("Write a page of HTML here, to hand on.")] = None,
    as_json: Json = False,
    device: Device = None,
) -> None:
    """Check DATA against MODEL. The exit status is 0 if it passes, and 3 if not."""
    from vaeserve._cli import validation

    raise Exit(validation.run(model, data, output, report, options_of(context)))


@app.command()
@reads_a_file
def score(
    context: Context,
    model: Model,
    data: Data,
    output: Written = Path("-"),
    top: Annotated[
        Count,
        option("Only this many of the most unusual rows, with their cells and a reason.", min=1),
    ] = None,
    events: Annotated[
        Flag, option("For a series: a line for each fault of each column.", "--events")
    ] = None,
    maps: Annotated[
        Path | None, option("Write each alert's map over its picture here.", metavar="FOLDER")
    ] = None,
    level: Annotated[
        Number,
        option("The p_value up to which --events and --maps alert. Default: 0.01.", min=0, max=1),
    ] = None,
    samples: Samples = None,
    seed: Seed = None,
    per_feature: Annotated[
        Flag, option("Add each feature's part of the reconstruction.", "--per-feature")
    ] = None,
    explain: Annotated[Flag, option("Add each feature's surprise.", "--explain")] = None,
    refine: Annotated[Count, option("Steps that improve each row's posterior.")] = None,
    device: Device = None,
) -> None:
    """Write one line of scores for each row of DATA."""
    from vaeserve._cli import scoring

    scoring.score(model, data, output, maps, options_of(context))


@app.command()
@reads_a_file
def evaluate(
    context: Context,
    model: Model,
    data: Data,
    label: Label = None,
    masks: Annotated[
        Path | None, option("The defective pictures' masks, for a pixel AUROC.", metavar="FOLDER")
    ] = None,
    level: Annotated[
        Number, option("The p_value up to which a picture alerts. Default: 0.01.", min=0, max=1)
    ] = None,
    samples: Annotated[Count, option("Draws of z for each row. Default: 16.")] = None,
    seed: Seed = None,
    refine: Annotated[
        int, option("Steps for the inference gaps; 0 skips them. Default: 100.", min=0)
    ] = 100,
    gap_rows: Annotated[Count, option("Rows for the gaps. Default: up to 256.", min=2)] = None,
    binarize: Annotated[
        bool, option("Draw each grey pixel as 0 or 1 first.", "--binarize")
    ] = False,
    as_json: Json = False,
    device: Device = None,
) -> None:
    """Average the scores over DATA, and split the gap to ln p(x).

    If DATA has pictures in a subfolder named good, ok or normal, those in its other subfolders
    count as defective, and it says how well they are found.
    """
    from vaeserve._cli import evaluation

    evaluation.evaluate(model, data, masks, **options_of(context))


@app.command()
@reads_a_file
def compare(
    context: Context,
    old: Annotated[Path, Argument(metavar="OLD", help="The bundle that is in use.")],
    new: Annotated[Path, Argument(metavar="NEW", help="The one that may replace it.")],
    data: Data,
    label: Label = None,
    level: Level = None,
    as_json: Json = False,
    device: Device = None,
) -> None:
    """Say which of two models is better on DATA, which neither should have seen.

    Pictures count as defective as they do in `evaluate`.
    """
    from vaeserve._cli import comparing

    comparing.compare(old, new, data, **options_of(context))


@app.command()
@reads_a_file
def drift(
    context: Context,
    model: Model,
    data: Data,
    level: Annotated[Number, option("The chance of any false alarm. Default: 0.01.")] = None,
    min_shift: Annotated[Number, option("The least shift that counts. Default: 0.05.")] = None,
    as_json: Json = False,
    device: Device = None,
) -> None:
    """Say which columns of DATA have shifted since training."""
    from vaeserve._cli import drift

    drift.drift(model, data, **options_of(context))


@app.command()
@reads_a_file
def impute(
    context: Context,
    model: Model,
    data: Data,
    output: Written,
    draws: Annotated[
        Count, option("Write this many random completions of each row, not the one best fill.")
    ] = None,
    fill_times: Annotated[
        bool, option("For a series: add a row for each step that it skips.", "--fill-times")
    ] = False,
    samples: Samples = None,
    seed: Seed = None,
    device: Device = None,
) -> None:
    """Write DATA with its gaps filled."""
    from vaeserve._cli import filling

    filling.impute(model, data, output, options_of(context))


@app.command()
@reads_a_file
def encode(
    context: Context,
    model: Model,
    data: Data,
    output: Written,
    refine: Annotated[Count, option("Steps that improve each row's posterior.")] = None,
    seed: Seed = None,
    device: Device = None,
) -> None:
    """Write each row's embedding, beside the columns of DATA that the model does not use."""
    from vaeserve._cli import scoring

    scoring.encode(model, data, output, options_of(context))


@app.command()
def sample(
    context: Context,
    model: Model,
    output: Annotated[
        Path, option("CSV (- for standard output), PNG for images, or Parquet.", "--output", "-o")
    ],
    n: Annotated[int, option("How many. Default: 1.", "-n")] = 1,
    seed: Annotated[Count, option("Default: a fresh one, which is printed.")] = None,
    temperature: Annotated[Number, option("Scales the prior's spread. Default: 1.")] = None,
    mean: Annotated[Flag, option("The decoder's mean, not a draw around it.", "--mean")] = None,
    given: Annotated[
        Texts, option("A cell that every row has. Repeatable.", metavar="NAME=VALUE")
    ] = None,
    gaps: Annotated[
        Flag, option("Gaps as in the training rows. Default: yes, for a table.", "--gaps/--no-gaps")
    ] = None,
    device: Device = None,
) -> None:
    """Draw new rows from MODEL."""
    from vaeserve._cli import making

    making.sample(model, output, options_of(context))
