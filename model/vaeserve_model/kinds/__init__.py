"""The kinds of data. A new one is a folder with a subclass of `Kind`, listed in `AnyKind`."""

from typing import Annotated

from pydantic import Discriminator, TypeAdapter

from vaeserve_model.kinds.patches.kind import PatchKind
from vaeserve_model.kinds.picture.kind import PictureKind
from vaeserve_model.kinds.series.kind import SeriesKind
from vaeserve_model.kinds.table.kind import TableKind

AnyKind = Annotated[TableKind | SeriesKind | PictureKind | PatchKind, Discriminator("form")]
KINDS: TypeAdapter[AnyKind] = TypeAdapter(AnyKind)

__all__ = ["KINDS", "AnyKind", "PatchKind", "PictureKind", "SeriesKind", "TableKind"]
