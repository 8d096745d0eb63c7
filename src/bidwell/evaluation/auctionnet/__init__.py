"""AuctionNet (Su et al., NeurIPS 2024): its files, its offline protocol and its score."""
