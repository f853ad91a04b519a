"""The door for browsers and other machines: `serve`."""
