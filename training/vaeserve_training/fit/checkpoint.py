"""A run's whole state in one safetensors file, which is replaced atomically."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import save
from torch import Tensor

from vaeserve_model.errors import TrainingError
from vaeserve_training.data.dataset import Dataset
from vaeserve_training.fit.design import Design
from vaeserve_training.fit.progress import RunProgress
from vaeserve_training.settings import Settings

FORMAT_VERSION = 3

Groups = Mapping[str, Mapping[str, Tensor]]


@dataclass(frozen=True)
class Checkpoint:
    """Where a run saves itself. With its design and split, it outlasts a change of defaults."""

    path: Path
    settings: Settings  # as the user gave them
    design: Design
    dataset: Dataset

    def save(self, progress: RunProgress, groups: Groups) -> None:
        split = {
            part: torch.tensor(rows, dtype=torch.int32)
            for part, rows in vars(self.dataset.split).items()
        }
        tensors = {
            f"{group}/{name}": tensor.detach().cpu().contiguous().clone()
            for group, members in {**groups, "split": split}.items()
            for name, tensor in members.items()
        }
        metadata = {
            "format_version": str(FORMAT_VERSION),
            "settings": self.settings.model_dump_json(),
            "design": self.design.model_dump_json(),
            "data": self.dataset.fingerprint,
            "progress": progress.model_dump_json(),
        }
        partial = self.path.with_name(f".{self.path.name}.partial")
        try:
            with partial.open("wb") as file:
                file.write(save(tensors, metadata))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.path)
        except OSError as error:
            then = "continue with --resume" if self.path.is_file() else "start again"
            raise TrainingError(
                f"cannot write the checkpoint {self.path}: {error.strerror}; "
                f"make room for it there and {then}, or choose another --output"
            ) from None
        finally:
            with suppress(OSError):
                partial.unlink()

    def set_aside(self) -> Path | None:
        """Keep an earlier run's checkpoint, for a user who forgot --resume."""
        if not self.path.is_file():
            return None
        return self.path.replace(self.path.with_name(f"{self.path.name}.previous"))

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
