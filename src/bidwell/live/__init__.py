"""The live bidder: OpenRTB over HTTP, and a ledger that all its workers share."""
