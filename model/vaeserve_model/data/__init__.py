"""Rows in memory, and what every kind of data must be able to do with them."""
