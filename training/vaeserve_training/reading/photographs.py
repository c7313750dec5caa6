"""Reading pictures for a backbone: the options that suit it, their size, and which are held out."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from vaeserve_model.data.sets import Data, Images, Photographs, Table
from vaeserve_model.errors import InputError, quote
from vaeserve_model.kinds.patches.rows import LEAST_SIDE, are_pictures
from vaeserve_model.types import Array
from vaeserve_training.data.split import Split
from vaeserve_training.settings import BACKBONES, FEWEST_ROWS, Settings

SIDE = 224  # at which the named backbones were trained
# From so many pictures, so many calibrate. The lowest p_value is then 0.01, 0.02, 0.05 or 0.1.
CALIBRATING = {400: 99, 200: 49, 50: 19, 20: 9}
MOST_CALIBRATING, MOST_VALIDATING = 999, 16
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
    if settings.backbone not in BACKBONES and not Path(settings.backbone).is_file():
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


def wanted_size(pictures: Photographs) -> tuple[int, int]:
    return pictures.wanted_size or (SIDE, SIDE)


def distinct_pictures(pictures: Photographs, size: tuple[int, int]) -> tuple[Array, str]:
    """The places of those that are no copies, and a hash of them all. Each is read once."""
    firsts: dict[bytes, int] = {}
    for place, pixels in enumerate(pictures.read(range(len(pictures)), size)):
        firsts.setdefault(hashlib.sha256(pixels.tobytes()).digest(), place)
    _require_enough(len(firsts), "different pictures")
    return np.array(list(firsts.values())), hashlib.sha256(repr(firsts).encode()).hexdigest()


def split_pictures(places: Array, seed: int) -> Split:
    """Whole pictures are held out, since the patches of one picture are alike."""
    count = len(places)
    least = next((some for needed, some in CALIBRATING.items() if count >= needed), count // 3)
    calibrating = max(least, min(count // 5, MOST_CALIBRATING) * (count >= max(CALIBRATING)))
    sizes = calibrating, min(max(2, count // 20), MOST_VALIDATING)
    order = np.random.default_rng(seed).permutation(places)
    calibration, validation, training = np.split(order, np.cumsum(sizes))
    return Split(training, np.sort(validation), np.sort(calibration))


def lowest_p_value(split: Split) -> str:
    """In words, with how to get a lower one."""
    count = len(split.calibration)
    said = f"With {count} pictures to calibrate it, p_value is never below {1 / (count + 1):.2g}"
    more = [
        f"{needed} pictures would allow {1 / (some + 1):.2g}"
        for needed, some in reversed(CALIBRATING.items())
        if some > count
    ]
    return "; ".join([said, *more[:1]])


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
