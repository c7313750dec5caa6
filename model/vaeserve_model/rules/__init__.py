"""The rules that a table's rows keep. A new sort is a subclass of `Rule`, listed in `AnyRule`."""

from vaeserve_model.rules.base import Rule

AnyRule = Rule

__all__ = ["AnyRule", "Rule"]
