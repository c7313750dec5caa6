"""A user's data as training takes it: what each column is, and which rows do what."""
