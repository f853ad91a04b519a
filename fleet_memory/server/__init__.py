"""The team server. It shares the format of sync, and nothing of a device's store."""
