"""Daily reports from ad platforms, for the planner."""
