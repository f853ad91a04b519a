"""The background worker: one for each home, started on demand and gone when idle."""
