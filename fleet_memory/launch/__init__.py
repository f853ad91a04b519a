"""Starting an agent with the shared memory."""
