"""report.html: one self-contained page about a run."""

import base64
from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from vaeserve_model.manifest import Manifest
from vaeserve_model.operations import Decode, Encode, Sample
from vaeserve_model.pictures import draw_grid
from vaeserve_model.rows import TableRows
from vaeserve_model.runtime import Runtime
from vaeserve_model.schema import Array, ImageSchema, TableSchema
from vaeserve_training import charts
from vaeserve_training.columns import Decision
from vaeserve_training.progress import Round

MOST_COLUMNS = 24
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2333; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #dde1ea }
svg { width: 100%; height: auto }
section { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .2rem 1.2rem .2rem 0 }
figure { display: inline-block; margin: 0 1rem 1rem 0 }
img { width: 14rem; image-rendering: pixelated }
.warning { background: #fff6e0; border-left: 4px solid #e8a100; padding: .6rem 1rem }
"""


def render(
    manifest: Manifest,
    runtime: Runtime,
    held_out: Array,
    history: Sequence[Round] = (),
    decisions: Sequence[Decision] = (),
    warnings: Sequence[str] = (),
) -> bytes:
    assert manifest.held_out is not None
    assert manifest.calibration is not None
    figures = {k.replace("_", " "): v for k, v in manifest.held_out if v is not None}
    fitted = [past for past in history if past.stage != "gaps"]
    sections = {
        "Held-out figures, in nats a row": _table(figures, [figures.values()]),
        "Learning curves": fitted and charts.curves(fitted),
        "Latents and scores": charts.latents_and_scores(manifest.latents, manifest.calibration.scores),
        **(
            _pictures(manifest.data, runtime, held_out)
            if isinstance(manifest.data, ImageSchema)
            else _columns(manifest.data, runtime, held_out)
        ),
        "Columns": decisions and _table(
            ["column", "type", "why"],
            [(d.name, d.column.type if d.column else "left out", d.reason) for d in decisions],
        ),
        "Settings": _table(["setting", "value"], [i for i in manifest.settings.items() if i[1]]),
    }  # fmt: skip
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8"><title>Training report</title>',
            f'<meta name="viewport" content="width=device-width"><style>{STYLE}</style>',
            "<h1>Training report</h1>",
            *(f'<p class="warning">{escape(warning)}</p>' for warning in warnings),
            *(
                f"<h2>{title}</h2><section>{body}</section>"
                for title, body in sections.items()
                if body
            ),
        ]
    ).encode()


def _pictures(schema: ImageSchema, runtime: Runtime, held_out: Array) -> dict[str, str]:
    def figure(caption: str, rows: Array) -> str:
        data = base64.b64encode(draw_grid(rows.clip(0, 1), schema)).decode()
        image = f'<img alt="{caption}" src="data:image/png;base64,{data}">'
        return f"<figure>{image}<figcaption>{caption}</figcaption></figure>"

    real, sample = held_out[:25], Sample(n=25, seed=0)
    drawn = sample.run(runtime, sample.blank_rows())
    return {
        "Reconstructions and samples": figure("Held-out images", real)
        + figure("Their reconstructions", _reconstruct(runtime, real))
        + figure("Samples: the decoder's mean", Decode().run(runtime, drawn["z"])["x"])
        + figure("Samples: drawn pixels", drawn["x"])
    }


def _columns(schema: TableSchema, runtime: Runtime, held_out: Array) -> dict[str, str]:
    sample, real = Sample(n=2000, seed=0), held_out[:4]
    drawn = sample.run(runtime, sample.blank_rows())["x"]
    codec = TableRows(schema)
    pairs = np.stack([real, codec.tidy(_reconstruct(runtime, real))], 1).reshape(-1, schema.width)
    cells = np.where(np.isnan(pairs), "", codec.to_objects(np.nan_to_num(pairs)))[:, :MOST_COLUMNS]
    shown = schema.columns[:MOST_COLUMNS]
    note = f"<p>The first {len(shown)} of {schema.width} columns.</p>" * (len(shown) < schema.width)
    return {
        "Held-out rows (grey) against samples (blue)": note
        + charts.columns(shown, held_out, drawn),
        "Reconstructions": _table(
            ["", *schema.names[:MOST_COLUMNS]],
            [("rebuilt" if i % 2 else "real", *row) for i, row in enumerate(cells)],
        ),
    }


def _reconstruct(runtime: Runtime, rows: Array) -> Array:
    return Decode().run(runtime, Encode().run(runtime, rows)["mean"])["x"]


def _table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    def line(tag: str, cells: Iterable[object]) -> str:
        texts = (f"{cell:.5g}" if isinstance(cell, float) else str(cell) for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    return f"<table>{line('th', header)}{''.join(line('td', row) for row in rows)}</table>"
