"""The rules found in some tables, how often other rows break them, and how many are invented.

Rules are sought in part of each file, and tried on the rest. They are then sought again with each
column shuffled, where any rule is an invention. Last, the search is timed on a wide table.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import vaeserve
from benchmarks import figures
from vaeserve._api.training import read_for_training
from vaeserve_model.data.sets import Table
from vaeserve_training.fields.choosing import decide, table_of
from vaeserve_training.rules.rulebook import Rulebook


def read(data):
    settings, table = read_for_training(data, {})
    return table, table_of(decide(table, settings), settings)["columns"], settings


def judged(path, most_rows, shuffles):
    """The rules, the share of other rows that break any, and the number invented."""
    table, fields, settings = read(np.load(path)["X"] if path.suffix == ".npz" else path)
    random = np.random.default_rng(0)
    seen, fresh = np.split(random.permutation(len(table)), [min(most_rows, len(table) * 2 // 3)])
    rules = Rulebook.of(table.take(seen), fields, settings).rules
    values = {field.name: table.read(field)[fresh] for field in fields}
    broken = np.any([rule.breaks(values) for rule in rules], axis=0).mean()
    invented = 0
    for _ in range(shuffles):
        columns = {name: own.take(random.permutation(seen)) for name, own in table.columns.items()}
        invented += len(Rulebook.of(Table(columns, table.conventions), fields, settings).rules)
    return rules, float(broken), invented


def wide(rows, columns=200):
    """Correlated amounts, with a sum, a product and an order among them."""
    random = np.random.default_rng(0)
    shared = random.normal(size=(rows, 4))
    amounts = (
        np.exp(3 + shared @ random.normal(0, 0.3, 4) + random.normal(0, 0.2, rows)).round(2)
        for _ in range(columns - 3)
    )
    frame = pd.DataFrame({f"c{place}": own for place, own in enumerate(amounts)})
    return frame.assign(
        total=(frame.c1 + frame.c50 + frame.c99 + frame.c150 - frame.c7).round(2),
        product=(frame.c20 * frame.c120).round(2),
        share=(frame.c30 * random.random(rows)).round(2),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*", help="Tables, or ADBench's .npz files.")
    parser.add_argument("--rows", type=int, default=20_000, help="Of each, to search in at most.")
    parser.add_argument("--shuffles", type=int, default=10)
    parser.add_argument("--wide-rows", type=int, default=100_000, help="0 skips the timing.")
    options = parser.parse_args()
    warnings.simplefilter("ignore", vaeserve.DataWarning)
    lines = []
    for path in options.files:
        rules, broken, invented = judged(path, options.rows, options.shuffles)
        lines.append((path.name, len(rules), f"{broken:.2%}", invented))
        print(f"{path.name}: {'; '.join(rule.text for rule in rules) or 'none'}")
    figures.table(["file", "rules", "other rows that break one", "invented"], lines)
    if options.wide_rows:
        table = read(wide(options.wide_rows))
        start = time.process_time()
        rules = Rulebook.of(*table).rules
        print(f"200 columns, {options.wide_rows:,} rows: {time.process_time() - start:.1f} CPU s")
        print("; ".join(rule.text for rule in rules))
