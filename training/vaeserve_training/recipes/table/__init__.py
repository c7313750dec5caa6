"""How a table becomes a model."""
