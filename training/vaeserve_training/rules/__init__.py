"""Finding the rules that a table keeps, and checking those that its user declares."""
