"""Events: the alerts of a series, gathered into one for each fault of each column."""
