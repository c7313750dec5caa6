"""Masks, which mark the defective pixels of pictures."""

import io
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image, ImageOps

from vaeserve._files.folders import picture_names, read_picture
from vaeserve._files.sorted_folders import MASK_ENDING
from vaeserve_model.errors import InputError
from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.picture.files import appearance_of
from vaeserve_model.types import Array


def find_masks(folder: Path, pictures: Path, defective: Iterable[str]) -> dict[str, Path]:
    """The mask of each defective picture: in the same subfolders as it is, or in fewer."""
    if not folder.is_dir():
        raise InputError(f"--masks takes a folder, and {folder} is not one")
    try:
        names = picture_names(folder)
    except InputError:
        raise InputError(f"--masks: {folder} holds no PNG files") from None
    by_key = defaultdict(list)
    for name in names:
        by_key[_key(name)].append(folder / name)
    owners: dict[Path, str] = {}
    for name in defective:
        parts = _key(name)
        found: list[Path] = []
        while parts and not found:
            both = by_key[parts] + by_key[*parts[:-1], parts[-1] + MASK_ENDING]
            found, parts = [path for path in both if not path.samefile(pictures / name)], parts[1:]
        if not found:
            stem = PurePosixPath(name).stem
            raise InputError(
                f"the defective picture {name!r} has no mask: {folder} holds no {stem}.png or "
                f"{stem}{MASK_ENDING}.png, itself or in the same subfolder"
            )
        if found[1:]:
            raise InputError(f"{name!r} has two masks, {found[0]} and {found[1]}; remove one")
        if (other := owners.setdefault(found[0], name)) != name:
            raise InputError(
                f"{found[0]} may be the mask of {other!r} or of {name!r}; "
                "put the masks in the same subfolders as their pictures"
            )
    return {name: path for path, name in owners.items()}


def read_mask(path: Path, picture: Path, schema: PictureKind) -> Array:
    """Which pixels are defective, once the picture has the model's size."""
    data = read_picture(path)
    try:
        size, wanted = (
            appearance_of(own, known_colour=True).size for own in (data, read_picture(picture))
        )
        if size != wanted:
            raise InputError(
                f"the mask is {size[0]} × {size[1]} pixels (height × width), and its picture "
                f"{picture} is {wanted[0]} × {wanted[1]}"
            )
        values = _values(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
    except (InputError, OSError, SyntaxError, ValueError) as error:  # the last three are Pillow's
        raise InputError(f"{path}: {error}") from None
    # Small numbers are labels. Large ones are white, perhaps with soft edges.
    marked = Image.fromarray(values > (values.max() // 2 if values.max() > 127 else 0))
    fitted = ImageOps.fit if schema.resize == "cover" else Image.Image.resize
    return np.asarray(fitted(marked, (schema.shape[1], schema.shape[0]), Image.Resampling.NEAREST))


def _values(mask: Image.Image) -> Array:
    """The brightest channel, and 0 where it is transparent."""
    if mask.mode in ("L", "I;16"):
        return np.asarray(mask)
    pixels = np.asarray(mask.convert("RGBA"))
    return np.where(pixels[..., 3] > 127, pixels[..., :3].max(2), 0)


def _key(name: str) -> tuple[str, ...]:
    return PurePosixPath(name.casefold()).with_suffix("").parts
