"""What the report shows of pictures."""

import base64

from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.picture.files import draw_grid
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array
from vaeserve_training.report.examples import decoded, reconstructed, sampled, spread
from vaeserve_training.report.html import grid, section

GRID_PIXELS = 64  # small pictures are enlarged to this, so that the lines between them stay thin


def picture_section(schema: PictureKind, runtime: Runtime, held_out: Array) -> str:
    def figure(caption: str, rows: Array) -> str:
        zoom = max(1, GRID_PIXELS // max(schema.shape[:2]))
        data = base64.b64encode(draw_grid(rows.clip(0, 1), schema, zoom)).decode()
        image = f'<img alt="{caption}" src="data:image/png;base64,{data}">'
        return f"<figure>{image}<figcaption>{caption}</figcaption></figure>"

    real, drawn = spread(held_out, 25), sampled(runtime, 25)
    figures = (
        figure("Held-out images", real)
        + figure("Their reconstructions", reconstructed(runtime, real))
        + figure("Samples: the decoder's mean", decoded(runtime, drawn["z"]))
        + figure("Samples: drawn pixels", drawn["x"])
    )
    meaning = "Reconstructions should look like their pictures, and samples like new ones."
    return section("Reconstructions and samples", meaning, grid([figures]))
