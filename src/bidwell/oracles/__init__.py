"""Estimates of what a bid would earn and cost."""
