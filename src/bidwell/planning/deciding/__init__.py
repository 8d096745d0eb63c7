"""From those curves and the user's limits to tomorrow's spend."""
