"""The parts of a picture model that need torch."""
