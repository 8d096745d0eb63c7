"""From an OpenRTB request to a bid, and from its result to what the campaign learns."""
