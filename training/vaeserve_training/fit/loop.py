"""The training loop.

All randomness is a function of the seed and the step's number, so a run can stop after any step
and continue to the weights that it would have reached unbroken.
"""

import copy
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

from vaeserve_model.errors import TrainingError
from vaeserve_model.nn.vae import VAE, Terms
from vaeserve_model.operations.evaluation import ACTIVE_VARIANCE
from vaeserve_model.types import Array
from vaeserve_training.data.batches import Batches
from vaeserve_training.data.dataset import Dataset
from vaeserve_training.fit.checkpoint import Checkpoint, Groups
from vaeserve_training.fit.design import Design
from vaeserve_training.fit.progress import Round, RunProgress
from vaeserve_training.fit.ranks import Ranks
from vaeserve_training.fit.schedule import Schedule
from vaeserve_training.fit.stages import Stage, hide_cells
from vaeserve_training.settings import Settings

AVERAGE_EVERY = 4  # steps
CHECKPOINT_SECONDS = 10.0
MOST_SKIPPED_IN_A_ROW = 100


class Interrupted(Exception):
    """The run was asked to stop, and has saved its checkpoint."""


class Objective(nn.Module):
    """What training maximises, for each row."""

    def __init__(self, vae: VAE, settings: Settings) -> None:
        super().__init__()
        self.vae, self.beta = vae, settings.beta
        self.bound = Terms.iwae if settings.objective == "iwae" else Terms.elbo

    def forward(self, x: Tensor, eps: Tensor, kl_weight: float) -> Tensor:
        return self.bound(self.vae(x, eps), self.beta * kl_weight)


@dataclass
class Run:
    """All that a run is given."""

    vae: VAE
    dataset: Dataset
    design: Design
    settings: Settings
    ranks: Ranks
    checkpoint: Checkpoint | None = None
    stop: threading.Event | None = None
    on_step: Callable[[RunProgress, float], None] = lambda progress, fraction: None


class Loop:
    """One stage of a run."""

    def __init__(
        self, run: Run, stage: Stage, schedule: Schedule, batches: Batches, progress: RunProgress
    ) -> None:
        self.job, self.stage, self.schedule, self.batches = run, stage, schedule, batches
        self.progress, self.at = progress, progress.current
        run.vae.requires_grad_(False)
        self.weights: list[Tensor] = list(stage.learner.requires_grad_(True).parameters())
        self.optimiser = torch.optim.AdamW(
            self.weights, betas=(0.9, 0.99), weight_decay=run.design.weight_decay, fused=True
        )
        self.objective = run.ranks.wrap(Objective(stage.vae, run.settings))
        # A running average of the weights is what gets judged and kept (Polyak and Juditsky, 1992).
        self.average, learner = copy.deepcopy((stage.vae, stage.learner))
        self.averaged: list[Tensor] = list(learner.requires_grad_(False).parameters())
        self.best = [weight.clone() for weight in self.averaged]
        self.generator = torch.Generator(run.ranks.device)
        self.shuffled = lru_cache(maxsize=1)(self._shuffled)
        split = run.dataset.split
        self.validation, self.probe = (
            torch.from_numpy(run.dataset.held_out_features(index)).to(run.ranks.device)
            for index in (split.validation, split.training[: min(500, len(split.validation))])
        )

    def run(self, saved: Groups | None) -> None:
        job, at, progress, schedule = self.job, self.at, self.progress, self.schedule
        if saved:
            self._restore(saved)
        origin, saved_at, failures = time.monotonic() - progress.seconds, progress.seconds, 0
        fraction, over = schedule.fraction(at, progress.seconds), False
        while not over:
            failures = 0 if self._step(fraction) else failures + 1
            if failures >= MOST_SKIPPED_IN_A_ROW:
                self._retreat()
                failures = 0
            at.step += 1
            stopping = job.stop is not None and job.stop.is_set()
            progress.seconds, stop = job.ranks.most(time.monotonic() - origin, stopping)
            fraction = schedule.fraction(at, progress.seconds)
            if at.step % AVERAGE_EVERY == 0 or fraction == 1:
                self._update_average()
            if at.step % schedule.round_steps == 0 or fraction == 1:
                self._end_round(warm=schedule.kl_weight(at, fraction) == 1)
            job.on_step(progress, fraction)
            over = fraction == 1 or schedule.has_settled(at)
            if not over and (
                stop or at.step == 1 or progress.seconds > saved_at + CHECKPOINT_SECONDS
            ):
                self._save()
                saved_at = progress.seconds
                if stop:
                    raise Interrupted
        if at.best is None:
            raise TrainingError(
                "training diverged: no held-out score was finite; lower --learning-rate"
            )
        with torch.no_grad():
            torch._foreach_copy_(self.weights, self.best)

    def _step(self, fraction: float) -> bool:
        job, at, ranks = self.job, self.at, self.job.ranks
        epoch, batch = divmod(at.step, self.schedule.epoch_steps)
        order, size = self.shuffled(epoch), job.design.batch_size
        # The last batch wraps round, so that none is tiny and the ranks get equal shares.
        places = np.arange(math.ceil(size / ranks.count)) * ranks.count + ranks.rank + batch * size
        x = self.batches.take(order[places % len(order)])

        self.generator.manual_seed(
            hash((job.settings.seed, self.progress.stage, at.step, ranks.rank))
        )
        if job.dataset.binarised:
            x = torch.rand(x.shape, generator=self.generator, device=x.device).lt_(x)
        if self.stage.hides_cells:
            x = hide_cells(x, job.dataset.usual_gaps, self.generator)
        eps = self._noise(len(x), job.design.train_samples)

        self.optimiser.zero_grad()
        loss = -self.objective(x, eps, self.schedule.kl_weight(at, fraction)).mean()
        loss.backward()
        gradients = [weight.grad for weight in self.weights if weight.grad is not None]
        norm = float(nn.utils.get_total_norm(gradients, foreach=True))
        if not math.isfinite(norm):
            self.progress.skipped += 1
            return False
        # Clipping against the recent norm needs no threshold in the units of the data.
        usual = at.usual_norm or norm
        if norm > 3 * usual:
            torch._foreach_mul_(gradients, 3 * usual / norm)
        at.usual_norm = 0.95 * usual + 0.05 * min(norm, 3 * usual)
        self.optimiser.param_groups[0]["lr"] = job.design.learning_rate * self.schedule.rate(
            at, fraction
        )
        self.optimiser.step()
        return True

    @torch.no_grad()
    def _retreat(self) -> None:
        """After the weights diverge, go back to the best so far and lower the learning rate."""
        if self.at.best is None:
            raise TrainingError("training diverged: no update is finite; lower --learning-rate")
        for weights in (self.weights, self.averaged):
            torch._foreach_copy_(weights, self.best)
        self.at.retreats += 1

    @torch.no_grad()
    def _update_average(self) -> None:
        memory = min(1 + self.at.step / 20, 1000)  # in steps
        torch._foreach_lerp_(self.averaged, self.weights, min(1.0, AVERAGE_EVERY / memory))

    @torch.no_grad()
    def _end_round(self, warm: bool) -> None:
        at, progress = self.at, self.progress
        objective, reconstruction, kl, means = self._measure(self.validation)
        _, seen_reconstruction, seen_kl, _ = self._measure(self.probe)
        # One outlier must not choose the stopping point, so the lowest 2% of scores are clipped.
        [score] = self.job.ranks.most(float(objective.clamp(min=objective.quantile(0.02)).mean()))
        figures = [float(t.mean()) for t in (seen_reconstruction - seen_kl, reconstruction, kl)]
        if not math.isfinite(score + sum(figures)):
            self.schedule.judge(at, -1e30)
            return
        progress.history.append(
            Round(
                stage=self.stage.name,
                epoch=progress.epochs_before + at.step / self.schedule.epoch_steps,
                training_elbo=figures[0],
                reconstruction=figures[1],
                kl=figures[2],
                active=int((means.var(0) > ACTIVE_VARIANCE).sum()),
            )
        )
        if warm:
            self.schedule.judge(at, score)
            if at.best is None or score > at.best:
                at.best = score
                torch._foreach_copy_(self.best, self.averaged)

    def _measure(self, rows: Tensor) -> list[Tensor]:
        """Each row's objective, two terms and posterior mean, from the same draws every round."""
        self.generator.manual_seed(self.job.settings.seed)
        objective, parts = Objective(self.average, self.job.settings), []
        if self.stage.hides_cells:
            rows = rows.repeat(math.ceil(1000 / len(rows)), 1)
            rows = hide_cells(rows, self.job.dataset.usual_gaps, self.generator)
        most = 1 if self.job.design.architecture == "pyramid" else 32  # its draws are slow
        draws = max(self.job.design.train_samples, min(most, 2000 // len(rows)))
        for x in rows.split(max(1, 2**19 // (draws * rows.shape[1]))):
            terms: Terms = self.average(x, self._noise(len(x), draws))
            bound = objective.bound(terms, objective.beta)
            parts.append((bound, terms.reconstruction.mean(1), terms.kl.mean(1), terms.q.mean))
        return [torch.cat(column) for column in zip(*parts, strict=True)]

    def _noise(self, rows: int, draws: int) -> Tensor:
        shape = rows, draws, self.job.vae.latent
        return torch.randn(shape, generator=self.generator, device=self.generator.device)

    def _shuffled(self, epoch: int) -> Array:
        random = np.random.default_rng([self.job.settings.seed, self.progress.stage, epoch])
        return random.permutation(self.job.dataset.split.training)

    def _save(self) -> None:
        if self.job.checkpoint and self.job.ranks.leads:
            moments = self.optimiser.state_dict()["state"]
            groups: Groups = {
                "model": self.job.vae.state_dict(),
                "averaged": {str(i): weight for i, weight in enumerate(self.averaged)},
                "best": {str(i): weight for i, weight in enumerate(self.best)},
                **{f"adam.{i}": state for i, state in moments.items()},
            }
            self.job.checkpoint.save(self.progress, groups)

    def _restore(self, saved: Groups) -> None:
        for name, weights in (("averaged", self.averaged), ("best", self.best)):
            for i, weight in enumerate(weights):
                weight.copy_(saved[name][str(i)])
        moments = {i: saved[f"adam.{i}"] for i in range(len(self.weights)) if f"adam.{i}" in saved}
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": moments})
