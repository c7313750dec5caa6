"""Learning what the fills of a series need, by hiding stretches of its rows."""

from vaeserve_training.recipes.series.fills.courses import fitted_fills

__all__ = ["fitted_fills"]
