"""The papers' own problems as markets for `compare`, with their metrics."""
