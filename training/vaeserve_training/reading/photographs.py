"""Reading pictures for a backbone: the options that suit it, their size, and which are used."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from vaeserve_model.data.sets import Data, Images, Photographs, Table
from vaeserve_model.errors import InputError, quote
from vaeserve_model.kinds.patches.rows import LEAST_SIDE, are_pictures
from vaeserve_training.settings import BACKBONES, FEWEST_ROWS, Settings

SIDE = 224  # at which the named backbones were trained
ENOUGH_PICTURES, MOST_CALIBRATING = 100, 999  # for a p_value of 0.01, and of 0.001
_NOT_FOR_PATCHES = (
    *("likelihood", "posterior", "ignore", "column", "missing", "keep"),
    *("date_order", "two_digit_years", "rule", "time"),
)


def require_suitable(data: Data, settings: Settings) -> Photographs:
    """Refuse data and options that do not go with --backbone."""
    assert settings.backbone
    if isinstance(data, Table):
        raise InputError("--backbone is for pictures, and this is a table; leave it out")
    assert isinstance(data, Photographs)
    for name in _NOT_FOR_PATCHES:
        if getattr(settings, name) != Settings.model_fields[name].default:
            raise InputError(
                f"--{name.replace('_', '-')} does not go with --backbone; leave it out"
            )
    if settings.architecture in ("conv", "pyramid"):
        raise InputError(
            f"--architecture {settings.architecture} is for pixels, not for --backbone"
        )
    if not (settings.parent or settings.backbone in BACKBONES or Path(settings.backbone).is_file()):
        raise InputError(
            f"there is no backbone {quote(settings.backbone, 200)}: "
            f"give {', '.join(BACKBONES)} or the path of an ONNX file"
        )
    if not are_pictures((len(data), *data.shape)):
        raise InputError(
            f"--backbone takes grey or RGB pictures of at least {LEAST_SIDE} pixels a side, "
            f"and these have the shape {data.shape}"
        )
    _require_enough(len(data), "pictures")
    return data


def wanted_size(pictures: Photographs, settings: Settings) -> tuple[int, int]:
    if settings.parent:  # the pictures are read in its shape
        return pictures.shape[0], pictures.shape[1]
    return pictures.wanted_size or (SIDE, SIDE)


def distinct_pictures(pictures: Photographs, size: tuple[int, int]) -> dict[bytes, int]:
    """By its hash, the place of each that is no copy. Each is read once."""
    firsts: dict[bytes, int] = {}
    for place, pixels in enumerate(pictures.read(range(len(pictures)), size)):
        firsts.setdefault(hashlib.sha256(pixels.tobytes()).digest(), place)
    _require_enough(len(firsts), "different pictures")
    return firsts


def lowest_p_value(pictures: int) -> str:
    """In words, with how to get a lower one."""
    count = min(pictures, MOST_CALIBRATING)
    said = f"With {count} pictures to calibrate it, p_value is never below {1 / (count + 1):.2g}"
    return said + f"; {ENOUGH_PICTURES} pictures would allow 0.01" * (1 / (count + 1) > 0.01)


def backbone_advice(data: Data) -> Iterator[str]:
    """For photographs that a model of pixels must shrink."""
    if isinstance(data, Images) and data.shrunk_from:
        before, after = (
            " × ".join(map(str, s)) for s in (data.shrunk_from, data.pixels.shape[1:3])
        )
        yield (
            f"These pictures of {before} are shrunk to {after}. To find defects in photographs, "
            f"train with --backbone {BACKBONES[0]}, which finds far more of them"
        )


def _require_enough(count: int, what: str) -> None:
    if count < FEWEST_ROWS:
        raise InputError(f"training needs at least {FEWEST_ROWS} {what}, and got {count}")
