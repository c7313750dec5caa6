"""The command line that the table benchmarks share, and their tables as numbers."""

import argparse
from pathlib import Path

import pandas as pd


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("files", type=Path, nargs="+", help="CSV files")
    parser.add_argument("--prior", default="normal", choices=["normal", "mixture"])
    parser.add_argument("--seeds", type=int, default=3)
    return parser.parse_args()


def read(path):
    return pd.read_csv(path, sep=None, engine="python")


def one_hot(frame, like):
    """Numbers, with a column for each of `like`'s labels. A gap stays NaN in all of its columns."""
    parts = {}
    for name in frame:
        if pd.api.types.is_numeric_dtype(like[name]):
            parts[name, None] = frame[name].astype(float)
        else:
            for label in sorted(like[name].dropna().unique()):
                parts[name, label] = (frame[name] == label).astype(float).where(frame[name].notna())
    return pd.DataFrame({key: part.to_numpy() for key, part in parts.items()})
