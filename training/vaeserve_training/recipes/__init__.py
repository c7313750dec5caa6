"""One recipe for each kind of data. A new one is a subclass of `Recipe` in `RECIPES`."""

from vaeserve_model.data.sets import Data
from vaeserve_training.recipes.base import Recipe
from vaeserve_training.recipes.patches.recipe import PatchRecipe
from vaeserve_training.recipes.picture.recipe import PictureRecipe
from vaeserve_training.recipes.series.recipe import SeriesRecipe
from vaeserve_training.recipes.table.recipe import TableRecipe
from vaeserve_training.settings import Settings

RECIPES: tuple[type[Recipe], ...] = (PatchRecipe, PictureRecipe, SeriesRecipe, TableRecipe)

__all__ = ["RECIPES", "Recipe", "recipe_for"]


def recipe_for(data: Data, settings: Settings) -> Recipe:
    """The first that takes this data, once it has read it."""
    settings.require_consistent()
    return next(filter(None, (recipe.of(data, settings) for recipe in RECIPES)))
