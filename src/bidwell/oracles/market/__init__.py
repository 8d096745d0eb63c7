"""What a flight learns over time, whatever its strategy: traffic and conversions."""
