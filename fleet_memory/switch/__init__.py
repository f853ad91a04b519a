"""Turning the agents over to the shared memory, and back."""
