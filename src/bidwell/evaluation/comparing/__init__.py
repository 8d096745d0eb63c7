"""`compare` and `sweep`: many runs on the same draws, on any number of cores."""
