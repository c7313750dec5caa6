"""Making rows keep their table's rules."""

from vaeserve_model.rules.keeping.keeper import Keeper

__all__ = ["Keeper"]
