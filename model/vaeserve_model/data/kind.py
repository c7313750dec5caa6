"""A kind of data: what a model's rows look like, and all that is particular to them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np

from vaeserve_model.data.batch import Batch, Cut
from vaeserve_model.data.cause import Cause
from vaeserve_model.data.feature_map import FeatureMap
from vaeserve_model.data.rows import Codec
from vaeserve_model.fields import Field
from vaeserve_model.fields.bins import Bins
from vaeserve_model.fields.features import Described, Feature, Traits
from vaeserve_model.rules import Rule
from vaeserve_model.rules.keeping import Keeper
from vaeserve_model.types import Array, Fields, Json

if TYPE_CHECKING:
    from vaeserve_model.data.signature import Estimation
    from vaeserve_model.runtime.bundle import Steps
    from vaeserve_model.runtime.runtime import Runtime

T = TypeVar("T")


class Kind(Described, ABC):
    """It is stored whole in the manifest, and is called the `schema` wherever it is passed around.

    A user's rows become a matrix (`codec`), then a `batch` of the rows that are `modelled`, and
    then the features that the graphs take (`feature_map`).
    """

    row_noun: ClassVar[str]  # what a row is called in a sentence
    value_noun: ClassVar[str]  # and one of its values
    dtype: ClassVar[type[np.floating[Any]]]  # of a matrix of its rows
    allows_gaps: ClassVar[bool]
    rows_stand_alone: ClassVar[bool] = True  # or else an answer depends on other rows too
    picture_types: ClassVar[tuple[bytes, ...]] = ()  # the media types in which one row may come

    if TYPE_CHECKING:  # each kind stores these, or works them out

        @property
        def kind(self) -> str:
            """`table` or `image`, as GET /model has it."""

        @property
        def likelihood(self) -> str: ...

        @property
        def traits(self) -> Traits: ...

    @property
    def fields(self) -> Sequence[Field]:
        """Its columns, if it has any."""
        return ()

    @property
    def rules(self) -> Sequence[Rule]:
        """Those that every good row keeps."""
        return ()

    @cached_property
    def keeper(self) -> Keeper | None:
        """It makes samples and fills keep those rules, if there are any."""
        return Keeper(self.fields, self.rules) if self.rules else None

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.fields)

    @cached_property
    def width(self) -> int:
        """The values in one row."""
        return len(self.fields)

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        return tuple(feature for field in self.fields for feature in field.features)

    @cached_property
    def gappy(self) -> list[int]:
        """The places of the columns that had gaps in training."""
        return [place for place, field in enumerate(self.fields) if field.gaps]

    @property
    @abstractmethod
    def summary(self) -> str:
        """Such as "a table of 6 columns"."""

    @property
    @abstractmethod
    def codec(self) -> Codec:
        """Between rows as users give them and a matrix."""

    @cached_property
    def feature_map(self) -> FeatureMap:
        return FeatureMap(self.width)

    @property
    def passes_to_features(self) -> int:
        """What a row costs before the VAE sees it. A pass is the work of scoring one draw of z."""
        return 0

    @property
    def lookback(self) -> int:
        """The most rows before its own that a row's score depends on."""
        return 0

    @property
    def surprise_shape(self) -> tuple[int, ...]:
        """Of one row's `surprise`."""
        return (self.width,)

    @property
    def modelled(self) -> "Kind":
        """The rows that the VAE is a model of. Unless a kind says otherwise, they are its own."""
        return self

    def batch(self, rows: Array, context: int = 0) -> Batch:
        """A request's rows, of which the first `context` get no answer."""
        return Batch(rows)

    def restored(self, modelled: Array) -> Array:
        """The user's rows that some made-up modelled rows stand for."""
        return modelled

    def example_request(self, modelled: Array) -> Array:
        """Rows that go through every step from cells to features, made from modelled samples."""
        return modelled

    def cut(self, rows: Array, size: int, most: int, context: int) -> Cut:
        """Rows as several requests, which each answer for `size` rows and hold at most `most`."""
        return Cut.evenly(rows, size)

    def stream(self, read: Callable[[], Iterator[tuple[Array, T]]]) -> Iterator[tuple[Batch, T]]:
        """A batch for each piece of a file, and what came with it. It may `read` twice."""
        return ((Batch(rows), beside) for rows, beside in read())

    def stream_to_fill(
        self, read: Callable[[], Iterator[tuple[Array, T]]], size: int, restores: bool
    ) -> Iterator[tuple[Batch, T]]:
        """For fills. A series gives `size` rows at a time, with absent steps if it `restores`."""
        return self.stream(read)

    def bins(self, rows: Array) -> list[Bins]:
        """Of each column, for measuring drift."""
        columns = zip(self.fields, rows.T, strict=False)
        return [Bins.of_gaps(cells) if own.date_part else own.bins(cells) for own, cells in columns]

    def independent_rows(self, rows: int) -> float:
        """At most, what the scores of so many held-out rows are worth."""
        return rows

    def ranked(self, scores: Array) -> Array:
        """From those of held-out rows, the ascending scores among which a new one is ranked."""
        return np.sort(scores)

    @abstractmethod
    def surprise(
        self, runtime: "Runtime", x: Array, eps: Array, seed: int, per_feature: Array
    ) -> "Steps":
        """The field `surprise` of modelled rows, given the `per_feature` of their score."""

    def flaws(self, x: Array) -> Array:
        """[rows, checks]: what is wrong with modelled rows, whatever the networks say."""
        return np.zeros((len(x), 0), bool)

    def passes_to_explain(self, estimation: "Estimation") -> int:
        """How many more times than a plain score `surprise` scores each row."""
        return 0

    def has_usual_surprise(self, x: Array) -> Array:
        """How much of each value's usual surprise is to be taken off its own."""
        return np.ones(x.shape, bool)

    @abstractmethod
    def causes(
        self, runtime: "Runtime", row: Array, scores: Fields
    ) -> Generator[None, None, list[Cause]]:
        """Why a modelled row is unusual, likeliest first. `scores` has its `flaws` and outputs."""

    @abstractmethod
    def json_schema(self) -> Json:
        """Of one row in a request."""

    @abstractmethod
    def example_record(self, row: Array) -> list[Any]:
        """A made-up row, as a user would type it."""

    @abstractmethod
    def outline(self) -> dict[str, Any]:
        """What GET /model says of it beside `data`."""

    @abstractmethod
    def lines(self) -> Iterator[tuple[str, str]]:
        """What `vaeserve inspect` says of it."""
