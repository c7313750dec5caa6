"""Bodies and replies as bytes."""
