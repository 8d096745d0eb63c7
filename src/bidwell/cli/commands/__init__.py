"""One module for each job. A module lists its commands in `COMMANDS`."""
