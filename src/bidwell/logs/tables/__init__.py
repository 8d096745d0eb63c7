"""Tables, numbers and dates as people save them, whatever they are about."""
