"""The decimals that float32 values stand for."""

import numpy as np

from vaeserve_model.types import Array

_SPAN = 60  # of the powers of ten, either way
# A power is applied as one factor and one divisor, since only whole powers of ten are exact.
_FACTORS = 10.0 ** np.arange(-_SPAN, _SPAN + 1).clip(min=0)
_DIVISORS = _FACTORS[::-1]
_CHUNK = 2**14  # values, whose working copies stay in the cache


def widened(values: Array) -> Array:
    """As float64. A float32 becomes the number that it prints as: 71.2833, and not 71.28330231.

    A model can tell those two apart, since it learns which exact values are frequent.
    """
    if values.dtype.kind != "f" or values.itemsize != 4:
        return values.astype(np.float64, order="C")
    if values.size <= 32:  # so few are quicker to print than to work out
        return np.reshape([float(str(value)) for value in values.flat], values.shape)
    wide = values.astype(np.float64, order="C")
    for start in range(0, wide.size, _CHUNK):
        _shorten(wide.reshape(-1)[start : start + _CHUNK])
    return wide


@np.errstate(all="ignore")
def _shorten(wide: Array) -> None:
    """In place, to the fewest digits that give the same float32. Nine always do."""
    narrow = wide.astype(np.float32)
    # Zeros, infinities and NaN get any power, and stay as they are.
    first = (_SPAN - np.floor(np.log10(np.abs(wide)))).astype(np.intp)
    is_open = wide == wide
    for digits in range(6, 10):
        power = first + (digits - 1)
        factor, divisor = _FACTORS.take(power, mode="clip"), _DIVISORS.take(power, mode="clip")
        short = np.rint(wide * factor / divisor) * divisor / factor
        fits = is_open & (short.astype(np.float32) == narrow)
        np.copyto(wide, short, where=fits)
        is_open ^= fits
        if not is_open.any():
            return
