"""How often `validate` finds one wrong cell in a row, beside a schema and isolation forest.

Of each table, 4,000 random rows train and 500 others get one error each, of a random kind in a
random column; one that does not suit the cell, or leaves it as it was, is drawn again.
Up to 2,000 more stay as they are, and show the false alarms. Errors are planted in the cells' text,
so reading them is part of the trial.
"""

import argparse
import re
import string
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest

import vaeserve

TRAINING, SPOILT, CLEAN = 4000, 500, 2000
LEVEL = 0.01
GAPS = ("", "?", "NA")


class Column:
    """What a schema knows of a column, and the errors that its cells can have.

    An error that does not suit a cell gives it back as it is.
    """

    def __init__(self, cells: pd.Series) -> None:
        self.cells, self.has_gaps = cells[cells != ""].to_numpy(), (cells == "").any()
        numbers = pd.to_numeric(self.cells, errors="coerce")
        self.is_number = not np.isnan(numbers).any()
        self.is_date = all(re.match(r"\d{4}-\d\d-\d\d", cell) for cell in self.cells)
        self.labels = {cell: code for code, cell in enumerate(sorted(set(self.cells)))}
        self.low, self.middle, self.high = np.nanquantile(self.values(cells), [0, 0.5, 1])
        if not (self.is_number or self.is_date) and len(self.labels) > len(self.cells) / 5:
            self.low = -1  # nobody would list the labels of a column of names

    def values(self, cells: pd.Series) -> np.ndarray:
        """Numbers, seconds or the codes of labels. A new label is -1, and a gap NaN."""
        cells = cells.mask(cells == "")
        if self.is_date:
            return (pd.to_datetime(cells) - pd.Timestamp(0)).dt.total_seconds().to_numpy()
        if not self.is_number:
            cells = cells.map(lambda cell: self.labels.get(cell, -1), na_action="ignore")
        return cells.to_numpy(float, na_value=np.nan)

    def refuses(self, cells: pd.Series) -> np.ndarray:
        values = self.values(cells)
        return np.where(
            np.isnan(values), not self.has_gaps, (values < self.low) | (values > self.high)
        )

    def times_100(self, cell: str, _: np.random.Generator) -> str:
        return f"{100 * float(cell):.12g}" if self.is_number and float(cell) else cell

    def digit(self, cell: str, random: np.random.Generator) -> str:
        """1 to 5 is added to the first digit that is not 0."""
        if not self.is_number or not (value := float(cell)):
            return cell
        unit = np.sign(value) * 10 ** np.floor(np.log10(abs(value)))
        return f"{value + random.integers(1, 6) * unit:.12g}"

    def another_rows(self, _: str, random: np.random.Generator) -> str:
        return str(random.choice(self.cells))

    def typo(self, cell: str, random: np.random.Generator) -> str:
        """A letter is dropped, doubled or replaced."""
        if self.is_number or self.is_date:
            return cell
        at, letter = random.integers(len(cell)), random.choice(list(string.ascii_lowercase))
        typed = cell[:at] + random.choice(["", 2 * cell[at], letter]) + cell[at + 1 :]
        known = {"", *(label.casefold() for label in self.labels)}
        return cell if typed.strip().casefold() in known else str(typed)

    def blank(self, cell: str, _: np.random.Generator) -> str:
        return cell if self.has_gaps else ""


ERRORS: dict[str, Callable[[Column, str, np.random.Generator], str]] = {
    "times 100": Column.times_100,
    "digit": Column.digit,
    "another row's": Column.another_rows,
    "typo": Column.typo,
    "blank": Column.blank,
}


def planted(rows: pd.DataFrame, columns: dict[str, Column]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows with one error each, and each error's column and kind."""
    random, rows, errors = np.random.default_rng(0), rows.copy(), []
    for row in rows.index:
        cell = wrong = ""
        while wrong == cell:
            name, kind = random.choice(list(columns)), random.choice(list(ERRORS))
            cell = rows.loc[row, name]
            wrong = cell and ERRORS[kind](columns[name], cell, random)
        rows.loc[row, name] = wrong
        errors.append({"column": name, "kind": kind})
    return rows, pd.DataFrame(errors)


def by_model(model: vaeserve.Model, rows: pd.DataFrame) -> np.ndarray:
    """The column that each row's first alert names: None with no alert, and "" with no column."""
    named = np.full(len(rows), None)
    for alert in reversed(model.validate(rows, level=LEVEL).alerts):
        named[alert.row] = alert.column or ""
    return named


def by_schema(columns: dict[str, Column], rows: pd.DataFrame) -> np.ndarray:
    refused = pd.DataFrame({name: own.refuses(rows[name]) for name, own in columns.items()})
    return np.where(refused.any(axis=1), refused.idxmax(axis=1).to_numpy(object), None)


def isolation_forest(
    columns: dict[str, Column], training: pd.DataFrame
) -> Callable[[pd.DataFrame], np.ndarray]:
    def matrix(rows: pd.DataFrame) -> np.ndarray:
        each = [
            np.nan_to_num(own.values(rows[name]), nan=own.middle) for name, own in columns.items()
        ]
        return np.column_stack(each)

    forest = IsolationForest(contamination=LEVEL, random_state=0).fit(matrix(training))
    return lambda rows: np.where(forest.predict(matrix(rows)) < 0, "", None)


def model_of(training: pd.DataFrame, kept: Path | None) -> vaeserve.Model:
    if kept and kept.exists():
        return vaeserve.load(kept)
    return vaeserve.train(training, kept, progress=False)


def parts_of(path: Path) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Rows to train on, to spoil and to leave. A small table has fewer, in the same proportion."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False, sep=None, engine="python")
    table = table.apply(lambda cells: cells.str.strip()).replace(list(GAPS), "")
    table = table.sample(frac=1, random_state=0)
    first = min(TRAINING, 2 * len(table) // 3)
    second = first + first * SPOILT // TRAINING
    return table[:first], table[first:second], table[second : second + CLEAN]


def trial(path: Path, models: Path | None) -> pd.DataFrame:
    """A line of percentages for each method."""
    training, to_spoil, clean = parts_of(path)
    columns = {name: Column(cells) for name, cells in training.items() if (cells != "").any()}
    spoilt, errors = planted(to_spoil, columns)
    model = model_of(training, models and models / path.name.partition(".")[0])
    methods = {
        "vaeserve": lambda rows: by_model(model, rows),
        "schema": lambda rows: by_schema(columns, rows),
        "isolation forest": isolation_forest(columns, training),
    }
    lines = {}
    for method, name_columns in methods.items():
        named = name_columns(spoilt)
        caught = pd.Series(pd.notna(named))
        lines[method] = {
            "caught": caught.mean(),
            "right cell": (named == errors["column"].to_numpy()).mean(),
            **{kind: caught[errors["kind"] == kind].mean() for kind in ERRORS},
            "false alarms": pd.notna(name_columns(clean)).mean(),
        }
    return 100 * pd.DataFrame(lines).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--models", type=Path, help="keep the models here, and use any that are")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # of the unseen labels that were planted
    results = {path.name: trial(path, arguments.models) for path in arguments.tables}
    results["mean"] = pd.concat(results.values()).groupby(level=0, sort=False).mean()
    print(pd.concat(results).round(1).to_string())


if __name__ == "__main__":
    main()
