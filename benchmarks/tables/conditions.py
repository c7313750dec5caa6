"""Detection of rows drawn on a condition, against the test rows that meet it.

Beside it stands the same for samples that were drawn with no condition and happen to meet it,
which is what a perfect way of conditioning would get from this model.
"""

import pandas as pd

from benchmarks import figures
from benchmarks.tables import frames

UNCONDITIONAL_ROWS = 500_000


def meeting(frame, given):
    return frame[(frame[list(given)] == pd.Series(given)).all(axis=1)]


def rows(arguments):
    [path] = frames.files(arguments)
    train, test = frames.split(path, arguments.ignore, most_test_rows=None)
    model, _ = frames.trained(train, arguments)
    free = frames.frame_of(model.sample(UNCONDITIONAL_ROWS, seed=arguments.seed))
    for condition in arguments.given:
        pairs = (pair.split("=", 1) for pair in condition.split(","))
        given = {name: float(v) if frames.is_number(test[name]) else v for name, v in pairs}
        real = meeting(test[free.columns], given)
        share, real = len(real) / len(test), real[: frames.MOST_TEST_ROWS]
        made = frames.frame_of(model.sample(len(real), given=given, seed=arguments.seed))
        filtered = meeting(free, given)[: len(real)]
        yield condition, share, len(real), *(frames.detection(real, m) for m in (made, filtered))


if __name__ == "__main__":
    parser = frames.parser(__doc__)
    parser.add_argument("--given", action="append", required=True, metavar="NAME=VALUE,...")
    header = ["condition", "share of rows", "rows", "Detection", "of filtered samples"]
    figures.table(header, rows(parser.parse_args()))
