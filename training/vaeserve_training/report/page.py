"""report.html: one self-contained page about a run."""

import base64
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from html import escape

import numpy as np

from vaeserve_model.bundle.folder import REPORT, Bundle
from vaeserve_model.bundle.manifest import HeldOut, Manifest
from vaeserve_model.data.pictures import draw_grid
from vaeserve_model.data.schema import ImageSchema, TableSchema
from vaeserve_model.data.table_rows import TableRows
from vaeserve_model.data.windows import WindowSchema
from vaeserve_model.errors import first_line
from vaeserve_model.inference.operations import Decode, Encode, Sample
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array
from vaeserve_training.data.columns import Decision
from vaeserve_training.fit.progress import Round
from vaeserve_training.report import charts
from vaeserve_training.report.series import Stretch

logger = logging.getLogger("vaeserve")

MOST_COLUMNS = 24
GRID_PIXELS = 64  # small pictures are enlarged to this, so that the lines between them stay thin
STYLE = """
body { font: 14px/1.5 Inter, system-ui, sans-serif; color: #191e2c; background: #f6f7f9;
  max-width: 64rem; margin: 2rem auto; padding: 0 12px }
h1 { font-size: 1.6rem; letter-spacing: -.02em; margin: 0 }
h1 + p, dt, th, figcaption, section p { color: #616a7e; font-weight: 400 }
h1 + p { margin: 0 0 1.2rem }
h2 { font-size: 1rem; font-weight: 600; margin: 0 0 .8rem }
section, .warning { background: #fff; border: 1px solid #e4e7ee; border-radius: 14px;
  margin: 1rem 0; padding: 1.2rem clamp(1rem, 2vw, 1.5rem) }
section > div { overflow-x: auto }
.warning { background: #fff8e8; border-color: #f0d492; padding-block: .8rem }
svg { width: 100%; min-width: 46rem; height: auto }
svg text { font-family: inherit !important }
dl { display: grid; grid-template-columns: repeat(auto-fill, minmax(7.6rem, 1fr)); gap: .8rem;
  margin: 0 }
dd { margin: 0; font-weight: 600; overflow-wrap: anywhere }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; width: 100% }
th, td { text-align: left; padding: .4rem 1.2rem .4rem 0; white-space: nowrap }
td { border-top: 1px solid #e4e7ee }
.grids { display: grid; grid-template-columns: repeat(auto-fit, minmax(13rem, 1fr)); gap: 1rem }
figure { margin: 0 }
img { width: 100%; border-radius: 8px; image-rendering: pixelated }
"""


def with_report(
    bundle: Bundle,
    runtime: Runtime,
    held_out: Array,
    history: Sequence[Round] = (),
    decisions: Sequence[Decision] = (),
    warnings: Sequence[str] = (),
    stretch: Stretch | None = None,
) -> Bundle:
    """The bundle with its page, or without: a chart that cannot be drawn must not cost a run."""
    try:
        page = render(bundle.manifest, runtime, held_out, history, decisions, warnings, stretch)
    except Exception as error:  # matplotlib raises errors of every kind
        cause = f"{type(error).__name__}: {first_line(error)}"
        logger.warning("the bundle has no %s, which could not be drawn (%s)", REPORT, cause)
        return bundle
    return replace(bundle, files={**bundle.files, REPORT: page})


def render(
    manifest: Manifest,
    runtime: Runtime,
    held_out: Array,
    history: Sequence[Round] = (),
    decisions: Sequence[Decision] = (),
    warnings: Sequence[str] = (),
    stretch: Stretch | None = None,
) -> bytes:
    assert manifest.held_out is not None
    assert manifest.calibration is not None
    settings = {k: v for k, v in manifest.settings.items() if v not in (None, (), [], {})}
    figures = _figures(manifest.held_out, len(manifest.latents))
    scores = manifest.calibration.scores
    fitted = [past for past in history if past.stage != "gaps"]
    sections = {
        "Held-out figures, in nats a row": _terms(figures),
        "The series, with its score and alerts": stretch and _series(stretch),
        "Learning curves": fitted and charts.curves(fitted),
        "Latents and scores": charts.latents_and_scores(manifest.latents, scores),
        **(
            _pictures(manifest.data, runtime, held_out)
            if isinstance(manifest.data, ImageSchema)
            else _columns(manifest.data, runtime, held_out)
        ),
        "Columns": decisions and _table(
            ["column", "type", "why"],
            [(d.name, d.column.type if d.column else "left out", d.reason) for d in decisions],
        ),
        "Settings": _terms(settings),
    }  # fmt: skip
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8"><title>Training report</title>',
            f'<meta name="viewport" content="width=device-width"><style>{STYLE}</style>',
            f"<h1>Training report</h1><p>{escape(_subject(manifest))}</p>",
            *(f'<p class="warning">{escape(warning)}</p>' for warning in warnings),
            *(
                f"<section><h2>{title}</h2><div>{body}</div></section>"
                for title, body in sections.items()
                if body
            ),
        ]
    ).encode()


def _subject(manifest: Manifest) -> str:
    schema = manifest.data
    schema = schema.source if isinstance(schema, WindowSchema) else schema
    parts = [
        schema.summary.capitalize(),
        f"{schema.likelihood} likelihood",
        f"{manifest.prior} prior",
    ]
    if manifest.ending:
        parts.append(f"training stopped because {manifest.ending}")
    return " · ".join(parts)


def _figures(held_out: HeldOut, latents: int) -> dict[str, str]:
    bits, closer = held_out.bits_per_dim, held_out.closer
    return {
        "ELBO": f"{held_out.elbo:,.2f} ± {held_out.elbo_std_error:,.2f}",
        "Reconstruction": f"{held_out.reconstruction:,.2f}",
        "KL": f"{held_out.kl:,.2f}",
        "Log-likelihood": f"{held_out.log_likelihood:,.2f}",
        **({} if bits is None else {"Bits per dim": f"{bits:.3f}"}),
        "Active latents": f"{held_out.active_latents} of {latents}",
        "Rows": f"{held_out.rows:,}",
        **({} if closer is None else {"Closer (0.5 is best)": f"{closer:.2f}"}),
    }


def _pictures(schema: ImageSchema, runtime: Runtime, held_out: Array) -> dict[str, str]:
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
    return {"Reconstructions and samples": f'<div class="grids">{figures}</div>'}


def _columns(schema: TableSchema, runtime: Runtime, held_out: Array) -> dict[str, str]:
    sample, real = Sample(n=2000, seed=0), _spread(held_out, 4)
    drawn = sample.run(runtime, sample.blank_rows())["x"]
    codec = TableRows(schema)
    pairs = np.stack([real, codec.tidy(_reconstruct(runtime, real))], 1).reshape(-1, schema.width)
    own = schema.own if isinstance(schema, WindowSchema) else schema.width
    shown = schema.columns[: min(own, MOST_COLUMNS)]
    cells = np.where(np.isnan(pairs), "", codec.to_objects(np.nan_to_num(pairs)))[:, : len(shown)]
    note = f"<p>The first {len(shown)} of {own} columns.</p>" * (len(shown) < own)
    return {
        "Held-out rows (grey) against samples (blue)": note
        + charts.columns(shown, held_out, drawn),
        "Reconstructions": _table(
            ["", *schema.names[: len(shown)]],
            [("rebuilt" if i % 2 else "real", *row) for i, row in enumerate(cells)],
        ),
    }


def _series(stretch: Stretch) -> str:
    return (
        f"<p>The last {len(stretch.rows):,} rows. Red marks an alert, a p_value of at most "
        f"{stretch.level:.2g}. Shaded rows were held out; the model has seen the others.</p>"
        + charts.series(stretch)
    )


def _spread(rows: Array, most: int) -> Array:
    """Evenly spaced rows: the first few of a sorted file are all alike."""
    return rows[:: max(1, len(rows) // most)][:most]


def _reconstruct(runtime: Runtime, rows: Array) -> Array:
    return Decode().run(runtime, Encode().run(runtime, rows)["mean"])["x"]


def _text(value: object) -> str:
    return escape(f"{value:.7g}" if isinstance(value, float) else str(value))


def _terms(values: Mapping[str, object]) -> str:
    terms = (f"<div><dt>{_text(k)}</dt><dd>{_text(v)}</dd></div>" for k, v in values.items())
    return f"<dl>{''.join(terms)}</dl>"


def _table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    def line(tag: str, cells: Iterable[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{line('th', header)}{''.join(line('td', row) for row in rows)}</table>"
