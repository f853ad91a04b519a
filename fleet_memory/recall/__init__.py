"""Finding memories, and putting them before a model."""
