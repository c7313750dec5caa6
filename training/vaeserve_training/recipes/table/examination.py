"""Trying a table's model on its held-out rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vaeserve_model.evidence import LeakTest
from vaeserve_model.fields import Field
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_training.recipes.table.faults import contradictions, wild_cells
from vaeserve_training.recipes.table.relations import clashes, groups_of, strengths, strong_pairs
from vaeserve_training.recipes.table.sections import column_section, relation_section
from vaeserve_training.report.detection import detection
from vaeserve_training.report.evidence import (
    Findings,
    RealRows,
    Relation,
    SampleEvidence,
    alert_evidence,
)
from vaeserve_training.report.examples import sampled

# These bound the cost. A wide table gets fewer rows, and only its first columns are compared.
MOST_ROWS, MOST_VALUES, MOST_COMPARED = 2000, 100_000, 40
TRIAL_ROWS = 200
FEWEST_SAMPLES = 500  # that the classifier is tested on


def rows_to_examine(width: int) -> int:
    return max(TRIAL_ROWS, min(MOST_ROWS, MOST_VALUES // width))


def examine_table(
    runtime: Runtime, real: RealRows, leak_tests: Sequence[LeakTest] = ()
) -> Findings:
    columns, rows = runtime.schema.fields, real.held_out[:TRIAL_ROWS]
    faults = [
        wild_cells(columns, rows, np.r_[real.training, real.held_out]),
        contradictions(columns[:MOST_COMPARED], rows, real.training),
    ]
    alerts = alert_evidence(runtime, real.validation[:TRIAL_ROWS], faults)
    samples, sections = examine_samples(runtime, real, columns)
    return Findings(alerts, replace(samples, leak_tests=leak_tests), sections)


def examine_samples(
    runtime: Runtime, real: RealRows, columns: Sequence[Field]
) -> tuple[SampleEvidence, list[str]]:
    """The evidence and the sections on `columns`, which are the first of the modelled rows."""
    count, compared = len(real.training), columns[:MOST_COMPARED]
    drawn = sampled(runtime, count + FEWEST_SAMPLES, gaps=True)["x"]
    cells = dict(zip(runtime.modelled.names, drawn.T, strict=True))
    breaks = [rule.breaks(cells) for rule in runtime.modelled.rules]
    checked, broken = len(drawn) if breaks else 0, int(np.any(breaks, 0).sum())
    if not runtime.modelled.gappy:  # an exported model makes no gaps, which would give it away
        drawn[np.resize(np.isnan(real.training), drawn.shape)] = np.nan
    sections, weakened = [column_section(columns, real.training, drawn)], None
    if len(compared) > 1:
        groups = [groups_of(compared, x, real.training) for x in (real.training, drawn)]
        ought, kept = map(strengths, groups)
        sections.append(relation_section(compared, ought, kept))
        if pair := min(strong_pairs(ought), key=lambda at: kept[at] / ought[at], default=None):
            first, second = pair
            clash = clashes(groups[0][first], groups[0][second])
            sides = groups_of(compared, real.held_out, real.training), groups[1]
            shares = (clash[side[first], side[second]].mean() for side in sides)
            names = compared[first].name, compared[second].name
            weakened = Relation(names, ought[pair], kept[pair], *shares)
    features = [feature for column in compared for feature in column.features]
    labels = [place for place, feature in enumerate(features) if feature.categories]
    training, held_out, samples = (
        runtime.feature_map.features(rows)[:, : len(features)]
        for rows in (real.training, real.held_out, drawn)
    )
    detected = detection(training, held_out, samples, labels)
    return SampleEvidence(len(real.held_out), detected, weakened, checked, broken), sections
