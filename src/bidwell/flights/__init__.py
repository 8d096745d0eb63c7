"""A flight and its saved form, with `Bidder` and `Pacer` as thin shells over it."""
