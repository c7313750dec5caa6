"""report.html: one self-contained page about a run."""

import base64
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from html import escape
from importlib.resources import files

import matplotlib
import numpy as np

from vaeserve_model.bundle.folder import REPORT, Bundle
from vaeserve_model.bundle.manifest import HeldOut, Manifest
from vaeserve_model.data.pictures import draw_grid
from vaeserve_model.data.schema import ImageSchema, Schema, TableSchema
from vaeserve_model.data.table_rows import TableRows
from vaeserve_model.data.windows import WindowSchema
from vaeserve_model.errors import first_line
from vaeserve_model.inference.operations import Decode, Encode, Sample
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array
from vaeserve_training.report import charts
from vaeserve_training.report.relations import strengths
from vaeserve_training.report.run import RunFacts
from vaeserve_training.report.verdict import Verdict, verdict_on

logger = logging.getLogger("vaeserve")

MOST_COLUMNS, MOST_RELATED = 24, 14
GRID_PIXELS = 64  # small pictures are enlarged to this, so that the lines between them stay thin


def with_report(bundle: Bundle, runtime: Runtime, held_out: Array, run: RunFacts) -> Bundle:
    """The bundle with its page, or without: a chart that cannot be drawn must not cost a run."""
    try:
        page = render(bundle.manifest, runtime, held_out, run)
    except Exception as error:  # matplotlib raises errors of every kind
        cause = f"{type(error).__name__}: {first_line(error)}"
        logger.warning("the bundle has no %s, which could not be drawn (%s)", REPORT, cause)
        return bundle
    return replace(bundle, files={**bundle.files, REPORT: page})


@matplotlib.rc_context(charts.STYLE)
def render(manifest: Manifest, runtime: Runtime, held_out: Array, run: RunFacts) -> bytes:
    style, title = (files(__package__) / "style.css").read_text(), escape(run.model)
    return "\n".join(
        [
            f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}: report</title>',
            f'<meta name="viewport" content="width=device-width"><style>{style}</style>',
            f"<h1>Training report for {title}</h1>",
            _verdict(verdict_on(manifest, run)),
            *(f'<p class="warning">{_prose(warning)}</p>' for warning in run.warnings),
            *_of_the_data(manifest.data, runtime, held_out, run),
            *_of_the_fit(manifest, run),
        ]
    ).encode()


def _verdict(verdict: Verdict) -> str:
    said = "".join(f"<p>{_prose(sentence)}</p>" for sentence in verdict.sentences)
    advice = "".join(f"<li>{_prose(line)}</li>" for line in verdict.advice)
    advice = advice and f"<p><b>What to try</b></p><ul>{advice}</ul>"
    return f'<div class="verdict {verdict.tone}"><h2>{verdict.headline}</h2>{said}{advice}</div>'


def _of_the_data(schema: Schema, runtime: Runtime, held_out: Array, run: RunFacts) -> Iterator[str]:
    if run.stretch:
        meaning = (
            f"The last {len(run.stretch.rows):,} rows. Red marks an alert, a p_value of at most "
            f"{run.stretch.level:.2g}. Shaded rows were held out; the model has seen the others."
        )
        yield _section(
            "The series and its alerts", meaning, _grid(charts.series(run.stretch), "wide")
        )
    if isinstance(schema, ImageSchema):
        yield _pictures(schema, runtime, held_out)
    else:
        yield from _columns(schema, runtime, held_out)
    if run.decisions:
        lines = [
            (d.name, d.column.type if d.column else "left out", d.reason) for d in run.decisions
        ]
        meaning = "If a type is wrong, set it with --column NAME=TYPE."
        yield _section("Columns", meaning, _table(["column", "type", "why"], lines))


def _of_the_fit(manifest: Manifest, run: RunFacts) -> Iterator[str]:
    assert manifest.held_out
    assert manifest.calibration
    yield _section(
        "Held-out figures",
        "The ELBO and the log-likelihood say how likely the model finds a row, in nats: higher is "
        "better, and one more nat is 2.7 times as likely.",
        _terms(_figures(manifest.held_out, len(manifest.latents))),
    )
    if fitted := [past for past in run.history if past.stage != "gaps"]:
        meaning = "Training is done when the blue ELBO is level. Grey far above it is overfitting."
        yield _section("Learning curves", meaning, _grid(charts.curves(fitted), "roomy"))
    scores = {
        "ELBO": manifest.calibration.scores,
        "anomaly_score": manifest.calibration.anomaly_scores,
    }
    drawn = [charts.scores(f"Held-out scores: {name}", own) for name, own in scores.items() if own]
    yield _section(
        "Latents and scores",
        "Latents are the numbers by which the model sums up a row."
        + " The chart leaves out those of a picture's fine detail." * bool(manifest.global_latents),
        _grid([charts.latents(manifest.latents[: manifest.global_latents]), *drawn], "roomy"),
    )
    settings = {k: v for k, v in manifest.settings.items() if v not in (None, (), [], {})}
    yield _section("Settings", "", _terms(settings))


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


def _pictures(schema: ImageSchema, runtime: Runtime, held_out: Array) -> str:
    def figure(caption: str, rows: Array) -> str:
        zoom = max(1, GRID_PIXELS // max(schema.shape[:2]))
        data = base64.b64encode(draw_grid(rows.clip(0, 1), schema, zoom)).decode()
        image = f'<img alt="{caption}" src="data:image/png;base64,{data}">'
        return f"<figure>{image}<figcaption>{caption}</figcaption></figure>"

    real, sample = _spread(held_out, 25), Sample(n=25, seed=0)
    drawn = sample.run(runtime, sample.blank_rows())
    figures = (
        figure("Held-out images", real)
        + figure("Their reconstructions", _reconstruct(runtime, real))
        + figure("Samples: the decoder's mean", Decode().run(runtime, drawn["z"])["x"])
        + figure("Samples: drawn pixels", drawn["x"])
    )
    meaning = "Reconstructions should look like their pictures, and samples like new ones."
    return _section("Reconstructions and samples", meaning, _grid([figures]))


def _columns(schema: TableSchema, runtime: Runtime, held_out: Array) -> Iterator[str]:
    sample, real = Sample(n=2000, seed=0), _spread(held_out, 4)
    drawn = sample.run(runtime, sample.blank_rows())["x"]
    own = schema.own if isinstance(schema, WindowSchema) else schema.width
    shown = schema.columns[: min(own, MOST_COLUMNS)]
    yield _section(
        "Real and sampled columns",
        "Grey is real rows that were held out, and blue is what the model makes up. They should "
        "look alike." + f" These are the first {len(shown)} of {own} columns." * (len(shown) < own),
        _grid(map(charts.column, shown, held_out.T, drawn.T)),
    )
    if len(related := shown[:MOST_RELATED]) > 1:
        names, sides = [column.name for column in related], {"Real": held_out, "Sampled": drawn}
        maps = (
            charts.relations(k, names, strengths(related, v, held_out)) for k, v in sides.items()
        )
        meaning = (
            "The darker a square, the more its two columns go together. The maps should look alike."
        )
        yield _section("Real and sampled relations", meaning, _grid(maps, "wide"))
    codec = TableRows(schema)
    pairs = np.stack([real, codec.tidy(_reconstruct(runtime, real))], 1).reshape(-1, schema.width)
    cells = np.where(np.isnan(pairs), "", codec.to_objects(np.nan_to_num(pairs)))[:, : len(shown)]
    lines = [("rebuilt" if i % 2 else "real", *row) for i, row in enumerate(cells)]
    meaning = "Each held-out row, and what the model rebuilds from its latents."
    yield _section("Reconstructions", meaning, _table(["", *schema.names[: len(shown)]], lines))


def _spread(rows: Array, most: int) -> Array:
    """Evenly spaced rows: the first few of a sorted file are all alike."""
    return rows[:: max(1, len(rows) // most)][:most]


def _reconstruct(runtime: Runtime, rows: Array) -> Array:
    return Decode().run(runtime, Encode().run(runtime, rows)["mean"])["x"]


def _section(title: str, meaning: str, body: str) -> str:
    return f"<section><h2>{title}</h2><p>{_prose(meaning)}</p>{body}</section>"


def _grid(figures: Iterable[str], size: str = "") -> str:
    return f'<div class="grid {size}">{"".join(figures)}</div>'


def _prose(text: str) -> str:
    """A line must not break inside a flag."""
    return re.sub(r"--[a-z-]+", r"<code>\g<0></code>", escape(text))


def _text(value: object) -> str:
    return escape(f"{value:.7g}" if isinstance(value, float) else str(value))


def _terms(values: Mapping[str, object]) -> str:
    terms = (f"<div><dt>{_text(k)}</dt><dd>{_text(v)}</dd></div>" for k, v in values.items())
    return f"<dl>{''.join(terms)}</dl>"


def _table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    def line(tag: str, cells: Iterable[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in cells) + "</tr>"

    lines = line("th", header) + "".join(line("td", row) for row in rows)
    return f'<div class="scroll"><table>{lines}</table></div>'
