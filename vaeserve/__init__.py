"""A data file in, a variational autoencoder service out."""
