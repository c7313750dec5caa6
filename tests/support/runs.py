"""Training runs, stopped before their fit."""

import torch

from vaeserve._api.training import read_for_training
from vaeserve_training.fit.checkpoint import Checkpoint
from vaeserve_training.fit.loop import Run
from vaeserve_training.fit.ranks import Ranks
from vaeserve_training.recipes import recipe_for


def recipe_of(rows, **options):
    settings, source = read_for_training(rows, options)
    return recipe_for(source, settings)


def run_of(rows, checkpoint=None, **options):
    """`checkpoint` is the path at which it saves itself, if it does."""
    recipe = recipe_of(rows, **options)
    dataset, settings = recipe.dataset, recipe.settings
    design = recipe.design(settings, len(dataset.split.training))
    checkpoint = checkpoint and Checkpoint(checkpoint, settings, design, dataset)
    ranks = Ranks(torch.device("cpu"))
    return Run(recipe.build(design), dataset, design, settings, ranks, checkpoint)
