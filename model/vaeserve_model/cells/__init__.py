"""What a cell means, however it is spelt: gaps, numbers, labels and dates."""
