"""Keeping what was said, and what the model makes of it."""
