"""The console: pages for the owner, over the same features as the commands."""
