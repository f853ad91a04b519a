"""Byte-exact edits of agents' config files, and their undo."""
