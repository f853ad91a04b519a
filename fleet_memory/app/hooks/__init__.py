"""What each of an agent's hook events does. Starts on the standard library alone."""
