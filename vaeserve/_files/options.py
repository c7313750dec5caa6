"""The flags that settle what a file leaves open."""

import io
from dataclasses import dataclass
from typing import Any

from vaeserve_model.errors import InputError, quote
from vaeserve_model.kinds import PictureKind

MAX_SIDE = 128  # of the pictures that a folder is resized to
MAX_BACKBONE_SIDE = 1024  # and the same for a backbone

_SPELLED_SEPARATORS = {"\\t": "\t", "tab": "\t", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    """None means: tell from the file."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    sheet: str | None = None
    encoding: str = "utf-8"
    missing: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    text: tuple[str, ...] = ()  # columns that tell neither the decimal mark nor a row of totals
    date_order: str | None = None  # when scoring; training finds it out for each column
    image_size: tuple[int, int] | None = None  # height and width
    for_backbone: bool = False  # pictures are then read only when they are needed
    like: PictureKind | None = None  # training reads pictures as this model does
    forgiving: bool = False  # go on past absent columns and broken lines, which are then alerts

    def __post_init__(self) -> None:
        if (mark := self.delimiter) is not None and (len(mark.encode()) != 1 or mark in '"\r\n'):
            raise InputError(f"--separator takes one character, tab or space, not {quote(mark)}")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes '.' or ',', not {quote(self.decimal)}")
        if self.skip_rows is not None and self.skip_rows < 0:
            raise InputError(f"--skip-rows takes 0 or more, not {self.skip_rows}")
        most = MAX_BACKBONE_SIDE if self.for_backbone else MAX_SIDE
        if self.image_size and not all(1 <= side <= most for side in self.image_size):
            more = f"; with --backbone, up to {MAX_BACKBONE_SIDE}" * (not self.for_backbone)
            raise InputError(
                f"--image-size takes sides of 1 to {most}, not {self.image_size}{more}"
            )
        if self.like and self.image_size and tuple(self.image_size) != self.like.shape[:2]:
            height, width = self.like.shape[:2]
            raise InputError(
                f"the model of --start-from keeps its size, {height} × {width}; "
                "leave out --image-size"
            )
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise InputError(
                f"--encoding {quote(self.encoding)} is unknown; usual ones are cp1252 and utf-16"
            ) from None

    @property
    def layout(self) -> dict[str, Any]:
        """Those that were given and describe the file itself, which a bundle remembers."""
        names = "separator", "decimal", "header", "skip_rows", "sheet", "encoding"
        return {n: getattr(self, n) for n in names if getattr(self, n) != getattr(ReadOptions, n)}

    @property
    def delimiter(self) -> str | None:
        """The separator as a character; a tab is hard to type in a shell."""
        return self.separator and _SPELLED_SEPARATORS.get(self.separator, self.separator)
