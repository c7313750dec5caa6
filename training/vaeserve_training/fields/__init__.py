"""Which kind of field each column of a table is, and what training learns of it."""
