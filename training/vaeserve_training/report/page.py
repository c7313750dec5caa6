"""report.html: one self-contained page about a run."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from html import escape
from importlib.resources import files

import matplotlib

from vaeserve_model.errors import first_line
from vaeserve_model.manifest import REPORT, HeldOut, Manifest
from vaeserve_model.runtime.bundle import Bundle
from vaeserve_training.report import charts
from vaeserve_training.report.html import definitions, grid, prose, section, table
from vaeserve_training.report.run import RunFacts
from vaeserve_training.report.verdict import Verdict, verdict_on

logger = logging.getLogger("vaeserve")


def with_report(bundle: Bundle, sections: Iterator[str], run: RunFacts) -> Bundle:
    """The bundle with its page, or without: a chart that cannot be drawn must not cost a run.

    The `sections` show the data, and are drawn only as they are asked for.
    """
    try:
        page = render(bundle.manifest, sections, run)
    except Exception as error:  # matplotlib raises errors of every kind
        cause = f"{type(error).__name__}: {first_line(error)}"
        logger.warning("the bundle has no %s, which could not be drawn (%s)", REPORT, cause)
        return bundle
    return replace(bundle, files={**bundle.files, REPORT: page})


@matplotlib.rc_context(charts.STYLE)
def render(manifest: Manifest, sections: Iterable[str], run: RunFacts) -> bytes:
    style, title = (files(__package__) / "style.css").read_text(), escape(run.model)
    return "\n".join(
        [
            f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}: report</title>',
            f'<meta name="viewport" content="width=device-width"><style>{style}</style>',
            f"<h1>Training report for {title}</h1>",
            _verdict(verdict_on(manifest, run)),
            *(f'<p class="warning">{prose(warning)}</p>' for warning in run.warnings),
            *sections,
            *_of_the_columns(run),
            *_of_the_fit(manifest, run),
        ]
    ).encode()


def _verdict(verdict: Verdict) -> str:
    said = "".join(f"<p>{prose(sentence)}</p>" for sentence in verdict.sentences)
    advice = "".join(f"<li>{prose(line)}</li>" for line in verdict.advice)
    advice = advice and f"<p><b>What to try</b></p><ul>{advice}</ul>"
    return f'<div class="verdict {verdict.tone}"><h2>{verdict.headline}</h2>{said}{advice}</div>'


def _of_the_columns(run: RunFacts) -> Iterator[str]:
    if run.decisions:
        lines = [
            (d.name, d.column.type if d.column else "left out", d.reason) for d in run.decisions
        ]
        meaning = "If a type is wrong, set it with --column NAME=TYPE."
        yield section("Columns", meaning, table(["column", "type", "why"], lines))


def _of_the_fit(manifest: Manifest, run: RunFacts) -> Iterator[str]:
    assert manifest.held_out
    assert manifest.calibration
    yield section(
        "Held-out figures",
        "The ELBO and the log-likelihood say how likely the model finds a row, in nats: higher is "
        "better, and one more nat is 2.7 times as likely.",
        definitions(_figures(manifest.held_out, len(manifest.latents))),
    )
    if fitted := [past for past in run.history if past.stage != "gaps"]:
        meaning = "Training is done when the blue ELBO is level. Grey far above it is overfitting."
        yield section("Learning curves", meaning, grid(charts.curves(fitted), "roomy"))
    scores = {
        "ELBO": manifest.calibration.scores,
        "anomaly_score": manifest.calibration.anomaly_scores,
    }
    drawn = [charts.scores(f"Held-out scores: {name}", own) for name, own in scores.items() if own]
    yield section(
        "Latents and scores",
        "Latents are the numbers by which the model sums up a row."
        + " The chart leaves out those of a picture's fine detail." * bool(manifest.global_latents),
        grid([charts.latents(manifest.latents[: manifest.global_latents]), *drawn], "roomy"),
    )
    settings = {k: v for k, v in manifest.settings.items() if v not in (None, (), [], {})}
    yield section("Settings", "", definitions(settings))


def _figures(held_out: HeldOut, latents: int) -> dict[str, str]:
    bits, closer, simple = held_out.bits_per_dim, held_out.closer, held_out.independent
    return {
        "ELBO": f"{held_out.elbo:,.2f} ± {held_out.elbo_std_error:,.2f}",
        "Reconstruction": f"{held_out.reconstruction:,.2f}",
        "KL": f"{held_out.kl:,.2f}",
        "Log-likelihood": f"{held_out.log_likelihood:,.2f}",
        **({} if simple is None else {"Of the simple model": f"{simple:,.2f}"}),
        **({} if bits is None else {"Bits per dim": f"{bits:.3f}"}),
        "Active latents": f"{held_out.active_latents} of {latents}",
        "Rows": f"{held_out.rows:,}",
        **({} if closer is None else {"Closer (0.5 is best)": f"{closer:.2f}"}),
    }
