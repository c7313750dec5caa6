"""What kind of data a run is given, and how it is read. Nothing here needs torch."""
