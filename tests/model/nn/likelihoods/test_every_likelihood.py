"""One suite for every registered likelihood. A new one needs an entry in `KINDS`."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.integrate import cumulative_trapezoid
from scipy.stats import logistic

from tests.support.models import KINDS, column_of
from vaeserve_model.kinds import PictureKind, TableKind
from vaeserve_model.nn.graphs import Graph
from vaeserve_model.nn.likelihoods import LIKELIHOODS, Noise
from vaeserve_model.nn.posteriors import Diagonal
from vaeserve_model.nn.priors import StandardNormal
from vaeserve_model.nn.row import RowLikelihood
from vaeserve_model.nn.vae import VAE
from vaeserve_model.runtime.devices import DeviceSettings, OnnxGraph, open_session
from vaeserve_model.runtime.sessions import Session
from vaeserve_training.export.graphs import export_graph

DRAWS = 40_000


@pytest.fixture(autouse=True)
def _no_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def test_every_likelihood_is_tested():
    tested = {column_of(name).features[0].likelihood for name in KINDS}
    assert tested | {"colour"} == LIKELIHOODS.keys()  # its features come in threes; see below


@pytest.fixture(params=sorted(KINDS))
def name(request):
    return request.param


@pytest.fixture
def row(name):
    x = torch.tensor(KINDS[name].values)[:, None]
    return RowLikelihood(TableKind(columns=(column_of(name),)), x)


@pytest.fixture(params=[-1.5, 0.0, 1.0])
def raw(request, row):
    return request.param * torch.linspace(1, -0.5, row.outputs)[None]


def log_prob(row, raw, x):
    seen = row.observe(torch.tensor(x, dtype=torch.float64)[:, None])
    return row.log_prob(raw.expand(len(x), 1, -1), seen)[:, 0, 0].double().numpy()


def distribution(name, row, raw):
    """Points that cover the support, in order, and the probability up to and including each."""
    atoms, grid = KINDS[name].atoms, KINDS[name].grid
    masses = np.exp(log_prob(row, raw, atoms)).cumsum() if len(atoms) else np.zeros(0)
    if not len(grid):
        return np.array(atoms), masses
    spread = cumulative_trapezoid(np.exp(log_prob(row, raw, grid)), grid, initial=0)
    return np.r_[atoms, grid], np.r_[masses, masses[-1:].sum() + spread]


def test_it_normalises(name, row, raw):
    assert distribution(name, row, raw)[1][-1] == pytest.approx(1, abs=2e-4)


def test_its_draws_follow_its_density(name, row, raw):
    noise = Noise(torch.randn(DRAWS, 1), torch.rand(DRAWS, 1))
    drawn = row.sample(raw.expand(DRAWS, -1), noise)
    points, cumulative = distribution(name, row, raw)
    seen = np.sort(drawn[:, 0]).searchsorted(points + 1e-6, "right") / DRAWS

    assert row.observe(drawn).known.all()
    assert np.abs(seen - cumulative).max() < 2 / DRAWS**0.5  # Kolmogorov's 99.9% bound


def test_its_expectation_is_its_mean_or_its_chances(name, row, raw):
    points, cumulative = distribution(name, row, raw)
    masses, expectation = np.diff(cumulative, prepend=0), row.expectation(raw)

    if column_of(name).levels:
        assert_allclose(expectation[0], masses, atol=1e-6)
        merit = -np.abs(points - masses @ points) if name == "ordinal" else masses
        assert row.point(expectation) == points[merit.argmax()]
    else:
        mean = masses @ points
        spread = np.sqrt(masses @ (points - mean) ** 2)
        assert row.point(expectation).item() == pytest.approx(mean, abs=0.05 * spread)


def test_a_gap_costs_nothing_and_shows_the_encoder_nothing(row, raw):
    assert log_prob(row, raw, [np.nan]) == 0
    assert not row.features(row.observe(torch.tensor([[torch.nan]], dtype=torch.float64))).any()


def test_a_stray_value_is_very_unlikely_and_finite(name, row):
    strays = KINDS[name].strays
    scores = log_prob(row, torch.zeros(1, row.outputs), [*strays, KINDS[name].values[0]])
    assert np.isfinite(scores).all()
    assert (scores[:-1] < -20).all()


class Everything(Graph):
    def forward(self, x, raw, normal, uniform):
        row = self.vae.likelihood
        return {
            "features": row.features(row.observe(x)),
            "log_prob": row.log_prob(raw[:, None], row.observe(x)),
            "sample": row.sample(raw, Noise(normal, uniform)),
            "point": row.point(row.expectation(raw)),
            **row.describe(raw),
        }


def test_it_exports_faithfully_also_at_extremes(name, row):
    kind = KINDS[name]
    values = torch.tensor([*kind.values[:3], *kind.strays, *kind.extremes, np.nan])
    sizes = torch.tensor([0, 1e-6, 0.7, 5, 20, 100])
    grid = torch.cartesian_prod(
        torch.arange(len(values)), torch.arange(len(sizes)), *[torch.tensor([-1, 1])] * 2
    )
    signs = grid[:, 2 + torch.arange(row.outputs) % 2]
    inputs = {
        "x": values.double()[grid[:, :1]],
        "raw": sizes[grid[:, 1:2]] * signs * torch.linspace(1, 0.9, row.outputs),
        "normal": 2 * torch.randn(len(grid), 1),
        "uniform": torch.tensor([0, 0.31, 1, 0.83, 1e-4]).repeat(len(grid))[: len(grid), None],
    }
    assert_exports_faithfully(row, inputs)


def assert_exports_faithfully(row, inputs):
    graph = Everything(VAE(1, Diagonal, StandardNormal(), row, None, None))
    file = export_graph(graph, {key: value[:5] for key, value in inputs.items()})
    session = Session(open_session(OnnxGraph(file), False, DeviceSettings(threads=1)))

    outputs = session.run({key: value.numpy() for key, value in inputs.items()})
    inside = (inputs["uniform"][:, 0] % 1 > 0).numpy()  # at 0 and 1 a draw tips on any rounding
    for key, expected in graph(**inputs).items():
        assert np.isfinite(outputs[key]).all(), key
        assert_allclose(outputs[key][inside], expected[inside], rtol=2e-4, atol=1e-4, err_msg=key)


@pytest.fixture
def colour():
    schema = PictureKind(shape=(1, 2, 3), likelihood="pixel", coupled=True)
    return RowLikelihood(schema, torch.tensor([[0.9, 0.5, 0.1, 0.3, 0.3, 0.3]]))


# Two pixels' locations, scales and couplings. Red is often white in the first, and blue black.
COLOUR_RAW = torch.tensor(
    [[0.3, 0, -0.2, 0, 0.1, 0.2], [-1, -2, -1.5, -2, -2, -3], [0.6, -0.4, -1, 0.2, 0, -0.3]]
).reshape(1, -1)


def level_masses(location, scale):
    """[..., 256], by SciPy."""
    edges = np.r_[-np.inf, np.arange(0.5, 255) / 255, np.inf]
    return np.diff(logistic.cdf(edges, location[..., None], scale))


def colour_masses(row):
    """[red, green, blue] of the first pixel, from the parameters that /decode gives."""
    described = (values[0, :3].double().numpy() for values in row.describe(COLOUR_RAW).values())
    (r, g, b), scale, (blue_on_red, green_on_red, blue_on_green) = described
    red, green = np.arange(256) / 255 - r, np.arange(256) / 255 - g
    blue = level_masses(b + blue_on_red * red[:, None] + blue_on_green * green, scale[2])
    reds_and_greens = level_masses(r, scale[0])[:, None] * level_masses(
        g + green_on_red * red, scale[1]
    )
    return reds_and_greens[..., None] * blue


def test_a_pixels_three_colours_normalise_together_and_its_draws_follow_them(colour):
    masses, count = colour_masses(colour), DRAWS
    drawn = colour.sample(COLOUR_RAW.expand(count, -1), Noise(*[torch.rand(count, 6)] * 2))
    levels = (255 * drawn[:, :3]).round().long().numpy()
    scores = colour.log_prob(COLOUR_RAW[None], colour.observe(drawn))[:, 0, :3].sum(1)

    assert masses.sum() == pytest.approx(1)
    assert_allclose(scores, np.log(masses[tuple(levels.T)]), atol=2e-3)
    for first, second in ((0, 1), (0, 2), (1, 2)):
        pair = masses.sum(3 - first - second).cumsum(0).cumsum(1)
        seen = np.histogram2d(levels[:, first], levels[:, second], np.arange(257))[0] / count
        assert np.abs(seen.cumsum(0).cumsum(1) - pair).max() < 2.5 / count**0.5
    errors = colour.expectation(COLOUR_RAW)[0] - drawn.mean(0)
    assert (errors.abs() < 0.1 * drawn.std(0)).all()


def test_colour_exports_faithfully_also_at_extremes(colour):
    sizes = torch.tensor([0, 1e-6, 0.7, 5, 20]).repeat_interleave(8)[:, None]
    inputs = {
        "x": torch.tensor([0, 1, 0.2, 0.6])[torch.randint(4, (40, 6))],
        "raw": sizes * torch.randn(40, 18).sign(),
        "normal": torch.randn(40, 6),
        "uniform": torch.rand(40, 6),
    }
    assert_exports_faithfully(colour, inputs)
