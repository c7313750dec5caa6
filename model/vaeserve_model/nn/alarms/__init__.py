"""Anomaly scores: what they have in common, and the one for rows of columns."""
