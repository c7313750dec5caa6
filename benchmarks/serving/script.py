"""The options that every script has."""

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
