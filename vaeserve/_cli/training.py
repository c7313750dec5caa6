"""`vaeserve train`."""

import gc
import re
import signal
import sys
import threading
from pathlib import Path
from types import FrameType
from typing import Any

from vaeserve._api.training import print_reading, read_for_training, require_trainer, source_of
from vaeserve_model.errors import InputError, quote


def dry_run(data: Path, resume: bool, **options: Any) -> None:
    print_reading(data, options | _parsed(options))


def run(data: Path, output: Path, resume: bool, **options: Any) -> None:
    require_trainer()
    from vaeserve_training.output import claim

    # The imports make a million lasting objects, and each full collection walks them all.
    gc.set_threshold(100_000)
    with claim(output):
        _train(data, output, resume, options | _parsed(options))
    gc.freeze()  # or Python would walk them all once more as it exits


def _train(data: Path, output: Path, resume: bool, options: dict[str, Any]) -> None:
    settings, rows = read_for_training(data, options)
    from vaeserve_training.fit.loop import Interrupted
    from vaeserve_training.trainer import checkpoint_path, train

    stop = threading.Event()
    signalled: list[int] = []

    def on_signal(number: int, frame: FrameType | None) -> None:
        if signalled and number == signal.SIGINT:
            raise KeyboardInterrupt
        signalled.append(number)
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    source = source_of(data, options, settings.parent)
    try:
        train(rows, output, settings, resume, show=True, stop=stop, source=source)
    except Interrupted:
        then = "; the same command with --resume continues" * checkpoint_path(output).is_file()
        print(f"vaeserve: stopped{then}", file=sys.stderr)
        sys.exit(128 + max(signalled, default=signal.SIGTERM))


def _parsed(options: dict[str, Any]) -> dict[str, Any]:
    """The options that are typed as text and mean more."""
    parsed: dict[str, Any] = {}
    if "column" in options:
        if wrong := [pair for pair in options["column"] if "=" not in pair]:
            raise InputError(f"--column takes NAME=TYPE, not {quote(wrong[0])}")
        parsed["column"] = dict(pair.rsplit("=", 1) for pair in options["column"])
    if "image_size" in options:
        sides = re.fullmatch(r"(\d+)(?:\s*[x×,]\s*(\d+))?", options["image_size"].strip().lower())
        if not sides:
            raise InputError(f"--image-size takes 64 or 48x64, not {quote(options['image_size'])}")
        parsed["image_size"] = int(sides[1]), int(sides[2] or sides[1])
    return parsed
