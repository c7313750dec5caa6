"""The command line. A user's mistake is one line on standard error, never a traceback."""

import io
import os
import signal
import sys
import warnings
from types import FrameType

import typer

from vaeserve._cli.commands import app
from vaeserve_model.errors import VaeserveError

_ENDINGS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a label's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    for number in _ENDINGS:
        if signal.getsignal(number) is signal.SIG_DFL:  # nohup has SIGHUP ignored
            signal.signal(number, _unwind)
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], "vaeserve", standalone_mode=False))
    except BrokenPipeError:  # as in `vaeserve sample ... -o - | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(130)
    except (VaeserveError, OSError, MemoryError) as error:
        sys.exit(f"vaeserve: {' '.join(str(error).splitlines()) or 'out of memory'}")
    except typer.TyperException as error:
        print(f"vaeserve: {' '.join(error.format_message().split())}", file=sys.stderr)
        sys.exit(2)


def _unwind(number: int, frame: FrameType | None) -> None:
    """End as Ctrl-C does, so that partial files are removed. A second signal must not stop that."""
    for ending in _ENDINGS:
        signal.signal(ending, signal.SIG_IGN)
    sys.exit(128 + number)
