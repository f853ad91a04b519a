"""Editing agents' config files so that only our entries change, and undoing it."""
