"""One module per bidding method, the guard that any of them runs behind, and `Bidder`."""
