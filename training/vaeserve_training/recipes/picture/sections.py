"""What the report shows of pictures."""

import base64

from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.picture.files import draw_grid
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields
from vaeserve_training.report.charts import figure
from vaeserve_training.report.examples import decoded
from vaeserve_training.report.html import grid, section

SHOWN = 25
GRID_PIXELS = 64  # small pictures are enlarged to this, so that the lines between them stay thin


def picture_section(schema: PictureKind, runtime: Runtime, drawn: Fields) -> str:
    def tiles(caption: str, rows: Array) -> str:
        zoom = max(1, GRID_PIXELS // max(schema.shape[:2]))
        data = base64.b64encode(draw_grid(rows.clip(0, 1), schema, zoom)).decode()
        return figure(caption, f'<img alt="{caption}" src="data:image/png;base64,{data}">')

    figures = [
        tiles("Samples: with --mean", decoded(runtime, drawn["z"][:SHOWN])),
        tiles("Samples: drawn pixels", drawn["x"][:SHOWN]),
    ]
    meaning = (
        "The model made these up. They should look like new pictures of the same kind. "
        "No real picture is shown, since this page goes wherever the model does."
    )
    return section("Samples", meaning, grid(figures, "narrow"))
