"""The options of the commands that write a bundle. The work is imported on use."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Context

from vaeserve._cli.options import (
    Data,
    Device,
    Flag,
    Model,
    Text,
    flags_of,
    option,
    options_of,
    reads_a_file,
    with_flags,
)
from vaeserve_training.settings import Settings


@reads_a_file
@with_flags(flags_of(Settings))
def train(
    context: Context,
    data: Data,
    output: Annotated[Path | None, option("The bundle folder to write.", "--output", "-o")] = None,
    image_size: Annotated[
        Text, option("For pictures: 64, or height x width. Up to 128, or 1024 with --backbone.")
    ] = None,
    resume: Annotated[bool, option("Continue an interrupted run.", "--resume")] = False,
    dry_run: Annotated[
        Flag,
        option(
            "Only print how each column would be read, and which rules hold. It needs no -o.",
            "--dry-run",
        ),
    ] = None,
) -> None:
    """Fit a VAE to DATA, and write a checked bundle."""
    from vaeserve._cli import training

    options = options_of(context)
    if options.pop("dry_run", False):
        training.dry_run(data, **options)
    elif output is None:
        raise BadParameter("name the bundle folder to write, or give --dry-run", param_hint="-o")
    else:
        training.run(data, output, **options)


@reads_a_file
def calibrate(
    context: Context,
    model: Model,
    data: Data,
    output: Annotated[Path, option("The new bundle folder to write.", "--output", "-o")],
    device: Device = None,
) -> None:
    """Measure MODEL's p-values and drift against the recent, ordinary rows of DATA.

    It writes a new bundle with the same networks, and needs no torch.
    """
    from vaeserve._cli import calibration

    calibration.run(model, data, output, options_of(context))
