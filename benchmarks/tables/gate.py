"""How often `validate` passes ordinary batches of test rows, and how often it fails spoilt ones.

A table's batches are all drawn from its one set of test rows, so the large ones overlap.
"""

import numpy as np
import pandas as pd

import vaeserve
from benchmarks import figures
from benchmarks.tables import frames

SIZES = 1, 10, 100, 1000
SPOILT_ROWS = 1000


class Spoiler:
    """Each fault gives a spoilt copy of a batch of text, or None if it has no such column."""

    def __init__(self, model, random):
        data, self.random = model.describe()["data"], random
        columns = data["columns"]
        self.names = [column["name"] for column in columns if column["form"] != "date"]
        self.numbers = [column["name"] for column in columns if column["form"] == "number"]
        self.dates = [column["name"] for column in columns if column["form"] == "date"]
        self.full = [column["name"] for column in columns if not column["gaps"]]

    def rows(self, batch, share):
        return self.random.choice(batch.index, round(share * len(batch)), replace=False)

    def wrong_numbers(self, batch, share):
        """One cell of a row is 5 standard deviations off."""
        for row in self.rows(batch, share):
            values = pd.to_numeric(batch[name := self.random.choice(self.numbers)], "coerce")
            if values.notna()[row]:
                batch.loc[row, name] = str(np.ceil(values[row] + 5 * values.std()))
        return batch

    def unreadable(self, batch):
        batch.loc[self.random.choice(batch.index), self.random.choice(self.numbers)] = "oops"
        return batch

    def blanked(self, batch):
        batch.loc[self.rows(batch, 0.01), self.random.choice(self.full)] = ""
        return batch

    def shuffled(self, batch):
        for name in self.random.choice(self.names, 2, replace=False):
            batch[name] = self.random.permutation(batch[name])
        return batch

    def shifted(self, batch):
        """By half a standard deviation."""
        values = pd.to_numeric(batch[name := self.random.choice(self.numbers)], "coerce")
        return batch.assign(**{name: values + values.std() / 2})

    def moved(self, batch, days):
        if not self.dates:
            return None
        by = pd.Timedelta(days=days)
        return batch.assign(**{name: pd.to_datetime(batch[name]) + by for name in self.dates})


def model_and_test_rows(path, arguments):
    if arguments.trained:
        model, test = vaeserve.load(path), f"{path}.test.csv"
        return model, pd.read_csv(test, dtype=str, keep_default_na=False)
    rows = pd.read_csv(path, dtype=str, keep_default_na=False).drop(columns=arguments.ignore)
    rows = rows.sample(frac=1, random_state=arguments.seed)
    count = min(frames.MOST_TRAINING_ROWS, int(0.7 * len(rows)))
    return frames.trained(rows[:count], arguments)[0], rows[count:]


def measured(path, arguments):
    model, test = model_and_test_rows(path, arguments)
    random = np.random.default_rng(arguments.seed)
    spoiler = Spoiler(model, random)

    def passing(size, batches, change=lambda batch: batch):
        drawn = (test.sample(min(size, len(test)), random_state=random) for _ in range(batches))
        changed = (change(batch.reset_index(drop=True)) for batch in drawn)
        verdicts = [model.validate(batch).passed for batch in changed if batch is not None]
        return f"{sum(verdicts)}/{len(verdicts)}" if verdicts else "-"

    ordinary = {f"{size:,} rows": passing(size, arguments.batches) for size in SIZES}
    ordinary["all test rows"] = passing(len(test), 1)
    changes = {
        "four weeks later": lambda batch: spoiler.moved(batch, 28),
        "3% wrong rows": lambda batch: spoiler.wrong_numbers(batch, 0.03),
        "5% wrong rows": lambda batch: spoiler.wrong_numbers(batch, 0.05),
        "an unreadable cell": spoiler.unreadable,
        "1% blanked": spoiler.blanked,
        "two columns shuffled": spoiler.shuffled,
        "a column shifted": spoiler.shifted,
        "70 years later": lambda batch: spoiler.moved(batch, 70 * 364),
    }
    few = max(1, arguments.batches // 10)
    return ordinary | {name: passing(SPOILT_ROWS, few, own) for name, own in changes.items()}


if __name__ == "__main__":
    parser = frames.parser(__doc__)
    parser.add_argument("--batches", type=int, default=100, help="of each ordinary size")
    parser.add_argument(
        "--trained", action="store_true", help="each path is a bundle, with PATH.test.csv beside it"
    )
    arguments = parser.parse_args()
    paths = arguments.tables if arguments.trained else list(frames.files(arguments))
    results = [measured(path, arguments) for path in paths]
    lines = ([name, *(own[name] for own in results)] for name in results[0])
    figures.table(["batches that pass", *map(frames.name_of, paths)], lines)
