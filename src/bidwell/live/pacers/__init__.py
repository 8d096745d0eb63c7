"""`Pacer` as a JSON API, for any number of callers."""
