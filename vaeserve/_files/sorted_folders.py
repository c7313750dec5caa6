"""Pictures that people have sorted: good ones in one subfolder, defective ones in others, masks.

Every name here is a path within the folder, with forward slashes.
"""

import re
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from vaeserve_model.errors import InputError, warn

GOOD = ("good", "ok", "normal")
MASK_ENDING = "_mask"

_NEGATIONS = {"not", "no", "non"}
_MASK_FOLDERS = {"mask", "masks", "ground_truth", "groundtruth", "gt"}
_TRAINING = {"train", "training"}
_DEFECTIVE = {"defective", "defect", "defects", "bad", "abnormal", "anomalous"}
_NAMED = 5  # folders in one message


def masks_among(names: Collection[str]) -> set[str]:
    """Those that are named after another picture, and end in _mask or lie in a folder of masks."""

    def seems_a_mask(name: str) -> bool:
        return _stem(name).endswith(MASK_ENDING) or not _MASK_FOLDERS.isdisjoint(_folders(name))

    suspects = set(filter(seems_a_mask, names))
    pictures = {_stem(name) for name in names if name not in suspects}
    return {name for name in suspects if _stem(name).removesuffix(MASK_ENDING) in pictures}


def training_pictures(names: list[str]) -> list[str]:
    """Without masks, subfolders called defective, and subfolders beside one of good pictures.

    Where pictures are sorted so, nothing beside a subfolder called `train` is meant for training.
    """
    masks, with_good = masks_among(names), _parents_of(GOOD, names)

    def is_defective(name: str) -> bool:
        folders = _folders(name)
        return not _DEFECTIVE.isdisjoint(folders[-1:]) or any(
            folders[:depth] in with_good and not _may_be_good(own) and own not in _TRAINING
            for depth, own in enumerate(folders)
        )

    kept = [name for name in names if name not in masks and not is_defective(name)]
    if with_good or len(kept) < len(names):
        with_training = _parents_of(_TRAINING, kept)
        kept = [name for name in kept if not _is_beside_training(name, with_training)]
    if len(kept) in (0, len(names)):
        return names
    left_out = set(names).difference(kept)
    warn(
        f"training on {len(kept):,} pictures in {subfolders(kept)}. The other "
        f"{len(left_out):,}, in {subfolders(left_out)}, are named like defective "
        "pictures, masks or a test set; to train on them too, rename them"
    )
    return kept


def defective_or_not(names: Collection[str]) -> dict[str, bool] | None:
    """For each picture, by its subfolder. None unless there are good ones and others."""
    tops = {name.partition("/")[0] for name in names if "/" in name}
    good = {top for top in tops if top.casefold() in GOOD}
    if not good or good == tops:
        return None
    if loose := [name for name in names if "/" not in name]:
        raise InputError(f"{loose[0]!r} is in no subfolder, so it is neither good nor defective")
    for name in names:
        folders = _folders(name)
        if folders[0] not in GOOD and (folders[0] in _TRAINING or any(map(_may_be_good, folders))):
            raise InputError(
                f"{_folder(name)!r} would count as defective, as it is not in {_listed(good)}, but "
                "its name says otherwise; move or rename it"
            )
    return {name: _folders(name)[0] not in GOOD for name in names}


def subfolders(names: Iterable[str]) -> str:
    """For a message."""
    return _listed(map(_folder, names))


def _parents_of(called: Collection[str], names: Iterable[str]) -> set[tuple[str, ...]]:
    """The folders that have a subfolder which is called one of those."""
    paths = set(map(_folders, names))
    return {path[:depth] for path in paths for depth, own in enumerate(path) if own in called}


def _is_beside_training(name: str, with_training: set[tuple[str, ...]]) -> bool:
    parts = tuple(name.casefold().split("/"))
    return any(
        parts[:depth] in with_training and own not in _TRAINING for depth, own in enumerate(parts)
    )


def _may_be_good(folder: str) -> bool:
    """Such as `good_2` and `0_normal`, but not `not good`."""
    words = set(re.findall("[a-z]+", folder))
    return not words.isdisjoint(GOOD) and words.isdisjoint(_NEGATIONS)


def _folders(name: str) -> tuple[str, ...]:
    return tuple(name.casefold().split("/")[:-1])


def _folder(name: str) -> str:
    return name.rpartition("/")[0] or "."


def _stem(name: str) -> str:
    return PurePosixPath(name).stem.casefold()


def _listed(folders: Iterable[str]) -> str:
    ordered = sorted(set(folders))
    more = f" and {len(ordered) - _NAMED:,} more" * (len(ordered) > _NAMED)
    return ", ".join(map(repr, ordered[:_NAMED])) + more
