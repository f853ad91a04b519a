"""Reference material, kept apart from memories."""
