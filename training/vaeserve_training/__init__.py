"""Data in memory -> trained VAE -> checked bundle, and its report."""
