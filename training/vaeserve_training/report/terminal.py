"""What a run shows on standard error."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich import progress as bars
from rich.console import Console
from rich.text import Text

from vaeserve_model.data.kind import Kind
from vaeserve_model.manifest import REPORT, Manifest
from vaeserve_training.data.split import Split
from vaeserve_training.fields.column import Decision
from vaeserve_training.fit.design import Design
from vaeserve_training.fit.progress import RunProgress
from vaeserve_training.fit.ranks import Ranks
from vaeserve_training.reading.listing import listing
from vaeserve_training.rules.rulebook import Rulebook

MOST_LISTED = 100  # of a wider table, only the columns left out are listed
LOG_SECONDS = 5.0  # between lines, where there is no terminal to redraw


class Display:
    def __init__(self, show: bool) -> None:
        self._console = Console(
            stderr=True, quiet=not show, markup=False, highlight=False, emoji=False
        )

    def columns(self, decisions: Sequence[Decision]) -> None:
        listed = [d for d in decisions if len(decisions) <= MOST_LISTED or d.column is None]
        if listed:
            self.say("\n".join(listing(listed)))
        if len(listed) < len(decisions):
            kinds = Counter(d.column.type for d in decisions if d.column)
            counted = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
            self.say(f"Columns: {counted}; report.html lists them")

    def rules(self, rulebook: Rulebook) -> None:
        for line in rulebook.lines():
            self.say(line)

    @contextmanager
    def preparing(self) -> Iterator[Callable[[str], None]]:
        """It shows the latest news of long work."""
        due = 0.0

        def on_news(news: str) -> None:
            nonlocal due
            status.update(Text(news))
            if not self._console.is_terminal and time.monotonic() >= due:
                due = time.monotonic() + LOG_SECONDS
                self.say(news)

        with self._console.status("") as status:
            yield on_news

    def plan(self, schema: Kind, split: Split, design: Design, ranks: Ranks) -> None:
        self.say(
            f"{len(split.training):,} {schema.row_noun}s to train, "
            f"{len(split.validation):,} to validate and "
            f"{len(split.calibration):,} to calibrate. Model: {design.architecture}, "
            f"{design.latent_dim} latents, {schema.likelihood} likelihood, on "
            + (f"{ranks.count} × " * (ranks.count > 1) + ranks.device.type)
        )

    @contextmanager
    def training(self) -> Iterator[Callable[[RunProgress, float], None]]:
        live = self._console.is_terminal
        bar = bars.Progress(
            bars.BarColumn(12),
            bars.TimeElapsedColumn(),
            bars.TextColumn("{task.description}", markup=False),
            console=self._console,
            disable=not live,
            refresh_per_second=4,
        )
        task, shown, logged = bar.add_task("starting", total=None), 0.0, ""

        def on_step(progress: RunProgress, fraction: float) -> None:
            nonlocal shown, logged
            if not progress.history or time.monotonic() < shown + (0.2 if live else LOG_SECONDS):
                return
            shown, last = time.monotonic(), progress.history[-1]
            text = (
                f"{last.stage} epoch {last.epoch:.0f}: elbo {last.elbo:.2f} = reconstruction "
                f"{last.reconstruction:.2f} - kl {last.kl:.2f}, {last.active} active latents"
            )
            bar.update(
                task, description=text, completed=fraction, total=1.001 if fraction else None
            )
            if not live and text != logged:
                self.say(logged := text)

        with bar:
            yield on_step

    @contextmanager
    def waiting(self, activity: str) -> Iterator[None]:
        if not self._console.is_terminal:
            self.say(activity)
        with self._console.status(activity):
            yield

    def result(self, manifest: Manifest, destination: Path, warnings: Sequence[str]) -> None:
        for warning in warnings:
            self.say(f"Warning: {warning}")
        if figures := manifest.held_out:
            bits = f", {figures.bits_per_dim:.3f} bits a dimension" if figures.bits_per_dim else ""
            unit = f"nats a {manifest.data.row_noun}"
            self.say(
                f"Held-out ELBO {figures.elbo:.2f} ± {figures.elbo_std_error:.2f} {unit}"
                f"{bits}; {figures.active_latents} of {len(manifest.latents)} latents active"
            )
        if manifest.parent:
            self.say(f"Parent: {manifest.parent}")
        for name, said in manifest.evidence.lines() if manifest.evidence else ():
            self.say(f"{name.capitalize()}: {said}")
        for use, verdict in manifest.verdicts.items():
            self.say(f"{use.title()}: {verdict}")
        report = f"; see {destination / REPORT}" if REPORT in manifest.files else ""
        self.say(f"Wrote {destination} (model {manifest.id}){report}")

    def say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)
