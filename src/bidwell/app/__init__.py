"""`bidwell app`: the planner on a local page."""
