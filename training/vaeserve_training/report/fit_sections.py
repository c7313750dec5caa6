"""The report's details of the fit, for a reader who wants more than the verdicts."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from vaeserve_model.manifest import HeldOut, Latent, Manifest
from vaeserve_model.operations.evaluation import ACTIVE_VARIANCE
from vaeserve_training.fit.progress import Round
from vaeserve_training.report.charts import Axis, Mark, histogram, plot, steps
from vaeserve_training.report.html import definitions, grid, section


def fit_sections(manifest: Manifest, history: Sequence[Round]) -> Iterator[str]:
    assert manifest.held_out
    assert manifest.calibration
    noun = manifest.data.row_noun
    yield section(
        "Held-out figures",
        f"The ELBO and the log-likelihood say how well the model expects {noun}s that it has not "
        "seen. Higher is better. They only compare models of the same columns or pixels.",
        definitions(_figures(manifest.held_out, len(manifest.latents), noun)),
    )
    if len(fitted := [past for past in history if past.stage != "gaps"]) > 1:
        meaning = (
            f"Blue is validation {noun}s, and grey is training {noun}s, which usually score "
            f"higher. The weights that did best on validation {noun}s were kept."
        )
        yield section("Learning curves", meaning, grid(_curves(fitted)))
    scores = {
        "ELBO": manifest.calibration.scores,
        "anomaly_score": manifest.calibration.anomaly_scores,
    }
    drawn = [_scores(f"Held-out scores: {name}", own) for name, own in scores.items() if own]
    yield section(
        "Latents and scores",
        f"Latents are the numbers by which the model sums up a {noun}."
        + " The chart leaves out those of a picture's fine detail." * bool(manifest.global_latents),
        grid([_latents(manifest.latents[: manifest.global_latents]), *drawn]),
    )
    settings = {k: v for k, v in manifest.settings.items() if v not in (None, (), [], {})}
    yield section("Settings", "", definitions(settings))


def _figures(held_out: HeldOut, latents: int, noun: str) -> dict[str, str]:
    bits, simple = held_out.bits_per_dim, held_out.independent
    return {
        "ELBO": f"{held_out.elbo:,.2f} ± {held_out.elbo_std_error:,.2f}",
        "Reconstruction": f"{held_out.reconstruction:,.2f}",
        "KL": f"{held_out.kl:,.2f}",
        "Log-likelihood": f"{held_out.log_likelihood:,.2f}",
        **({} if simple is None else {"With no relations": f"{simple:,.2f}"}),
        **({} if bits is None else {"Bits per dim": f"{bits:.3f}"}),
        "Active latents": f"{held_out.active_latents} of {latents}",
        f"{noun.title()}s": f"{held_out.rows:,}",
    }


def _curves(history: Sequence[Round]) -> Iterator[str]:
    epochs = np.array([past.epoch for past in history])
    across = Axis.over(0, epochs[-1], whole=epochs[-1] >= 1)
    for title, field in (("ELBO", "elbo"), ("Reconstruction", "reconstruction"), ("KL", "kl")):
        marks = [Mark("line", "model", epochs, np.array([getattr(p, field) for p in history]))]
        if field == "elbo":
            seen = np.array([past.training_elbo for past in history])
            marks.insert(0, Mark("line", "real", epochs, seen))
        values = np.concatenate([mark.y for mark in marks])
        yield plot(title, across, Axis.over(values.min(), values.max()), marks, "epoch")


def _latents(described: Sequence[Latent]) -> str:
    spreads = np.array([latent.spread for latent in described])
    least, edges = math.sqrt(ACTIVE_VARIANCE), np.arange(len(spreads) + 1) - 0.5
    marks = [
        steps("area", "model", edges, spreads),
        Mark("line", "real", edges[[0, -1]], np.full(2, least)),
    ]
    across, up = Axis.over(edges[0], edges[-1], whole=True), Axis.over(0, max(*spreads, least))
    note = "latent; those above the line are active"
    return plot("How much each latent varies", across, up, marks, note)


def _scores(title: str, scores: Sequence[float]) -> str:
    across = Axis.over(*np.quantile(scores, [0.01, 0.99]).tolist())
    edges = np.linspace(across.low, across.high, min(30, math.isqrt(4 * len(scores))) + 1)
    return histogram(title, {"model": np.array(scores)}, across, edges)
