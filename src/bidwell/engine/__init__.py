"""What runs around any strategy: the account, the guard, the clock, and the steps of an auction."""
