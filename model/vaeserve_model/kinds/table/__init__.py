"""Tables: rows of named columns, which each stand alone."""
