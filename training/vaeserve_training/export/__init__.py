"""From a VAE in torch to a checked and calibrated bundle."""
