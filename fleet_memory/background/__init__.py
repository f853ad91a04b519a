"""The work that nobody waits for: what is due, and doing it."""
