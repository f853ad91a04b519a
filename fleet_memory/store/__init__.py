"""Memories, their history and index, and all other state. Opening needs only the stdlib."""
