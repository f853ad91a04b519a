"""The handlers of agents' hook events. Only the standard library is imported at start-up."""
