"""Answering the user's own questions, and asking a few."""
