"""Tomorrow's budget for each campaign, from a daily export."""
