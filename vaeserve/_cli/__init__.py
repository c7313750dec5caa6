"""The command line. A user's mistake is one line on standard error, never a traceback."""

import os
import sys
import warnings

import typer

from vaeserve._cli.commands import app
from vaeserve_model.errors import VaeserveError


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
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
