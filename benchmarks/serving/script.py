"""What every script has: its options, and a Markdown table."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path


def parser(description: str) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    options.add_argument(
        "--work",
        type=lambda path: Path(path).resolve(),
        default=Path.home() / ".cache/vaeserve-benchmarks",
        help="keeps bundles and the peers' environments; delete one to have it made again",
    )
    return options


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)
