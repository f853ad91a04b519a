"""What each memory tool does. Starts on the standard library alone."""
