"""Replay, the hindsight optimum and the results that compare them."""
