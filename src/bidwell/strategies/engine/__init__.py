"""What runs around every strategy: the guard, the clock, and the steps of one auction."""
