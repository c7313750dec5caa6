"""Bundles of formats 1 and 2, made to look like today's as they are loaded.

Their graphs run as they are, so their numbers stay. No other code knows that they exist.
"""

from vaeserve_model.bundle.older.graphs import adapter_for
from vaeserve_model.bundle.older.manifests import hashed_files, upgraded

__all__ = ["adapter_for", "hashed_files", "upgraded"]
