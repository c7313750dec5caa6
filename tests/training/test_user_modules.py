"""`vaeserve.export`, on VAEs as people write them."""

import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from numpy.testing import assert_allclose
from torch import nn

import vaeserve
from tests.support import data
from tests.support.exact import ask
from tests.support.marks import long
from tests.support.servers import serving_in_thread
from vaeserve_model.errors import VaeserveError

BINARY = torch.tensor(data.blobs(200) > 100).float().flatten(1)
COLOUR = (
    torch.tensor(data.blobs(24, 8, 12, colour=True) / 255).float().permute(0, 3, 1, 2).contiguous()
)
TABLE = torch.tensor(data.measurements(300, 5)).float()
SCALE = torch.tensor([0.3, 0.4, 0.3, 0.5, 0.35])


class Tutorial(nn.Module):
    def __init__(self, width=120, ending=torch.sigmoid):
        super().__init__()
        self.fc1, self.fc21, self.fc22 = nn.Linear(width, 32), nn.Linear(32, 2), nn.Linear(32, 2)
        self.fc3, self.fc4, self.ending = nn.Linear(2, 32), nn.Linear(32, width), ending

    def encode(self, x):
        h = F.relu(self.fc1(x))
        return self.fc21(h), self.fc22(h)

    def decode(self, z):
        return self.ending(self.fc4(F.relu(self.fc3(z))))

    def loss(self, x, misfit):
        """Each row's."""
        self.mu, logvar = self.encode(x)  # kept on the module, with its history
        z = self.mu + torch.randn_like(self.mu) * torch.exp(0.5 * logvar)
        kld = -0.5 * torch.sum(1 + logvar - self.mu.pow(2) - logvar.exp(), 1)
        return misfit(self.decode(z), x).flatten(1).sum(1) + kld


class Convolutional(Tutorial):
    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(
            nn.Conv2d(3, 4, 3, 2, 1), nn.BatchNorm2d(4), nn.LeakyReLU(), nn.MaxPool2d(2)
        )
        self.fc1, self.fc4, self.drop = nn.Linear(24, 32), nn.Linear(32, 24), nn.Dropout(0.1)
        self.up = nn.Sequential(
            nn.ConvTranspose2d(4, 4, 3, 2, 1, output_padding=1),
            nn.BatchNorm2d(4),
            nn.LeakyReLU(),
            nn.ConvTranspose2d(4, 3, 4, 2, 1),
            nn.Sigmoid(),
        )

    def encode(self, x):
        return super().encode(self.down(x).view(x.size(0), -1))

    def decode(self, z):
        return self.up(self.drop(self.fc4(F.relu(self.fc3(z)))).view(-1, 4, 2, 3))


def bce(mean, x):
    return F.binary_cross_entropy(mean, x, reduction="none")


def gaussian(mean, x):
    return -torch.distributions.Normal(mean, SCALE).log_prob(x)


def fitted(make, x, misfit, steps=100):
    torch.manual_seed(0)
    model = make()
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(steps):
        optimiser.zero_grad()
        model.loss(x, misfit).mean().backward()
        optimiser.step()
    return model


def assert_agrees(elbo, model, x, misfit):
    with torch.no_grad():
        losses = model.eval().loss(x.repeat_interleave(1000, 0), misfit).view(len(x), -1).numpy()
    assert (np.abs(elbo + losses.mean(1)) < 5 * losses.std(1) / 1000**0.5 + 1e-3).all()


def assert_refines(served, x):
    before, after = (served.elbo(x, samples=256, refine=n).elbo for n in (0, 30))
    assert after.mean() > before.mean()


def test_a_tutorials_vae_is_served_with_its_own_loss(tmp_path):
    model = fitted(Tutorial, BINARY, bce)
    options = {"likelihood": "bernoulli", "image_shape": (10, 12)}
    served = vaeserve.export(model.encode, model.decode, BINARY, tmp_path / "model", **options)

    with serving_in_thread(tmp_path / "model") as (http, _):
        assert_agrees(
            ask(http, "/elbo", x=BINARY[:8].numpy(), samples=2000)["elbo"], model, BINARY[:8], bce
        )
    assert_refines(served, BINARY[:8].numpy())


@long
def test_a_channels_first_vae_is_served_channels_last_and_left_as_it_was():
    model = fitted(Convolutional, COLOUR, bce, steps=20)
    before = copy.deepcopy(model.state_dict())
    served = vaeserve.export(model.encode, model.decode, COLOUR, likelihood="bernoulli")

    assert all(part.training for part in model.modules())
    assert all(weight.requires_grad for weight in model.parameters())
    assert all(torch.equal(value, before[name]) for name, value in model.state_dict().items())
    pictures, z = COLOUR[:3].permute(0, 2, 3, 1).numpy(), torch.randn(3, 2)
    assert_agrees(served.elbo(pictures, samples=1000).elbo, model, COLOUR[:3], bce)
    expected = model.decode(z).permute(0, 2, 3, 1).flatten(1).detach()
    assert_allclose(served.decode(z.numpy()).x.reshape(3, -1), expected, atol=1e-5)
    assert_refines(served, pictures)


def test_a_gaussian_table_vae_scores_refines_and_imputes():
    model = fitted(lambda: Tutorial(5, nn.Identity()), TABLE, gaussian, steps=200)
    options = {"likelihood": "gaussian", "scale": SCALE.tolist()}
    served = vaeserve.export(model.encode, model.decode, TABLE[:50], **options)
    x = TABLE.double().numpy()

    assert_agrees(served.elbo(x[:8], samples=2000).elbo, model, TABLE[:8], gaussian)
    assert_refines(served, x[:20])
    assert np.mean(served.calibrated(x[50:250]).elbo(x[50:250]).p_value <= 0.1) == 19 / 200
    place = x.std(0).argmax()
    filled = served.impute(np.where(np.arange(5) == place, np.nan, x)).x
    assert np.std(filled - x, 0)[place] < 0.6 * x.std(0)[place]


class Wrapped(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


ENCODER = Wrapped(lambda x: (x[:, :2], -x[:, 2:4].abs()))
DECODER = Wrapped(lambda z: z[:, [0, 1, 0, 1, 0]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"encoder": lambda x: ENCODER(x)}, "must be a torch.nn.Module"),
        ({"encoder": Wrapped(lambda x: ENCODER(x + torch.randn_like(x)))}, "encoder is random"),
        ({"decoder": Wrapped(lambda z: F.dropout(DECODER(z)))}, "decoder is random"),
        ({"encoder": Wrapped(lambda x: ENCODER(x - x.mean(0)))}, "mixes the rows"),
        ({"encoder": Wrapped(lambda x: x[:, :2])}, r"must return \(mean, log_var\)"),
        ({"encoder": nn.Linear(9, 2)}, r"encoder fails on a batch of shape \(20, 5\)"),
        ({"encoder": Wrapped(lambda x: ENCODER(x.log()))}, "NaN"),
        ({"decoder": nn.Linear(2, 4)}, "one tensor with 5 values a row"),
        ({"decoder": Wrapped(lambda z: DECODER(z).sum())}, "one entry for each row"),
        ({"decoder": Wrapped(lambda z: DECODER(torch.tensor(np.tanh(z.numpy()))))}, "no NumPy"),
        ({"decoder": Wrapped(lambda z: DECODER(z).view(len(z), -1))}, r"not from len\(x\)"),
        ({"decoder": Wrapped(lambda z: DECODER(z).abs().lgamma())}, "cannot be exported.*lgamma"),
        ({"encoder_gives": "std"}, "not positive"),
        ({"encoder_gives": "variance"}, "log_var or std"),
        ({"likelihood": "poisson"}, "likelihood is one of"),
        ({"likelihood": "gaussian"}, "give `scale`"),
        ({"likelihood": "gaussian", "scale": [1, 2]}, "one positive number, or 5"),
        (
            {
                "likelihood": "bernoulli",
                "held_out": 1.0 * (TABLE > 0),
                "decoder": Wrapped(lambda z: 2 * DECODER(z)),
            },
            "not probabilities",
        ),
        ({"held_out": TABLE[:3]}, "held-out rows"),
    ],
)
def test_a_mistake_gets_one_line_and_nothing_else(change, message, tmp_path, capfd, caplog):
    arguments = {"encoder": ENCODER, "decoder": DECODER, "likelihood": "unit-gaussian"}
    with pytest.raises(VaeserveError, match=message) as refusal:
        vaeserve.export(**{**arguments, "held_out": TABLE[:20], **change}, output=tmp_path / "m")

    assert "\n" not in str(refusal.value)
    assert capfd.readouterr() == ("", "")
    assert "refine" not in caplog.text
    assert not any(tmp_path.iterdir())


def test_a_decoder_with_no_gradient_is_served_without_refinement(caplog):
    decoder = Wrapped(lambda z: DECODER(z.detach()))
    served = vaeserve.export(ENCODER, decoder, TABLE[:20], likelihood="unit-gaussian")

    assert "`refine` is not available" in caplog.text
    assert len(served.elbo(TABLE[:3].numpy()).elbo) == 3
    with pytest.raises(VaeserveError, match="cannot refine"):
        served.elbo(TABLE[:3].numpy(), refine=1)
