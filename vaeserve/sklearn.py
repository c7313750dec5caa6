"""A model as a scikit-learn outlier detector and transformer."""

from typing import Any, Self

import numpy as np
import pyarrow as pa

from vaeserve._api.call import Rows, is_frame
from vaeserve._api.training import name_options, train
from vaeserve_model.cells.spelling import spell
from vaeserve_model.errors import InputError, MissingExtraError
from vaeserve_model.types import Array
from vaeserve_training.settings import FEWEST_ROWS, Settings

try:
    from sklearn import base
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data
except ImportError:
    raise MissingExtraError("this needs scikit-learn; install the extra [train]") from None


class Detector(
    base.ClassNamePrefixFeaturesOutMixin,
    base.OutlierMixin,
    base.TransformerMixin,
    base.BaseEstimator,
):
    """It takes `level`, and the keywords of `vaeserve.train` but for those that describe a file.

    `predict` gives -1 for a row whose `p_value` is at most `level`. With `contamination`, it does
    so for that share of the training rows instead, as scikit-learn's own detectors do.

    Attributes:
        model_: The `vaeserve.Model`, for all else that it can do.
        offset_: The `score_samples` below which a row is an outlier.
    """

    def __init__(self, *, level: float = 0.05, **options: Any) -> None:
        if unknown := options.keys() - Settings.model_fields.keys():
            raise TypeError(f"Detector has no keyword {min(unknown)!r}")
        self.level = level
        for name in Settings.model_fields:
            setattr(self, name, options.get(name))

    name_options(__init__, Settings.model_fields)  # scikit-learn reads them from the signature

    def fit(self, X: Rows, y: object = None) -> Self:
        options = {name: own for name, own in self.get_params().items() if own is not None}
        if not 0 < (level := options.pop("level", 0)) < 1:
            raise InputError(f"`level` is a share between 0 and 1, not {level}")
        rows = self._rows(X, fitting=True)
        self.model_ = train(rows, progress=False, dry_run=False, **options)
        runtime = self.model_._runtime
        assert runtime.p_values
        self._n_features_out, self.offset_ = runtime.latent_dim, -runtime.p_values.threshold(level)
        if share := options.get("contamination"):
            self.offset_ = float(np.quantile(self.score_samples(X), share))
        return self

    def score_samples(self, X: Rows) -> Array:
        """Minus `anomaly_score`: the lower, the more unusual."""
        rows = self._rows(X)
        return -np.asarray(self.model_.elbo(rows).anomaly_score, np.float64)

    def decision_function(self, X: Rows) -> Array:
        """Below zero for an outlier."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Rows) -> Array:
        return np.where(self.decision_function(X) < 0, -1, 1)

    def transform(self, X: Rows) -> Array:
        """Each row's embedding: the mean of its posterior."""
        rows = self._rows(X)
        return self.model_.encode(rows).mean.astype(np.float64)

    def score(self, X: Rows, y: object = None) -> float:
        """The mean ELBO, by which a search with no labels can choose."""
        if not len(rows := self._rows(X)):
            raise InputError("there are no rows; give at least one")
        return float(self.model_.elbo(rows).elbo.mean(dtype=np.float64))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _rows(self, X: Rows, fitting: bool = False) -> Rows:
        """An array gets names, so that it may keep the columns that training leaves out."""
        if not fitting:
            check_is_fitted(self)
        if not is_frame(X):
            X = check_array(
                X,
                dtype=None,
                allow_nd=True,
                ensure_all_finite="allow-nan",
                ensure_min_samples=FEWEST_ROWS if fitting else 1,
            )
        validate_data(self, X, reset=fitting, skip_check_array=True)
        if is_frame(X) or X.ndim > 2:
            return X
        cells = X.T if X.dtype.kind != "O" else ([spell(cell) for cell in own] for own in X.T)
        return pa.table({f"x{place}": own for place, own in enumerate(cells)})
