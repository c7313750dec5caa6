"""A batch for the table of customers that has one fault of each kind."""

from tests.support import data

# By row: the column to blame, the kind of alert, and a part of its reason.
FAULTS = {
    3: ("spend", "unreadable", "'twelve' is not a number"),
    5: ("balance", "gap", "never was in training"),
    8: ("age", "unusual", "age is 400"),
    13: ("plan", "unusual", "'platinum'"),
    21: ("customer_id", "shape", "'@@#!'"),
    55: ("customer_id", "repeat", "'C000001' repeats"),
}


def spoilt(rows=60):
    batch = data.customers(rows, seed=1).astype(object)
    cells = ["twelve", None, 400, "platinum", "@@#!", "C000001"]
    for (row, (column, *_)), cell in zip(FAULTS.items(), cells, strict=True):
        batch.loc[row, column] = cell
    return batch


def records(batch):
    return batch.astype(object).where(batch.notna(), None).to_dict("records")
