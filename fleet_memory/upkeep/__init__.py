"""Keeping the store tidy."""
