"""A run's whole state in one safetensors file, which is replaced atomically."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from vaeserve_model.errors import TrainingError
from vaeserve_training.fit.progress import RunProgress
from vaeserve_training.settings import Settings

FORMAT_VERSION = 2

Groups = Mapping[str, Mapping[str, Tensor]]


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    settings: Settings
    fingerprint: str  # of the data

    def save(self, progress: RunProgress, groups: Groups) -> None:
        tensors = {
            f"{group}/{name}": tensor.detach().cpu().contiguous().clone()
            for group, members in groups.items()
            for name, tensor in members.items()
        }
        metadata = {
            "format_version": str(FORMAT_VERSION),
            "settings": self.settings.model_dump_json(),
            "data": self.fingerprint,
            "progress": progress.model_dump_json(),
        }
        try:
            with self._partial.open("wb") as file:
                file.write(save(tensors, metadata))
                file.flush()
                os.fsync(file.fileno())
            self._partial.replace(self.path)
        except OSError as error:
            then = "continue with --resume" if self.path.is_file() else "start again"
            raise TrainingError(
                f"cannot write the checkpoint {self.path}: {error.strerror}; "
                f"make room for it there and {then}, or choose another --output"
            ) from None
        finally:
            with suppress(OSError):
                self._partial.unlink()

    def load(self) -> tuple[RunProgress, Groups]:
        if not self.path.is_file():
            raise TrainingError(f"there is no checkpoint at {self.path}; start without --resume")
        groups: dict[str, dict[str, Tensor]] = {}
        try:
            with safe_open(self.path, "pt") as file:
                metadata = file.metadata()
                self._check(metadata)
                for key in file.keys():  # noqa: SIM118 (not a dict)
                    group, name = key.split("/", 1)
                    groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
            return RunProgress.model_validate_json(metadata["progress"]), groups
        except OSError as error:
            raise TrainingError(
                f"cannot read the checkpoint {self.path} ({error}); start without --resume"
            ) from None
        except (SafetensorError, KeyError, TypeError, ValueError):
            raise TrainingError(
                f"the checkpoint {self.path} is damaged; start without --resume"
            ) from None

    def set_aside(self) -> Path | None:
        """Keep an earlier run's checkpoint, for a user who forgot --resume."""
        if not self.path.is_file():
            return None
        return self.path.replace(self.path.with_name(f"{self.path.name}.previous"))

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)

    @property
    def _partial(self) -> Path:
        return self.path.with_name(f".{self.path.name}.partial")

    def _check(self, metadata: Mapping[str, str]) -> None:
        if int(metadata["format_version"]) > FORMAT_VERSION:
            raise TrainingError(f"the checkpoint {self.path} has a newer format; upgrade vaeserve")
        then = _settings_in(metadata).model_dump()
        for name, now in self.settings.model_dump().items():
            if name != "device" and then[name] != now:
                flag = f"--{name.replace('_', '-')}"
                raise TrainingError(
                    f"cannot resume: {flag} was {json.dumps(then[name])}, not {json.dumps(now)}"
                )
        if metadata["data"] != self.fingerprint:
            raise TrainingError("cannot resume: the data is not what the run was started on")


def settings_to_resume(path: Path, settings: Settings) -> Settings:
    """A run that the first release began goes on with that release's choices."""
    # `Checkpoint.load` says what is wrong with a file that cannot be read.
    with (
        suppress(OSError, SafetensorError, KeyError, TypeError, ValueError),
        safe_open(path, "pt") as file,
    ):
        then = _settings_in(file.metadata())
        settings = settings.changed(first_release=then.first_release)
        if then.likelihood == "simple":
            return settings.simplified()
    return settings


def _settings_in(metadata: Mapping[str, str]) -> Settings:
    settings = Settings.model_validate_json(metadata["settings"])
    if metadata["format_version"] == "1":
        return settings.simplified().changed(first_release=True)
    return settings
