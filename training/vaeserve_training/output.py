"""A run's hold on its output, so that two runs never write to one place."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from vaeserve_model.bundle.folder import check_destination
from vaeserve_model.errors import BundleError


@contextmanager
def claim(output: Path) -> Iterator[None]:
    """Refuse an output that is unfit or taken. The system frees the lock of a run that dies."""
    if "TORCHELASTIC_RUN_ID" in os.environ and os.environ["RANK"] != "0":
        yield  # under torchrun only the first rank writes, and its failure ends the others
        return
    check_destination(output)
    folder = output.resolve()
    lock = folder.with_name(f".{folder.name}.lock")
    with ExitStack() as held:
        for parent in reversed(folder.parents):
            if not parent.exists():
                held.callback(_tidy, parent)
        try:
            held.enter_context(FileLock(lock, blocking=False))
        except Timeout:
            raise BundleError(
                f"another run is writing {output}; wait for it, or choose another output"
            ) from None
        except OSError as error:
            raise BundleError(f"cannot write {lock}: {error.strerror}") from None
        held.callback(_tidy, lock)  # while it is still held: afterwards it may be another run's
        yield


def _tidy(path: Path) -> None:
    """Remove a file, or a folder that stayed empty."""
    with suppress(OSError):
        path.rmdir() if path.is_dir() else path.unlink()
