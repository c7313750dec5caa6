"""The VAE in torch. Each formula stands here once and reaches the service by export."""
