"""The same methods on a served model."""
