"""What the report shows of a table's columns."""

from collections.abc import Iterator

import numpy as np

from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array
from vaeserve_training.recipes.table.relations import strengths
from vaeserve_training.report import charts
from vaeserve_training.report.examples import reconstructed, sampled, spread
from vaeserve_training.report.html import grid, section, table

MOST_COLUMNS, MOST_RELATED = 24, 14


def column_sections(runtime: Runtime, held_out: Array, own: int) -> Iterator[str]:
    """The report's sections on the first `own` modelled columns."""
    schema, real, drawn = runtime.modelled, spread(held_out, 4), sampled(runtime, 2000)["x"]
    shown = schema.fields[: min(own, MOST_COLUMNS)]
    yield section(
        "Real and sampled columns",
        "Grey is real rows that were held out, and blue is what the model makes up. They should "
        "look alike." + f" These are the first {len(shown)} of {own} columns." * (len(shown) < own),
        grid(map(charts.column, shown, held_out.T, drawn.T)),
    )
    if len(related := shown[:MOST_RELATED]) > 1:
        names, sides = [column.name for column in related], {"Real": held_out, "Sampled": drawn}
        maps = (
            charts.relations(k, names, strengths(related, v, held_out)) for k, v in sides.items()
        )
        meaning = (
            "The darker a square, the more its two columns go together. The maps should look alike."
        )
        yield section("Real and sampled relations", meaning, grid(maps, "wide"))
    codec = schema.codec
    pairs = np.stack([real, codec.tidy(reconstructed(runtime, real))], 1).reshape(-1, schema.width)
    cells = np.where(np.isnan(pairs), "", codec.to_objects(np.nan_to_num(pairs)))[:, : len(shown)]
    lines = [("rebuilt" if i % 2 else "real", *row) for i, row in enumerate(cells)]
    meaning = "Each held-out row, and what the model rebuilds from its latents."
    yield section("Reconstructions", meaning, table(["", *schema.names[: len(shown)]], lines))
