"""A stand-in for an ad exchange, to try a running server with."""
