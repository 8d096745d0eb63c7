"""What every layer shares: auction rules, limits, errors and compilation."""
