"""Plugins, and the code that acts on what they describe."""
