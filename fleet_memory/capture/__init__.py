"""Logging conversations from transcripts, and what the text model learns from them."""
