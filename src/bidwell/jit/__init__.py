"""Compiling with Numba: decorators, typed records, linking and the cache."""
