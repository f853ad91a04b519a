"""The door for other machines: `serve`."""
