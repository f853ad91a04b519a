"""The web console: pages for the owner, over the same use cases as the commands."""
