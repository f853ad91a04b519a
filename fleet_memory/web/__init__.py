"""The HTTP server for browsers and other machines, which `serve` runs."""
