"""Markets in which strategies bid against each other."""
