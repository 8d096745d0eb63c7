"""What an impression is worth, learned from its features and from outcomes that come late."""
