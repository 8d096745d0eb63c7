"""The price model: the chance that a bid wins, given the request, and the best bid under it."""
