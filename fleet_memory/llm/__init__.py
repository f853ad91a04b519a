"""Talking to text models. Nothing here runs unless the user asked for it."""
