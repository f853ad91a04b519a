"""Memories, their history and index, and all other state. Starts on the standard library."""
