"""What the scripts share: their options, and how they write a figure."""

import argparse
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


def text(figure: float | None) -> str:
    return "" if figure is None else f"{figure:.3f}" if figure < 100 else f"{figure:,.0f}"
