"""Training on the features that a pretrained network gives each patch of a picture."""
