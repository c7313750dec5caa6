"""One of the service's models: a name, the folder that it comes from, and what was loaded there."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from vaeserve_model.errors import InputError, quote
from vaeserve_model.operations import AnyOperation
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_service.queue.cost import CostedOperation


@dataclass(frozen=True)
class Loaded:
    """A request reads this once, so that it is answered wholly by one bundle."""

    runtime: Runtime
    costed: Callable[[AnyOperation], CostedOperation]


class Served:
    def __init__(self, folder: Path) -> None:
        # A link keeps its own name, since it may be pointed at another bundle later.
        self.folder, self.name = folder, Path(os.path.abspath(folder)).name  # noqa: PTH100
        self.loaded: Loaded | None = None
        self.refusal: str | None = None  # why the bundle that is there now is not being served
        self.tried: object = None  # the `stamp` of that bundle

    def stamp(self) -> object:
        """Changes with any file, so that a bundle copied in bit by bit is tried again."""
        try:
            stats = (path.stat() for path in self.folder.iterdir())
            return sorted((stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in stats)
        except OSError:
            return None


def named(folders: Sequence[Path]) -> dict[str, Served]:
    models = list(map(Served, folders))
    name, count = Counter(model.name for model in models).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{count} folders are called {quote(name)}, which is a model's name; rename one"
        )
    return {model.name: model for model in models}
