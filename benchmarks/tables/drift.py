"""How often `drift` names a changed column in batches of test rows, and how often any other.

A change is NAME+NUMBER to add to a column, NAME=VALUE for only such rows, or NAME= to blank it.
"""

import re

import numpy as np

from benchmarks import figures
from benchmarks.tables import frames

BATCHES, ROWS = 200, 1000


def changed(test, change):
    name, sign, value = re.split("([+=])", change, maxsplit=1)
    if sign == "+":
        return name, test.assign(**{name: test[name] + float(value)})
    return name, test[test[name] == value] if value else test.assign(**{name: None})


def rows(arguments):
    [path] = frames.files(arguments)
    train, test = frames.split(path, arguments.ignore, most_test_rows=None)
    model, _ = frames.trained(train, arguments)
    for change in ["none", *arguments.change]:
        name, pool = (None, test) if change == "none" else changed(test, change)
        reports = [model.drift(pool.sample(ROWS, random_state=n)) for n in range(BATCHES)]
        found = [
            (name in r.drifted, bool({*r.drifted} - {name}), r.overall.drifted) for r in reports
        ]
        yield change, *np.mean(found, 0)


if __name__ == "__main__":
    parser = frames.parser(__doc__)
    parser.add_argument("--change", action="append", default=[])
    header = ["change", "names its column", "names another", "rows as a whole"]
    figures.table(header, rows(parser.parse_args()))
