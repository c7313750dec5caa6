"""How a time series becomes a model: as a wider table, with a row for each window."""
