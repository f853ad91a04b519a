"""Merging memories with other devices and teams through remotes."""
