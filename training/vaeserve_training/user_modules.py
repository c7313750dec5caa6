"""A user's own encoder and decoder, dressed as a VAE of ours."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from vaeserve_model.bundle.folder import write_bundle
from vaeserve_model.data.kind import Kind
from vaeserve_model.data.sets import Images, Table
from vaeserve_model.errors import InputError, TrainingError, VaeserveError, first_line, quote
from vaeserve_model.fields import NumberField
from vaeserve_model.kinds import PictureKind, TableKind
from vaeserve_model.nn.alarms.base import Alarm
from vaeserve_model.nn.likelihoods.bernoulli import Bernoulli
from vaeserve_model.nn.likelihoods.gaussian import FixedScale, Gaussian
from vaeserve_model.nn.posteriors import Diagonal, Posterior
from vaeserve_model.nn.priors import StandardNormal
from vaeserve_model.nn.row import Observation, RowLikelihood
from vaeserve_model.nn.vae import VAE
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array
from vaeserve_training.export.calibration import CalibrationRows
from vaeserve_training.export.package import package
from vaeserve_training.fields.contents import Contents
from vaeserve_training.fields.types import type_named
from vaeserve_training.reading.pictures import picture_kind
from vaeserve_training.recipes.picture.alarm import picture_alarm
from vaeserve_training.recipes.picture.examination import examine_pictures, pictures_to_examine
from vaeserve_training.recipes.picture.recipe import PictureRecipe
from vaeserve_training.recipes.table.alarm import fit_alarm, table_alarm
from vaeserve_training.recipes.table.examination import examine_table, rows_to_examine
from vaeserve_training.recipes.table.recipe import TableRecipe
from vaeserve_training.report.evidence import Findings, RealRows
from vaeserve_training.report.page import with_report
from vaeserve_training.report.run import RunFacts
from vaeserve_training.settings import FEWEST_ROWS, Settings

LIKELIHOODS = ("bernoulli", "bernoulli-logits", "unit-gaussian", "gaussian")
GAP_ROUNDS = 4
MOST_ALARM_ROWS, MEAN_PICTURES = 2000, 512
ADVICE = (
    "use only torch operations on tensors (no NumPy, .item() or branch on a value), "
    "and take the batch's size from x.size(0) or -1, not from len(x) or a constant"
)


@dataclass(frozen=True)
class Modules:
    encoder: Callable[..., Any]
    decoder: Callable[..., Any]
    row_shape: tuple[int, ...]  # as the encoder takes one row
    likelihood: str
    scale: float | Sequence[float] | None
    encoder_gives: str


def export(modules: Modules, data: Table | Images, destination: Path) -> None:
    if modules.likelihood not in LIKELIHOODS:
        raise InputError(f"likelihood is one of {', '.join(LIKELIHOODS)}")
    if (modules.likelihood == "gaussian") != (modules.scale is not None):
        raise InputError('give `scale` with the likelihood "gaussian", and with no other')
    if modules.encoder_gives not in ("log_var", "std"):
        raise InputError("`encoder_gives` is log_var or std")
    if len(data) < FEWEST_ROWS:
        raise InputError(f"calibration needs at least {FEWEST_ROWS} held-out rows")
    schema = _schema(data, modules.likelihood.removesuffix("-logits"))
    rows = schema.codec.from_data(data)
    with torch.no_grad():
        vae = _UserVAE(modules, schema, torch.tensor(rows))
    constants = (PictureRecipe if isinstance(schema, PictureKind) else TableRecipe).constants
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            vae.alarm = _alarm(vae, schema, rows[:MOST_ALARM_ROWS], constants.default_samples.elbo)
        made = {"architecture": "exported", "likelihood": modules.likelihood}
        bundle, runtime = package(vae, schema, constants, CalibrationRows(rows, rows, rows), made)
    except Exception as error:  # the user's code and the exporter raise errors of every kind
        cause = str(error) if isinstance(error, VaeserveError) else _named(error)
        raise TrainingError(f"the modules cannot be exported ({cause}); {ADVICE}") from error
    examine = partial(_examine, schema, runtime, rows)
    write_bundle(destination, with_report(bundle, examine, RunFacts(destination.name)))


def _alarm(vae: VAE, schema: Kind, rows: Array, draws: int) -> Alarm:
    if isinstance(schema, PictureKind):
        return picture_alarm(vae, schema, _mean_pictures(vae), rows, draws)
    fit_alarm(alarm := table_alarm(vae, schema, {}), vae, schema, rows, draws)
    return alarm


def _examine(schema: Kind, runtime: Runtime, rows: Array) -> Findings:
    if isinstance(schema, PictureKind):
        real = RealRows.all_held_out(rows, pictures_to_examine(schema.width))
        return examine_pictures(runtime, schema, real, Settings().protect)
    return examine_table(runtime, RealRows.all_held_out(rows, rows_to_examine(schema.width)))


@torch.no_grad()
def _mean_pictures(vae: VAE) -> Array:
    """Stand-ins for training pictures, since the given ones must stay unseen for calibration."""
    batches = torch.randn(MEAN_PICTURES, vae.latent).split(64)
    return torch.cat([vae.likelihood.expectation(vae.decode(z)) for z in batches]).numpy()


def _schema(data: Table | Images, likelihood: str) -> Kind:
    if isinstance(data, Images):
        return picture_kind(data, likelihood)
    if text := [
        k
        for k, cells in data.columns.items()
        if not Contents(cells, data.conventions).holds_numbers()
    ]:
        raise InputError(
            f"column {quote(text[0])} is not numeric; give rows as the encoder takes them"
        )
    traits, protect = type_named(likelihood, "likelihood").traits, Settings().protect
    field = partial(NumberField, type=likelihood, traits=traits, protect=protect)
    return TableKind(columns=[field(name=name) for name in data.columns])


class _Own(nn.Module):
    """A private copy of a module, or of a method with its module, on the CPU and in eval mode."""

    def __init__(self, function: Callable[..., Any], role: str) -> None:
        super().__init__()
        if not isinstance(getattr(function, "__self__", function), nn.Module):
            raise InputError(
                f"the {role} must be a torch.nn.Module or a method of one; wrap it in one"
            )
        self.role = role
        # Tensors that a forward pass left on the module cannot be copied with their history.
        owner: Any = getattr(function, "__self__", function)
        kept = (v for part in owner.modules() for v in vars(part).values() if isinstance(v, Tensor))
        function = copy.deepcopy(function, {id(tensor): tensor.detach() for tensor in kept})
        self.owner: Any = getattr(function, "__self__", function)
        self.owner.cpu().float().eval().requires_grad_(False)
        self.method = "__call__" if function is self.owner else function.__name__

    def forward(self, inputs: Tensor) -> Any:
        return getattr(self.owner, self.method)(inputs)

    def probe(self, inputs: Tensor) -> list[Tensor]:
        """Its outputs, once it has shown that each row's depend on nothing but that row."""

        def outputs(batch: Tensor) -> list[Tensor]:
            try:
                result = self(batch)
            except Exception as error:
                shape = tuple(batch.shape)
                raise InputError(
                    f"the {self.role} fails on a batch of shape {shape}: {_named(error)}"
                ) from error
            parts = list(result) if isinstance(result, tuple | list) else [result]
            if not all(isinstance(p, Tensor) and p.shape[:1] == batch.shape[:1] for p in parts):
                raise InputError(f"the {self.role} must return tensors with one entry for each row")
            return parts

        first = outputs(inputs)
        if not all(part.isfinite().all() for part in first):
            raise InputError(f"the {self.role} returns NaN or infinity on the held-out rows")
        if not all(map(torch.equal, first, outputs(inputs))):
            raise InputError(
                f"the {self.role} is random; move the sampling out of it (vaeserve draws z "
                "itself), and give any F.dropout `training=self.training`"
            )
        pairs = zip(first, outputs(inputs[:2]), strict=True)
        if not all(torch.allclose(a[:2], b, 1e-2, 1e-3 * float(a.abs().max())) for a, b in pairs):
            raise InputError(
                f"the {self.role} mixes the rows of a batch; give BatchNorm running statistics"
            )
        return first


class _LastSigmoid(TorchFunctionMode):
    """Notes what went into a sigmoid. A probability near 0 or 1 has lost what its logit has."""

    logits: Tensor | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if args and func in (torch.sigmoid, Tensor.sigmoid, nn.functional.sigmoid):
            self.logits = args[0]
        return func(*args, **(kwargs or {}))


class _UserVAE(VAE):
    def __init__(self, modules: Modules, schema: Kind, x: Tensor) -> None:
        likelihood = RowLikelihood(schema, x)
        encoder, decoder = _Own(modules.encoder, "encoder"), _Own(modules.decoder, "decoder")
        super().__init__(0, Diagonal, StandardNormal(), likelihood, encoder, decoder)
        self.given = replace(modules, encoder=encoder, decoder=decoder)
        # Our rows keep a pixel's channels together; torch's convolutions keep them apart.
        shape: tuple[int, ...] = getattr(schema, "shape", ())
        self.planes = (
            shape[2]
            if len(shape) == len(modules.row_shape) == 3 and shape != modules.row_shape
            else 1
        )

        code = encoder.probe(self._as_given(likelihood.observe(x[:64]).values[0]))
        if len(code) != 2 or code[0].shape != code[1].shape or code[0].dim() != 2:
            raise InputError(
                "the encoder must return (mean, log_var), each of shape [rows, latent]"
            )
        if modules.encoder_gives == "std" and (code[1] <= 0).any():
            raise InputError(
                'the encoder\'s second output is not positive; use encoder_gives="log_var"'
            )
        self.latent = code[0].shape[1]
        output = decoder.probe(code[0])
        with _LastSigmoid() as seen:
            decoder(code[0])
        if len(output) != 1 or output[0][0].numel() != schema.width:
            raise InputError(f"the decoder must return one tensor with {schema.width} values a row")
        means = output[0].flatten()
        self.ends_in_sigmoid = seen.logits is not None and torch.equal(
            seen.logits.sigmoid().flatten(), means
        )
        if modules.likelihood == "bernoulli" and not 0 <= means.min() <= means.max() <= 1:
            raise InputError('the decoder\'s outputs are not probabilities; use "bernoulli-logits"')
        if modules.likelihood == "bernoulli-logits" and self.ends_in_sigmoid:
            raise InputError('the decoder ends in a sigmoid; use the likelihood "bernoulli"')

        if modules.scale is not None and isinstance(block := likelihood.blocks[0], Gaussian):
            scale = torch.tensor(np.ravel(modules.scale), dtype=torch.float64)
            if len(scale) not in (1, schema.width) or not (scale > 0).all():
                raise InputError(f"`scale` is one positive number, or {schema.width} of them")
            block.scale = FixedScale(
                (scale if len(scale) == 1 else self._as_ours(scale[None])[0]) / block.scaling.spread
            )

    def encode(self, seen: Observation) -> Posterior:
        x = seen.values[0]
        mean, spread = self.encoder(self._as_given(x))
        if seen.known is not None:
            # This encoder never saw a gap, so it is shown the model's own guess at each.
            for _ in range(GAP_ROUNDS):
                x = torch.where(seen.known, x, self.likelihood.expectation(self.decode(mean)))
                mean, spread = self.encoder(self._as_given(x))
        return Diagonal(mean, spread if self.given.encoder_gives == "std" else (spread / 2).exp())

    def decode(self, z: Tensor) -> Tensor:
        block, flat = self.likelihood.blocks[0], z.reshape(-1, self.latent)
        if isinstance(block, Bernoulli):
            raw = self._as_ours(self._logits(flat)) - block.base_logit
        else:
            assert isinstance(block, Gaussian)
            raw = block.scaling.forward(self._as_ours(self.decoder(flat)).to(block.ordinary.dtype))
        return raw.reshape(*z.shape[:-1], self.likelihood.outputs)

    def _logits(self, z: Tensor) -> Tensor:
        seen = _LastSigmoid()
        with seen:
            output: Tensor = self.decoder(z)
        if self.ends_in_sigmoid and seen.logits is not None:
            return seen.logits
        if self.given.likelihood == "bernoulli-logits":
            return output
        return output.clamp(min=1e-7).log() - (1 - output).clamp(min=1e-7).log()

    def _as_given(self, x: Tensor) -> Tensor:
        if self.planes > 1:
            x = x.reshape(-1, x.shape[1] // self.planes, self.planes).transpose(1, 2)
        return x.float().reshape(-1, *self.given.row_shape).contiguous()  # for its `.view`

    def _as_ours(self, output: Tensor) -> Tensor:
        width = math.prod(self.given.row_shape)
        if self.planes > 1:
            output = output.reshape(-1, self.planes, width // self.planes).transpose(1, 2)
        return output.reshape(-1, width)


def _named(error: Exception) -> str:
    return f"{type(error).__name__}: {first_line(error)}"
