"""Reading a checkpoint back, and making sure that it is of the run that the user asks for."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from safetensors import SafetensorError, safe_open
from torch import Tensor

from vaeserve_model.data.sets import Data
from vaeserve_model.errors import TrainingError
from vaeserve_training import older_checkpoints as older
from vaeserve_training.data.split import Split
from vaeserve_training.fit.checkpoint import FORMAT_VERSION, Groups
from vaeserve_training.fit.design import Design
from vaeserve_training.fit.progress import RunProgress
from vaeserve_training.recipes import Recipe, recipe_for
from vaeserve_training.settings import Settings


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
            if older.is_older(metadata):
                metadata = older.upgraded(metadata, settings)
                groups["model"] = older.upgraded_weights(groups["model"])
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

    def recipe(self, data: Data, settings: Settings) -> Recipe:
        """With the data read as the run read it."""
        if older.is_older(self.metadata):
            return older.recipe(self.metadata, data, settings)
        used = json.loads(self.metadata["design"])
        return recipe_for(data, settings.changed(likelihood=used["likelihood"]))

    def plan(self, recipe: Recipe) -> tuple[Design, Split]:
        is_older = older.is_older(self.metadata)
        fingerprint = (
            older.fingerprint(self.metadata, recipe) if is_older else recipe.dataset.fingerprint
        )
        if self.metadata["data"] != fingerprint:
            hint = (
                ", or a column is now read otherwise; --column, --ignore or --missing undoes that"
            )
            raise TrainingError(
                f"cannot resume: the data is not what the run was started on{hint * is_older}"
            )
        if is_older:
            return older.plan(self.metadata, recipe)
        parts = {part: rows.long().numpy() for part, rows in self.groups["split"].items()}
        return Design.model_validate_json(self.metadata["design"]), Split(**parts)


def _require_same(then: Settings, now: Settings) -> None:
    for (name, was), (_, given) in zip(then, now, strict=True):
        if name != "device" and was != given:
            flag = f"--{name.replace('_', '-')}"
            raise TrainingError(
                f"cannot resume: {flag} was {json.dumps(was)}, not {json.dumps(given)}"
            )
