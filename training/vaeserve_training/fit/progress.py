"""Where a run stands. With the weights and the optimiser, this is all that a checkpoint holds."""

from pydantic import BaseModel, Field

from vaeserve_model.frozen import Frozen


class Round(Frozen):
    """The figures after some whole epochs, in nats a row."""

    stage: str
    epoch: float  # counted from the start of the run
    training_elbo: float
    reconstruction: float  # this and the rest are of the validation rows
    kl: float
    active: int

    @property
    def elbo(self) -> float:
        return self.reconstruction - self.kl


class StageProgress(BaseModel):
    step: int = 0
    started: float = 0.0  # seconds into the run
    best: float | None = None  # the held-out objective of the weights that are kept
    record: float | None = None  # the same, when it last rose by enough to count
    stale: int = 0  # rounds since then
    cuts: int = 0  # of the learning rate, for lack of gain
    retreats: int = 0  # from blown-up weights; each cuts it too, but never ends the stage
    usual_norm: float | None = None  # of the gradient


class RunProgress(BaseModel):
    stage: int = 0
    current: StageProgress = Field(default_factory=StageProgress)
    seconds: float = 0.0
    epochs_before: float = 0.0  # in the stages that are over
    steps: int = 0  # the same
    ending: str = ""  # why the fit ended
    skipped: int = 0  # updates that were not finite
    history: list[Round] = Field(default_factory=list)
