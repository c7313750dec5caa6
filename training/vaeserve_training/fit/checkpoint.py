"""A run's whole state in one safetensors file, which is replaced atomically."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from vaeserve_model.errors import TrainingError
from vaeserve_training.data.dataset import Dataset
from vaeserve_training.data.split import Split
from vaeserve_training.fit import older_checkpoints
from vaeserve_training.fit.defaults import Design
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
            "likelihood": self.design.likelihood,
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


@dataclass(frozen=True)
class SavedRun:
    """A checkpoint, read back."""

    metadata: Mapping[str, str]
    progress: RunProgress
    groups: Groups

    @classmethod
    def read(cls, path: Path, settings: Settings) -> Self:
        """The run at `path`, if it was started with these settings."""
        if not path.is_file():
            raise TrainingError(f"there is no checkpoint at {path}; start without --resume")
        groups: dict[str, dict[str, Tensor]] = {}
        try:
            with safe_open(path, "pt") as file:
                metadata = file.metadata()
                for key in file.keys():  # noqa: SIM118 (not a dict)
                    group, name = key.split("/", 1)
                    groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
            if int(metadata["format_version"]) > FORMAT_VERSION:
                raise TrainingError(f"the checkpoint {path} has a newer format; upgrade vaeserve")
            metadata = older_checkpoints.upgraded(metadata, settings)
            _require_same(Settings.model_validate_json(metadata["settings"]), settings)
            return cls(metadata, RunProgress.model_validate_json(metadata["progress"]), groups)
        except OSError as error:
            raise TrainingError(
                f"cannot read the checkpoint {path} ({error}); start without --resume"
            ) from None
        except (SafetensorError, KeyError, TypeError, ValueError):
            raise TrainingError(
                f"the checkpoint {path} is damaged; start without --resume"
            ) from None

    @property
    def likelihood(self) -> str:
        """The one by which the data is to be read, before the rest of the design is needed."""
        return self.metadata["likelihood"]

    def plan(self, dataset: Dataset, settings: Settings) -> tuple[Design, Split]:
        if self.metadata["data"] != dataset.fingerprint:
            raise TrainingError("cannot resume: the data is not what the run was started on")
        if "design" not in self.metadata:
            return older_checkpoints.plan(self.metadata, dataset, settings)
        parts = {part: rows.long().numpy() for part, rows in self.groups["split"].items()}
        return Design.model_validate_json(self.metadata["design"]), Split(**parts)


def _require_same(then: Settings, now: Settings) -> None:
    for (name, was), (_, given) in zip(then, now, strict=True):
        if name != "device" and was != given:
            flag = f"--{name.replace('_', '-')}"
            raise TrainingError(
                f"cannot resume: {flag} was {json.dumps(was)}, not {json.dumps(given)}"
            )
