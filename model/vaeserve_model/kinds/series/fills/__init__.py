"""The fills and forecasts of a series. They come from Gaussian processes, and not from the VAE."""
