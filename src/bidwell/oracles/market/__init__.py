"""What a bidder learns of its market as it runs: prices, traffic and conversions."""
