"""Samples that keep their table's rules.

What a rule determines is computed. A row that still breaks one is drawn again, from noise that
follows from its place and its number of attempts, so it is the same however a job is cut up.
"""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from vaeserve_model.errors import InputError, quote
from vaeserve_model.estimators.candidates import candidates, chunk_cost, keeping_rules, picked
from vaeserve_model.rules.keeping import Keeper
from vaeserve_model.runtime.bundle import Steps
from vaeserve_model.runtime.draws import noise_by_place, stream
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields

BLOCK_VALUES = 2**18  # in the rows that are redrawn together, since each round has a fixed cost
MOST_ATTEMPTS = 2048
# A row keeps its z for so many attempts. Else the kinds of row that often fail would grow rare.
ATTEMPTS_A_LATENT = 24
LATENTS, CELLS, GAPS, GIVEN = range(8, 12)  # the branches of a seed


class RulesNotKeptError(InputError):
    """The draws that a request may take ran out."""


@dataclass
class Redrawing:
    runtime: Runtime
    keeper: Keeper
    given: Array  # one row, with gaps where nothing is given
    seed: int
    temperature: float
    has_gaps: bool
    draws_left: int

    def rows(self, first: int, count: int) -> Steps:
        """`x` and `z` for the seed's rows from place `first` on, and the `gaps` that go in `x`."""
        size, blocks = max(1, BLOCK_VALUES // len(self.runtime.schema.features)), []
        for start in range(0, count, size):
            blocks.append(
                (yield from self._block(first + np.arange(start, min(start + size, count))))
            )
        return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}

    def nearest_kept(self, means: Array, drawn: Fields) -> Fields:
        """The means of drawn rows, solved. Where that fails, the rules' cells are those drawn."""
        keeper, known = self.keeper, self._known(len(means))
        x, _, strays = keeper.solve(np.where(known, self.given, keeper.rounded(means)), known)
        gaps = keeper.blanks.in_samples(x, drawn["gaps"], known) & self.has_gaps
        fails = np.asarray(self._broken(x, gaps).any(1) | strays.any(1))
        as_drawn = fails[:, None] & keeper.named
        return {
            "x": np.where(as_drawn, drawn["x"], x),
            "gaps": np.where(as_drawn, drawn["gaps"], gaps),
        }

    def _block(self, places: Array) -> Steps:
        shape = len(places), len(self.given)
        x, gaps, redraw = np.empty(shape), np.empty(shape, bool), np.ones(shape, bool)
        z = np.empty((len(places), self.runtime.latent_dim), np.float32)
        features = np.zeros((len(places), len(self.runtime.schema.features)))
        pending = np.arange(len(places))
        for attempt in range(MOST_ATTEMPTS):
            own = places[pending]
            if np.isnan(self.given).all():
                made = yield from self._free(own, attempt, features[pending], redraw)
                features[pending] = made["features"]
            else:
                made = yield from self._completed(own, attempt)
            blank = yield from self._gaps(own, attempt, made["x"])
            x[pending], z[pending], gaps[pending] = made["x"], made["z"], blank
            broken = self._broken(made["x"], blank)
            fails = broken.any(1) | made["strays"].any(1)
            self.draws_left -= len(pending)
            pending, redraw = (
                pending[fails],
                self.keeper.to_redraw(broken[fails], made["strays"][fails]),
            )
            if not len(pending):
                return {"x": x, "z": z, "gaps": gaps}
            if self.draws_left < len(pending):
                break
            yield
        raise RulesNotKeptError(self._refusal(broken, redraw))

    def _free(self, places: Array, attempt: int, before: Array, redraw: Array) -> Steps:
        """With the same z as before, only the cells that are marked to `redraw` are new."""
        runtime, width = self.runtime, before.shape[1]
        turn, tries = divmod(attempt, ATTEMPTS_A_LATENT)
        of_z = noise_by_place(self.seed, LATENTS, places, turn, runtime.latent_dim, 1)
        of_cells = noise_by_place(self.seed, CELLS, places, attempt, width, width + 1)
        normal, uniform = (np.hstack(pair) for pair in zip(of_z, of_cells, strict=True))
        uniform, chance = np.ascontiguousarray(uniform[:, :-1]), uniform[:, -1].astype(float)
        scale = np.array([self.temperature], np.float32)

        def sample(some: slice) -> Fields:
            return runtime.run(
                "sample", normal=normal[some], uniform=uniform[some], temperature=scale
            )

        made = yield from runtime.in_chunks(len(places), 1, sample)
        features = made["x"]
        if tries:
            features = np.where(runtime.feature_map.features_of(redraw), features, before)
        drawn = runtime.schema.codec.tidy(runtime.feature_map.rows(features.astype(float)))
        x, _, strays = self.keeper.solve(drawn, self._known(len(places)), chance)
        return {"x": x, "z": made["z"], "strays": strays, "features": features}

    def _completed(self, places: Array, attempt: int) -> Steps:
        runtime, count = self.runtime, self.runtime.estimation.given_candidates

        def complete(some: slice) -> Steps:
            streams = [stream(self.seed, GIVEN, place, attempt) for place in places[some].tolist()]
            rows = np.tile(self.given, (len(streams), 1))
            made = yield from candidates(runtime, rows, streams, count, self.temperature)
            made = keeping_rules(self.keeper, rows, streams, made, are_gaps=False)
            return picked(made, streams, "z", "strays")

        return (yield from runtime.in_chunks(len(places), chunk_cost(count), complete))

    def _gaps(self, places: Array, attempt: int, x: Array) -> Generator[None, None, Array]:
        if not self.has_gaps:
            return np.zeros(x.shape, bool)
        turn, width = attempt // ATTEMPTS_A_LATENT, 1 + len(self.runtime.schema.gappy)
        chance = noise_by_place(self.seed, GAPS, places, turn, 0, width)[1]
        drawn = yield from self.runtime.in_chunks(
            len(x), 1, lambda some: gaps_in(self.runtime, x[some], chance[some])
        )
        return self.keeper.blanks.in_samples(x, drawn["gaps"], self._known(len(x)))

    def _broken(self, x: Array, gaps: Array) -> Array:
        """Where no gaps are wanted, the rules on blanks give way."""
        broken = self.keeper.broken(np.where(gaps, np.nan, x))
        return broken if self.has_gaps else broken & ~self.keeper.of_blanks

    def _known(self, count: int) -> Array:
        return np.broadcast_to(~np.isnan(self.given), (count, len(self.given)))

    def _refusal(self, broken: Array, redraw: Array) -> str:
        if broken.any():
            problem = f"break the rule {self.keeper.rules[broken.sum(0).argmax()].line}"
        else:
            names = ", ".join(
                map(quote, np.compress(redraw.any(0), self.runtime.schema.names)[:8].tolist())
            )
            problem = f"need values that training never saw, to keep the rules on {names}"
        if not np.isnan(self.given).all():
            remedy = "give fewer cells, or more usual ones"
        elif self.temperature != 1:
            remedy = "use a temperature nearer to 1"
        else:
            remedy = "train for longer, or without that rule"
        return f"too many of the model's draws {problem}; {remedy}"


def gaps_in(runtime: Runtime, x: Array, chance: Array) -> Fields:
    """Which cells of whole rows to leave blank. `chance` is uniform noise."""
    gaps, features = np.zeros(x.shape, bool), runtime.feature_map.features(x)
    gaps[:, runtime.modelled.gappy] = runtime.run("gaps", x=features, chance=chance)["gaps"]
    return {"gaps": gaps}
