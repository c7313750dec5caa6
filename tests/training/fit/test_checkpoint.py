import os

import pytest
import torch

from vaeserve_model.errors import TrainingError
from vaeserve_training.fit.checkpoint import Checkpoint
from vaeserve_training.fit.progress import RunProgress
from vaeserve_training.settings import Settings

WEIGHTS = {"model": {"weight": torch.ones(2)}}


def test_a_failed_write_names_the_path_and_keeps_the_last_checkpoint(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    checkpoint = Checkpoint(tmp_path / "model.checkpoint", Settings(), "data")
    checkpoint.save(RunProgress(stage=1), WEIGHTS)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(TrainingError, match=r"model\.checkpoint: No space left.*--resume"):
        checkpoint.save(RunProgress(stage=2), WEIGHTS)
    assert list(tmp_path.iterdir()) == [checkpoint.path]
    assert checkpoint.load()[0].stage == 1


def test_a_users_folder_in_the_checkpoints_place_stays(tmp_path):
    checkpoint = Checkpoint(tmp_path / "model.checkpoint", Settings(), "data")
    checkpoint.path.mkdir()
    assert checkpoint.set_aside() is None
    with pytest.raises(TrainingError, match=r"model\.checkpoint.*another --output"):
        checkpoint.save(RunProgress(), WEIGHTS)
    assert list(tmp_path.iterdir()) == [checkpoint.path]
