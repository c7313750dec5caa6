"""Pretrained networks that describe each patch of a picture, as ONNX graphs of one form."""

from pathlib import Path

from vaeserve_model.errors import InputError, quote
from vaeserve_training.backbones.contract import FEATURES, PIXELS, Backbone, Size
from vaeserve_training.backbones.onnx_file import from_file
from vaeserve_training.backbones.pretrained import NETWORKS, pretrained

__all__ = ["FEATURES", "NETWORKS", "PIXELS", "Backbone", "open_backbone"]


def open_backbone(name_or_path: str | Path, size: Size) -> Backbone:
    """The backbone, for pictures of the nearest height and width to `size` that it can take."""
    if name_or_path in NETWORKS:
        return pretrained(str(name_or_path), size)
    if Path(name_or_path).is_file():
        return from_file(Path(name_or_path), size)
    raise InputError(
        f"there is no backbone {quote(str(name_or_path), 200)}: "
        f"give {', '.join(NETWORKS)} or the path of an ONNX file"
    )
