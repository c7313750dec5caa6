"""From an untrained VAE to a trained one."""
