import numpy as np
import torch
from numpy.testing import assert_allclose

from tests.support.fields import field
from vaeserve_model.kinds import TableKind
from vaeserve_model.nn.alarms.neighbourhoods import NEAREST, Coordinates, Groups, Neighbourhoods

COLUMNS = [
    field(name="size", type="real"),
    field(name="town", type="categorical", labels=("a", "b", "c")),
    field(name="price", type="real"),
]


def table(count, seed):
    random = np.random.default_rng(seed)
    size, price = random.standard_t(3, (2, count)) * [[1], [500]]
    return np.column_stack([size, random.choice(3, count, p=[0.6, 0.3, 0.1]), price + 1e4])


def test_it_is_the_least_mean_squared_distance_to_the_members_of_a_group():
    known, asked, groups = table(60, 0), table(40, 1), [Groups(25, 3), Groups(8, 20)]
    asked[np.random.default_rng(2).random(asked.shape) < 0.3] = np.nan
    asked[0], asked[1, 1] = np.nan, -1  # a row of gaps, and a label that training never saw
    coordinates = Coordinates(torch.tensor(known), TableKind(columns=COLUMNS).features)
    label_length = coordinates.length[1].item()

    def squared_distances(rows):
        """[rows, known], cell by cell and over the cells that a row has."""
        standard = (coordinates.scaling(torch.tensor(x)).numpy() for x in (rows, known))
        ours, theirs = (2 * np.arcsinh(x / 2) for x in standard)
        cells = (ours[:, None] - theirs) ** 2
        town = rows[:, 1:2]
        axes = np.where(town == -1, 1, 2 * (town != known[:, 1]))  # on which two labels differ
        cells[..., 1] = axes * label_length**2
        return np.where(np.isnan(rows[:, None]), 0, cells).sum(2)

    expected = []
    for number, size in groups:
        members = squared_distances(known[:number]).argsort(1)[:, :size]
        expected.append(squared_distances(asked)[:, members].mean(2).min(1))
    found = Neighbourhoods(coordinates, torch.tensor(known), groups)(torch.tensor(asked))
    assert_allclose(found.numpy() ** 2 - NEAREST**2, np.transpose(expected), atol=1e-4)
