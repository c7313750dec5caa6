"""Where a result is written: a file that appears whole or not at all, or standard output."""

import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from vaeserve_model.errors import InputError


@contextmanager
def destination(path: Path) -> Iterator[BinaryIO]:
    """The file replaces any older one only if the `with` block succeeds. "-" is standard output."""
    if str(path) == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
    elif path.exists() and not path.is_file():  # a rename would replace a device or a pipe
        with _opened(path, path) as file:
            yield file
    else:
        target = path.resolve()  # or a link
        partial = target.with_name(f".{secrets.token_hex(6)}.partial")
        try:
            with _opened(partial, path) as file:
                if target.exists():  # what was private stays so
                    shutil.copymode(target, partial)
                yield file
            with blaming(path):
                partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """A failure to write becomes one line that names the path."""
    try:
        yield
    except BrokenPipeError:  # `| head` has seen enough, which is nobody's mistake
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def _opened(path: Path, named: Path) -> Iterator[BinaryIO]:
    with blaming(named):
        file = path.open("wb")
    try:
        yield file
    finally:
        with blaming(named):
            file.close()
