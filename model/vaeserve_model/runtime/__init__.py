"""A bundle's graphs, running on a device."""
