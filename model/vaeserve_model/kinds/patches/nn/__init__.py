"""The parts of a model of patches that need torch."""
