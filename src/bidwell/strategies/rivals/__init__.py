"""Published methods to compare with, one module for each."""
