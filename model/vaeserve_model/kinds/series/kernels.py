"""The ways in which a column may wander. All times are in steps."""

import numpy as np
from pydantic import Field

from vaeserve_model.fields.features import Described
from vaeserve_model.types import Array


class Kernel(Described):
    """A sum of independent parts. Only their ratios matter, since each gap finds its own scale."""

    noise: float = Field(0.0, description="The variance of white noise.")
    walk: float = Field(0.0, description="Half the variance of a random walk's step.")
    rough: float = Field(0.0, description="The variance of an Ornstein-Uhlenbeck process.")
    smooth: float = Field(0.0, description="The variance of a Matérn 3/2 process.")
    wavy: float = Field(0.0, description="The variance of a squared exponential process.")
    span: float = Field(1.0, description="The steps over which those three forget.")

    def variogram(self, apart: Array) -> Array:
        """Half the mean squared difference between two values that lie so far apart."""
        half: Array = self.noise * (apart > 0) + self.walk * apart
        if self.rough or self.smooth:
            spans = apart / self.span
            lost = -np.expm1(-spans)
            half += self.rough * lost + self.smooth * (lost - spans * (1 - lost))
        if self.wavy:
            half -= self.wavy * np.expm1(-np.square(apart / self.span) / 2)
        return half

    def spectrum(self, frequencies: Array) -> Array:
        """Of all but the noise: the variogram is the integral of this times 1 - cos(ωτ)."""
        damping = 1 / (1 + np.square(self.span * frequencies))
        forgetting = self.span * damping * (self.rough + 2 * self.smooth * damping)
        bell = np.sqrt(np.pi / 2) * np.exp(-np.square(self.span * frequencies) / 2)
        forgetting += self.span * self.wavy * bell
        return np.asarray(2 / np.pi * (self.walk / frequencies**2 + forgetting))


KERNELS = (
    Kernel(walk=1),  # whose fill is the straight line
    Kernel(noise=1, walk=0.1),
    Kernel(noise=1, walk=0.01),
    Kernel(noise=1, walk=0.0005),
    Kernel(noise=0.1, walk=0.003, rough=1, span=2),
    Kernel(noise=0.05, walk=0.003, rough=1, span=12),
    Kernel(noise=0.002, walk=0.005, smooth=1, span=4),
    Kernel(noise=0.002, walk=0.001, smooth=1, span=30),
    Kernel(walk=1e-5, smooth=1, span=100),
    Kernel(noise=1e-5, walk=1e-6, wavy=1, span=40),
)
