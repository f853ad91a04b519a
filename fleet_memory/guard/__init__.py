"""What a session has read from outside, and what follows for its changes."""
